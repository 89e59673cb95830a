"""From the surveys of a site's hosts to what the role does, or why it must not."""

from __future__ import annotations

from collections.abc import Callable
from collections.abc import Iterator
import ipaddress
import posixpath
import re
from typing import Any
from urllib import parse

Json = dict[str, Any]

_AT_WORK = re.compile(r'.*(ing|wait|call-back)')
_NAMES_DNS = re.compile(r'(6|option:dns-server)\s*(,|$)')
_NAMES_ROUTER = re.compile(r'(3|option:router)\s*(,|$)')
_LEASE_FILES = {
    'Debian': '/var/lib/misc/dnsmasq.leases',
    'RedHat': '/var/lib/dnsmasq/dnsmasq.leases',
}


def _values(host: Json, directive: str) -> list[str]:
    return [value for name, value in host['dnsmasq']['lines'] if name == directive]


def _server(url: str) -> parse.SplitResult:
    return parse.urlsplit(re.sub('//.*@', '//', url))


def _is_local(url: str) -> bool:
    return _server(url).hostname in (None, 'localhost', '127.0.0.1', '::1')


def _keeps(host: Json, wanted: Json) -> bool:
    """Kea cannot have both dnsmasq's settings and a host database."""
    is_possible = _values(host, 'dhcp-range') and not host['options'].get(
        'kea.hosts_connection'
    )
    return bool(is_possible and wanted['keep_dnsmasq'])


def _some(nodes: list[list[str]]) -> str:
    more = f' and {len(nodes) - 3} more' if len(nodes) > 3 else ''
    return ', '.join(uuid for uuid, _, _ in nodes[:3]) + more


class Site:
    def __init__(self, surveys: dict[str, Json], wanted: Json) -> None:
        self._wanted = wanted
        self._surveys = surveys
        self._recorded: Json = next(
            (e['site'] for e in surveys.values() if e['site']), {}
        )
        self._members = self._recorded.get('hosts', [])
        self.hosts = {
            name: surveys[name]
            for name in sorted(surveys, key=self._rank)
            if not surveys[name]['is_arbitrator']
        }
        self.arbitrators = [name for name in surveys if name not in self.hosts]
        self.first_name, self.first = next(iter(self.hosts.items()))
        self.stock_database = self.first['options'].get('database.connection', '')
        self.has_cluster = (
            bool(wanted['virtual_ip'])
            and not wanted['database_url']
            and _is_local(self.stock_database)
        )
        if wanted['undo']:
            # By what was built, whatever the inventory says by now.
            self.has_cluster = self._recorded.get('has_cluster', False)

    def _rank(self, name: str) -> tuple[int, bool]:
        """Members keep their order. In a new site, the one with the nodes is first."""
        host = self._surveys[name]
        known = [*self._members, host['address']]
        return known.index(host['address']), not host.get('nodes')

    def _unless_accepted(self, loss: str, text: str) -> Iterator[str]:
        if loss not in self._wanted['accept']:
            yield f'{text}. To go on all the same, put {loss} in netboot_accept'

    def faults(self) -> Iterator[str]:
        for name, host in self.hosts.items():
            if host['has_our_dhcp'] and not self._wanted['kea']:
                yield f'{name}: Kea serves DHCP there, so leave netboot_kea on'
        yield from self._missing_hosts()
        yield from (
            self._faults_of_undo() if self._wanted['undo'] else self._faults_of_a_run()
        )

    def _faults_of_undo(self) -> Iterator[str]:
        if any(each.get('was_cut_short') for each in self._surveys.values()):
            yield 'a run was cut short: run the role again before you undo it'
        has_moved = (
            self.first['database'] != self.stock_database and not self.has_cluster
        )
        if has_moved and (error := self.first.get('database_error')):
            yield f'cannot bring the data back: {error}'

    def _faults_of_a_run(self) -> Iterator[str]:
        for name, host in self.hosts.items():
            yield from (f'{name}: {each}' for each in self._faults_of_a_host(host))
        if self._wanted['virtual_ip']:
            yield from self._faults_of_the_address()
            yield from self._faults_of_the_database()
            for name, host in self.hosts.items():
                yield from (
                    f'{name}: {each}' for each in self._faults_of_a_member(host)
                )

    def _missing_hosts(self) -> Iterator[str]:
        present = {each['address'] for each in self._surveys.values()}
        if self._recorded and not self._wanted['virtual_ip']:
            address = self._recorded['virtual_ip']
            yield f'this host is in a site: set netboot_virtual_ip to {address}'
        elif missing := [each for each in self._members if each not in present]:
            text = f'the site also has {", ".join(missing)}, which this run lacks'
            yield from self._unless_accepted('fewer-hosts', text)

    def _faults_of_a_host(self, host: Json) -> Iterator[str]:
        if 'database_error' in host:
            yield f"cannot read Ironic's database: {host['database_error']}"
        if not self._wanted['kea']:
            return
        if not (_keeps(host, self._wanted) or self._wanted['has_pool']):
            yield 'no range comes from dnsmasq: set netboot_pool to FIRST-LAST'
        if host['kea_serves'] or host['site']:
            return
        nodes = host.get('nodes', [])
        if busy := [each for each in nodes if _AT_WORK.fullmatch(each[1])]:
            text = f'the switch may fail the operations of {_some(busy)}'
            yield from self._unless_accepted('busy-nodes', text)
        if stuck := [each for each in self._without_ipxe(host) if each[1] != 'active']:
            text = f'Kea names iPXE, but {_some(stuck)} use the pxe or http interface'
            yield from self._unless_accepted('pxe-nodes', text)

    def _without_ipxe(self, host: Json) -> list[list[str]]:
        if not self._wanted['kea'] or host['options'].get('netboot.shim_architectures'):
            return []
        return [each for each in host.get('nodes', []) if each[2] in ('pxe', 'http')]

    def notes(self) -> Iterator[str]:
        if nodes := self._without_ipxe(self.first):
            yield f'give {_some(nodes)} the ipxe interface before they next netboot'

    def _faults_of_the_address(self) -> Iterator[str]:
        text, hosts = self._wanted['virtual_ip'], self.hosts.values()
        try:
            address = ipaddress.IPv4Address(text)
        except ValueError:
            yield f'netboot_virtual_ip must be one IPv4 address, not {text!r}'
            return
        for subnet in {each['subnet'] for each in hosts}:
            if address not in ipaddress.ip_network(subnet):
                yield f'netboot_virtual_ip is not in {subnet}'
        # A new host, which is asked too, cannot know that a member has it.
        is_ours = self._recorded.get('virtual_ip') == text
        if not is_ours and any(
            text in each['addresses'] or each['virtual_ip_answers'] for each in hosts
        ):
            yield f'netboot_virtual_ip must be free, but {text} is in use'
        if len(self.hosts) < 2:
            yield 'netboot_virtual_ip needs two hosts or more'

    def _faults_of_the_database(self) -> Iterator[str]:
        url = self._wanted['database_url']
        if self._recorded and (
            self._recorded['has_cluster'] != self.has_cluster
            or (url and url != self.first['database'])
        ):
            yield 'the site has another database: undo the role before you change that'
        elif url and not url.startswith('mysql'):
            yield 'netboot_database_url must begin with mysql+pymysql://'
        elif url and _is_local(url):
            yield 'netboot_database_url must name a server that all hosts reach'
        elif self.has_cluster and len(self._surveys) < 3:
            yield (
                'a database on two hosts stops when either does: name a third in the '
                'group "arbitrator", or set netboot_database_url'
            )
        elif self.copies_database() and not self.first['given_database'].get(
            'is_empty', True
        ):
            yield 'the database of netboot_database_url must be empty'
        if self.arbitrators and not self.has_cluster:
            yield 'the group "arbitrator" is only for a database on the hosts'

    def copies_database(self) -> bool:
        url = self._wanted['database_url']
        return bool(url) and not self._recorded and url != self.first['database']

    def _faults_of_a_member(self, host: Json) -> Iterator[str]:
        options, first = host['options'], self.first
        if options.get('DEFAULT.auth_strategy') == 'keystone':
            yield "the role cannot share Bifrost's Keystone"
        if options.get('dhcp.dhcp_provider') == 'dnsmasq' and not self._wanted['kea']:
            yield 'the dnsmasq provider serves one host only: leave netboot_kea on'
        if host['keepalived'] and 'ironic_netboot' not in host['keepalived']:
            yield 'keepalived has a configuration of its own, which would be replaced'
        if 'error' in host['given_database']:
            yield f'cannot use netboot_database_url: {host["given_database"]["error"]}'
        if host['version'] != first['version']:
            yield f"Ironic's version differs from that of {self.first_name}"
        for name in (
            'DEFAULT.auth_strategy',
            'api.unix_socket',
            'auto_discovery.enabled',
        ):
            if options.get(name) != first['options'].get(name):
                yield f"Ironic's {name} differs from that of {self.first_name}"
        if self._wanted['kea'] and (names := self._other_directives(host)):
            yield f"dnsmasq's {', '.join(names)} differs from that of {self.first_name}"
        if host['site']:
            return
        shares_nodes = host['database'] == first['database'] and not _is_local(
            host['database']
        )
        if host is not first and host.get('nodes') and not shares_nodes:
            yield f'its nodes cannot be joined with those of {self.first_name}'
        if self.has_cluster:
            yield from self._faults_of_a_server(host)

    def _faults_of_a_server(self, host: Json) -> Iterator[str]:
        server, folder = host['server'], self._wanted['mysql_dir']
        if host['family'] != 'Debian':
            yield 'only the Debian family gets a cluster: set netboot_database_url'
        elif 'error' in server:
            yield f'root cannot use MariaDB: {server["error"]}'
        elif server['is_clustered']:
            yield 'its MariaDB is in a cluster already: set netboot_database_url'
        elif server['folder'] != folder:
            yield f'set netboot_mysql_dir to {server["folder"]}'
        elif host is not self.first and server['other_databases']:
            yield f'the cluster would replace {", ".join(server["other_databases"])}'

    def _other_directives(self, host: Json) -> list[str]:
        def neutral(each: Json) -> set[tuple[str, str]]:
            own = rf'\b({re.escape(each["address"])}|{re.escape(each["interface"])})\b'
            return {
                (n, re.sub(own, '', value)) for n, value in each['dnsmasq']['lines']
            }

        def literal(each: Json) -> set[tuple[str, str]]:
            return {(name, value) for name, value in each['dnsmasq']['lines']}

        # A line may name the host itself, or on both the same one, say as the router.
        by_either = [
            {name for name, _ in spelt(host) ^ spelt(self.first)}
            for spelt in (neutral, literal)
        ]
        return sorted(by_either[0] & by_either[1])

    def lacking(self, host: Json) -> Json:
        """Return what the host must get from the others."""
        if not self._wanted['virtual_ip'] or host['is_arbitrator']:
            return {'files': {}, 'web': {}, 'tftp': []}
        machines = sorted(
            (
                (file['time'], path, file['base64'])
                for each in self.hosts.values()
                for path, file in each['dnsmasq']['machines'].items()
            ),
        )
        logins = {posixpath.basename(p): e for p, e in self.first['logins'].items()}
        files = {path: content for _, path, content in machines} | {
            path: logins[posixpath.basename(path)]['base64']
            for path in host['logins']
            if posixpath.basename(path) in logins
        }
        web, tftp = (
            dict(self.first[kind].items() - host[kind].items())
            for kind in ('web_files', 'tftp_files')
        )
        return {'files': files, 'web': web, 'tftp': sorted(tftp)}


def _dnsmasq(host: Json, wanted: Json) -> Json:
    has_range = bool(_values(host, 'dhcp-range'))
    discovers = host['options'].get('auto_discovery.enabled', '').lower() == 'true'
    return {
        'has_range': has_range,
        'is_kept': _keeps(host, wanted),
        'names_router': any(map(_NAMES_ROUTER.match, _values(host, 'dhcp-option'))),
        'directives': sorted({name for name, _ in host['dnsmasq']['lines']}),
        'serves_dns': has_range and _values(host, 'port')[-1:] != ['0'],
        'names_dns': any(map(_NAMES_DNS.match, _values(host, 'dhcp-option'))),
        'domain': ['', *_values(host, 'domain')][-1].partition(',')[0],
        'hosts_dirs': _values(host, 'dhcp-hostsdir'),
        'leases': [_LEASE_FILES.get(host['family']), *_values(host, 'dhcp-leasefile')][
            -1
        ],
        # Bifrost's names a loader to all only for discovery, or with no DHCP provider.
        'boots_all': bool(_values(host, 'dhcp-boot')) if has_range else discovers,
    }


def netboot_plan(surveys: dict[str, Json], name: str, wanted: Json) -> Json:
    """Return the plan as the host called ``name`` needs it. It holds passwords."""
    if all(each['is_arbitrator'] for each in surveys.values()):
        fault = 'an arbitrator needs netboot_virtual_ip, and the hosts of its site'
        return {'faults': [fault], 'notes': []}
    site, host = Site(surveys, wanted), surveys[name]
    order = [*site.hosts, *site.arbitrators]
    return {
        'faults': list(site.faults()),
        'notes': list(site.notes()),
        'hosts': list(site.hosts),
        'arbitrators': site.arbitrators,
        'addresses': {each: surveys[each]['address'] for each in order},
        'has_cluster': site.has_cluster,
        'copies_database': site.copies_database(),
        'stock_database': site.stock_database,
        'database_name': _server(site.stock_database).path.lstrip('/'),
        'authority': next(
            (e['authority'] for e in surveys.values() if e['authority']), {}
        ),
        'fallback': re.sub(
            rf'\b{re.escape(site.first["address"])}\b',
            wanted['virtual_ip'],
            site.first.get('fallback', ''),
        ),
        'dnsmasq': _dnsmasq(host, wanted),
        'lacks': site.lacking(host),
    }


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Json]]:
        return {'netboot_plan': netboot_plan}
