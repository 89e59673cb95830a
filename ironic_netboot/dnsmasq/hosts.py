"""``dhcp-host`` lines, as Kea's reservations."""

import collections
from collections.abc import Collection
from collections.abc import Iterator
from collections.abc import Sequence
import dataclasses
import re

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Harmless
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import options
from ironic_netboot.kea.options import Json

_IGNORED = 'ignored'
_LISTED = 'listed'
_MAX_ADDRESSES = 16
_HOST_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9_.-]*')
CLIENT_ID = {4: 'client-id', 6: 'duid'}

# Kea's name for a kind of identifier, and its value.
_Key = tuple[str, str]


@dataclasses.dataclass
class _Host:
    line: Line
    keys: list[_Key] = dataclasses.field(default_factory=list)
    wildcards: list[list[int | None]] = dataclasses.field(default_factory=list)
    fixed: list[addresses.Address] = dataclasses.field(default_factory=list)
    sets: list[str] = dataclasses.field(default_factory=list)
    name: str | None = None
    lease: int | None = None
    ignored: bool = False
    #: Whether a prefix had more addresses than are in ``fixed``.
    is_cut: bool = False


def _parse(line: Line, version: int) -> _Host:
    host = _Host(line)
    for field in filter(None, line.fields):
        if field.startswith('tag:'):
            raise NoEquivalent("Kea's reservations cannot depend on a tag")
        if field.startswith(('set:', 'net:')):
            host.sets.append(values.tag(field))
        elif field.lower().startswith('id:'):
            if field[3:] not in ('*', ''):
                host.keys.append(
                    (CLIENT_ID[version], values.identifier(field[3:]).hex(':'))
                )
        elif field.startswith('['):
            _add_ipv6(host, field)
        elif ':' in field:
            _add_mac(host, field)
        elif re.fullmatch(r'[0-9]+\.[0-9.]*', field):
            host.fixed.append(values.address(field, 4))
        elif field == 'ignore':
            host.ignored = True
        elif (
            values.TIME.fullmatch(field) and field.lower() != 'infinite'
        ) or field == 'infinite':
            host.lease = values.lease_time(field)
        elif _HOST_NAME.fullmatch(field):
            host.name = field
        else:
            raise ValueError(f'{field!r} is not a MAC, an address, a name or a time')
    if not (host.keys or host.wildcards):
        raise NoEquivalent('Kea finds a host by its id or its MAC, written with colons')
    own = [each for each in host.fixed if each.version == version]
    if host.fixed and not own:
        raise OtherVersion
    host.fixed = own
    if version == 6 and not own:
        # Here dnsmasq applies a host's lease time only to its fixed addresses.
        host.lease = None
    return host


def _add_ipv6(host: _Host, field: str) -> None:
    """A prefix, as in ``[2001:db8::20/126]``, gives one address to each boot stage."""
    text, slash, length = field.strip('[]').partition('/')
    first = values.address(text, 6)
    if slash and not (length.isdecimal() and int(length) <= 128):
        raise values.NotA(length, 'a prefix length from 0 to 128')
    count = 2 ** (128 - int(length)) if slash else 1
    if int(first) % count:
        raise ValueError(f'{first} is not the first address of a /{length}')
    room = max(_MAX_ADDRESSES - len(host.fixed), 1)
    host.is_cut = host.is_cut or count > room
    host.fixed += (first + each for each in range(min(count, room)))


def _add_mac(host: _Host, field: str) -> None:
    octets = values.pattern(field)
    if field[2:3] == '-':
        # The type of hardware, which Kea does not compare.
        octets = octets[1:]
    if len(octets) != 6:
        raise NoEquivalent(f'{field} is not a MAC of six octets')
    if None in octets:
        host.wildcards.append(octets)
    else:
        host.keys.append(('hw-address', bytes(each or 0 for each in octets).hex(':')))


class Hosts:
    """Collects ``dhcp-host`` lines. A MAC with wildcards becomes a class's test."""

    def __init__(
        self,
        networks: Sequence[addresses.Network],
        version: int,
        report: Report,
        *,
        servers: Collection[addresses.Address] = (),
        reads_hosts_files: bool = False,
        ignores_ids: bool = False,
    ) -> None:
        """No host gets an address of the ``servers``. The rest are dnsmasq's modes."""
        self._servers = set(servers)
        self._reads_hosts_files, self._ignores_ids = reads_hosts_files, ignores_ids
        self._networks = networks
        self._index = addresses.Index((each, each) for each in networks)
        self._version = version
        self._report = report
        # Under None are the hosts with no address, which every subnet knows.
        self._hosts: dict[addresses.Network | None, dict[_Key, _Host]]
        self._hosts = collections.defaultdict(dict)
        self._places: dict[_Key, set[addresses.Network | None]]
        self._places = collections.defaultdict(set)
        self._owners: dict[addresses.Address, Line] = {}
        self._wildcards: list[tuple[int, str, _Host]] = []

    def read(self, line: Line) -> None:
        host = _parse(line, self._version)
        if host.wildcards and (host.fixed or host.name or host.lease):
            raise NoEquivalent('Kea needs a whole MAC for an address, a name or a time')
        for address in self._servers.intersection(host.fixed):
            raise NoEquivalent(f'{address} is the address of a server or a router')
        if self._ignores_ids:
            host.keys = [each for each in host.keys if each[0] == 'hw-address']
        for pattern in host.wildcards:
            test = tags.mac_test(pattern, self._version)
            self._wildcards.append((pattern.count(None), test, host))
        if self._version == 4 and host.fixed:
            self._claim(host)
        for network, fixed in list(self._networks_of(host)):
            for key in host.keys:
                self._put(network, key, dataclasses.replace(host, fixed=fixed))
        for reason, serious in self._differences(host):
            self._report.add(line, Kind.DIFFERS, reason, serious)

    def _claim(self, host: _Host) -> None:
        for unused in host.fixed[:-1]:
            reason = f'Kea reserves only its last address, and not {unused}'
            self._report.add(host.line, Kind.DIFFERS, reason)
        del host.fixed[:-1]
        owner = self._owners.setdefault(host.fixed[0], host.line)
        if owner is not host.line:
            raise Harmless(
                f'dnsmasq refuses it too: {owner.path}:{owner.number} has its address'
            )

    def _put(self, network: addresses.Network | None, key: _Key, host: _Host) -> None:
        # dnsmasq takes the last line that fits the client's subnet.
        for each in [network] if network else self._places[key]:
            hidden = self._hosts[each].pop(key, None)
            if hidden and hidden.line is not host.line:
                reason = f'{host.line.path}:{host.line.number} replaces it for {key[1]}'
                self._report.add(hidden.line, Kind.UNNEEDED, reason)
        self._hosts[network][key] = host
        self._places[key].add(network)

    def _differences(self, host: _Host) -> Iterator[tuple[str, bool]]:
        """Yield each with whether it is serious."""
        if host.is_cut:
            yield f'Kea reserves only {len(host.fixed)} of its addresses', False
        if host.name and host.name.lower() in ('ignore', 'infinite'):
            yield f'dnsmasq takes {host.name} for a name, and so does Kea', False
        elif host.name and not host.fixed and self._reads_hosts_files:
            yield 'Kea does not take an address for the name from a hosts file', True
        if host.fixed and [kind for kind, _ in host.keys].count('hw-address') > 1:
            yield (
                'while one MAC has its lease, Kea gives another no fixed address',
                True,
            )
        if host.name and ('.' in host.name or self._version == 6):
            yield 'Kea sends the name as written, and dnsmasq sets its domain', False
        if self._version == 6 and dict(host.keys).keys() == {'hw-address'}:
            yield (
                "Kea learns a MAC only from the DUID, a relay's option 79 or the "
                'link-local address: name the host by id:DUID if it has no such one',
                True,
            )

    def _networks_of(
        self, host: _Host
    ) -> Iterator[tuple[addresses.Network | None, list[addresses.Address]]]:
        """Yield each subnet that the host has addresses in, with these."""
        if not host.fixed:
            yield None, []
            return
        found = collections.defaultdict(list)
        for address in host.fixed:
            # An address such as [::20] stands for one in each /64.
            if address.version == 6 and int(address) < 2**64:
                for each in (e for e in self._networks if e.prefixlen == 64):
                    found[each].append(each[int(address)])
            elif network := self._index.get(address):
                found[network].append(address)
        if not found:
            raise Harmless('no subnet of a dhcp-range holds its address')
        yield from found.items()

    def _all(self) -> list[_Host]:
        return [host for each in self._hosts.values() for host in each.values()]

    def share_addresses(self) -> bool:
        fixed = [address for host in self._all() for address in host.fixed]
        return len(fixed) != len(set(fixed))

    def settings(self) -> Json:
        """Return the global ones, with the hosts that every subnet knows."""
        return {
            'host-reservation-identifiers': [CLIENT_ID[self._version], 'hw-address'],
            'reservations-global': True,
            'reservations-in-subnet': True,
            'reservations': self.reservations(None),
        } | ({'ip-reservations-unique': False} if self.share_addresses() else {})

    def set_tags(self, known_tags: tags.Tags, names: ex.Names | None = None) -> str:
        """Tell which clients have which tags. Return the test for ignored hosts."""
        hosts = self._all()
        known_tags.set('known', ex.KNOWN)
        for tag in dict.fromkeys(tag for host in hosts for tag in host.sets):
            known_tags.set(tag, ex.reserved(tags.class_name('host', tag)))
        ignored = [ex.reserved(_IGNORED)] if any(h.ignored for h in hosts) else []
        # A whole MAC beats a wildcard, and the narrowest wildcard the others.
        by_width = sorted(self._wildcards, key=lambda each: -each[0])
        best = ex.FirstFit(names.short if names else str, ex.KNOWN)
        for _, test, host in reversed(by_width):
            chosen = best.next(test)
            known_tags.set('known', test)
            for tag in host.sets:
                known_tags.set(tag, chosen)
            ignored += [chosen] if host.ignored else []
        return ex.any_of(ignored)

    def remark_on_late_classes(self, network: addresses.Network, dropped: str) -> None:
        """In a shared network, Kea reads a fixed host's classes after it has leased.

        ``dropped`` is the text of all the tests that decide whom Kea ignores.
        """
        for key, host in self._hosts[network].items():
            anywhere = self._hosts[None].get(key)
            if anywhere and (anywhere.sets or anywhere.lease or anywhere.ignored):
                reason = f'in a shared network, it holds beside the line for {network}'
                self._report.add(anywhere.line, Kind.DIFFERS, reason, serious=True)
            names = (each['name'] for each in self._classes_of(host))
            if any(ex.member(name) in dropped for name in names):
                reason = 'in a shared network, it has no part in whom Kea ignores'
                self._report.add(host.line, Kind.DIFFERS, reason, serious=True)
            if host.lease:
                reason = "in a shared network, it gets its subnet's lease time"
                self._report.add(host.line, Kind.DIFFERS, reason)

    def remark_on_hidden_ids(self) -> None:
        """dnsmasq prefers a line with the client's id, and Kea one with an address."""
        for (kind, value), host in self._hosts[None].items():
            # The usual ids end in the MAC.
            places = self._places.get(('hw-address', value[-17:]), ())
            if kind != 'hw-address' and any(places):
                reason = f'Kea prefers the line that gives {value[-17:]} an address'
                self._report.add(host.line, Kind.DIFFERS, reason, serious=True)

    def classes(self) -> list[Json]:
        found = (each for host in self._all() for each in self._classes_of(host))
        return list({each['name']: each for each in found}.values())

    def _classes_of(self, host: _Host) -> list[Json]:
        classes: list[Json] = [{'name': tags.class_name('host', t)} for t in host.sets]
        if host.ignored:
            classes.append({'name': _IGNORED})
        if host.lease:
            classes.append(
                {'name': f'lease-{host.lease}'}
                | options.lifetimes(host.lease, self._version)
            )
        if not (classes or host.fixed or host.name):
            # Kea 2.2 refuses a reservation that reserves nothing.
            classes.append({'name': _LISTED})
        return classes

    def reservations(self, network: addresses.Network | None) -> list[Json]:
        result = []
        for (kind, value), host in self._hosts[network].items():
            fixed = [str(each) for each in host.fixed]
            entry: Json = {
                kind: value,
                'hostname': host.name,
                'client-classes': [each['name'] for each in self._classes_of(host)],
                'ip-address': fixed[0] if fixed and self._version == 4 else None,
                'ip-addresses': fixed if self._version == 6 else None,
            }
            result.append({key: each for key, each in entry.items() if each})
        return result
