"""A configuration from flags that keeps what dnsmasq's files say besides.

The files give the subnets, hosts and options. The flags give how machines boot and how
Kea runs, and win wherever both speak.
"""

from collections.abc import Iterator
from collections.abc import Sequence
import ipaddress
import pathlib
import re

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import convert
from ironic_netboot.dnsmasq import files
from ironic_netboot.dnsmasq import ranges
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import Remark
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import config
from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import option_table
from ironic_netboot.kea.options import Json

__all__: list[str] = []

# Ironic's dnsmasq provider writes one for each MAC and each node, for the boot at hand.
# The last name is for the lines that turn dnsmasq's own DHCP off.
_OWN_FILE = re.compile(r'ironic-([0-9a-f:]{17}|[0-9a-f-]{36}|netboot)\.conf')
_BOOT_OPTIONS = (*option_table.BOOTP_FIELDS, option_table.NEXT_SERVER)
_FLAGS = pathlib.Path('flags')


def add_to(
    daemon: Json,
    server: config.Server,
    path: pathlib.Path,
    hosts: Sequence[pathlib.Path] = (),
    no_router: bool = False,
) -> list[Remark]:
    """Put the files' answers into what is inside a ``config.build`` result."""
    report = Report(4)
    lines = [
        line
        for line in files.read(path)
        if not _OWN_FILE.fullmatch(line.path.name) and _is_kept(line, path, report)
    ]
    lines += files.read_hosts(hosts)
    lines += (
        Line(_FLAGS, 0, str(name), tuple(map(str, fields)))
        for name, *fields in _amendments(server, no_router)
    )
    converted, remarks = convert.convert_lines(lines, path, 4)
    _merge(daemon, converted['Dhcp4'], server)
    _amend_subnets(daemon, server, path)
    infiniband.add_to(daemon)
    return [*report.remarks(), *remarks]


def _is_kept(line: Line, main: pathlib.Path, report: Report) -> bool:
    if line.name == 'dhcp-range' and ranges.version_of(line) == 6:
        report.add(line, Kind.LOST, 'only IPv4 is kept', serious=True)
        return False
    if not _names_a_boot_file(line):
        return True
    # The main file's are the deployer's way to Ironic. Others may be for a switch.
    serious = line.path != main
    report.add(line, Kind.LOST, 'machines boot through the API instead', serious)
    return False


def _names_a_boot_file(line: Line) -> bool:
    if line.name.startswith('dhcp-option'):
        # The conversion remarks on a line that cannot be read.
        with Report(4).reading(line):
            return values.parse_option(line, 4).code in _BOOT_OPTIONS
    return line.name in ('dhcp-boot', 'pxe-service')


def _amendments(server: config.Server, no_router: bool) -> Iterator[tuple[object, ...]]:
    """Spell the flags as dnsmasq's lines, of which the last wins."""
    site, (local, *relayed) = server.site, server.subnets
    for name, value in (
        ('dns-server', server.dns_servers),
        ('ntp-server', site.ntp_servers),
        ('domain-name', [site.domain] if site.domain else []),
        ('domain-search', site.search),
        ('mtu', [site.mtu] if site.mtu else []),
    ):
        if value:
            yield 'dhcp-option', f'option:{name}', *value
    if local.routers or no_router:
        yield 'dhcp-option', 'option:router', *local.routers
    for subnet in relayed:
        tag, [pool] = f'relayed-{subnet.network[0]}', subnet.pools
        yield 'dhcp-range', f'set:{tag}', pool.first, pool.last, subnet.network.netmask
        yield 'dhcp-option', f'tag:{tag}', 'option:router', *subnet.routers
    if site.known_only:
        yield 'dhcp-ignore', 'tag:!known'


def _merge(daemon: Json, converted: Json, server: config.Server) -> None:
    listening = daemon['interfaces-config']['interfaces']
    listening += (
        each
        for each in converted.pop('interfaces-config')['interfaces']
        if each.partition('/')[0] != server.interface
    )
    ours = [
        each
        for each in daemon['client-classes']
        if each['name'] not in ('DROP', infiniband.CLASS)
    ]
    daemon['client-classes'] = ours + converted.pop('client-classes')
    daemon['option-def'] += converted.pop('option-def')
    del converted['lease-database'], daemon['option-data']
    daemon |= {'subnet4': []} | converted


def _amend_subnets(daemon: Json, server: config.Server, path: pathlib.Path) -> None:
    local = server.subnets[0]
    entries = {ipaddress.ip_network(e['subnet']): e for e in control.subnets_of(daemon)}
    if local.network not in entries:
        raise exception.InvalidConfiguration(
            f'{path} has no dhcp-range for {local.network}'
        )
    if local.pools:
        entries[local.network]['pools'] = [{'pool': str(each)} for each in local.pools]
    for entry in entries.values():
        entry |= server.site.lifetimes(4)
    peers = [each.listener.address for each in server.pair.peers] if server.pair else []
    served = [
        addresses.Subnet(
            network, tuple(addresses.Pool.parse(e['pool']) for e in entry['pools'])
        )
        for network, entry in entries.items()
    ]
    config.check_fixed([*server.own_addresses(), *peers], served)
