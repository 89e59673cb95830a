"""``dhcp-host`` lines, as Kea's reservations."""

import collections
from collections.abc import Sequence
import dataclasses
import re

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea.options import Json

_IGNORED = 'ignored'
_LISTED = 'listed'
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
            if version == 6 and ('/' in field or field.startswith('[::')):
                raise NoEquivalent('Kea needs each address written out in full')
            host.fixed.append(addresses.parse_address(re.sub('/[0-9]+', '', field)))
        elif ':' in field:
            _add_mac(host, field)
        elif re.fullmatch(r'[0-9]+\.[0-9.]*', field):
            host.fixed.append(values.address(field, 4))
        elif field == 'ignore':
            host.ignored = True
        elif values.TIME.fullmatch(field):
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
    return host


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
        self, networks: Sequence[addresses.Network], version: int, report: Report
    ) -> None:
        self._networks = networks
        self._version = version
        self._report = report
        # Under None are the hosts with no address, which every subnet knows.
        self._hosts: dict[addresses.Network | None, dict[_Key, _Host]]
        self._hosts = collections.defaultdict(dict)
        self._wildcards: list[tuple[int, str, _Host]] = []

    def read(self, line: Line) -> None:
        host = _parse(line, self._version)
        if host.wildcards and (host.fixed or host.name or host.lease):
            raise NoEquivalent('Kea needs a whole MAC for an address, a name or a time')
        for pattern in host.wildcards:
            test = tags.mac_test(pattern, self._version)
            self._wildcards.insert(0, (pattern.count(None), test, host))
        if self._version == 4:
            for unused in host.fixed[:-1]:
                reason = f'Kea reserves only its last address, and not {unused}'
                self._report.add(line, Kind.DIFFERS, reason)
            del host.fixed[:-1]
        network = self._network_of(host)
        for key in host.keys:
            # dnsmasq takes the last line that fits the client's subnet.
            for each in [network] if network else list(self._hosts):
                if hidden := self._hosts[each].pop(key, None):
                    reason = f'{line.path}:{line.number} replaces it for {key[1]}'
                    self._report.add(hidden.line, Kind.UNNEEDED, reason)
            self._hosts[network][key] = host
        if host.name and not host.fixed:
            reason = 'Kea does not take an address for the name from a hosts file'
            self._report.add(line, Kind.DIFFERS, reason)
        if host.name and ('.' in host.name or self._version == 6):
            reason = 'Kea sends the name as written, and dnsmasq sets its domain'
            self._report.add(line, Kind.DIFFERS, reason)
        if self._version == 6 and 'hw-address' in dict(host.keys):
            self._report.add(
                line,
                Kind.DIFFERS,
                "Kea learns a MAC only from the DUID, a relay's option 79 or the "
                'link-local address: name the host by id:DUID if it has no such one',
            )

    def _network_of(self, host: _Host) -> addresses.Network | None:
        if not host.fixed:
            return None
        for network in self._networks:
            if all(each in network for each in host.fixed):
                return network
        raise NoEquivalent('no one subnet of a dhcp-range holds its addresses')

    def _all(self) -> list[_Host]:
        return [host for each in self._hosts.values() for host in each.values()]

    def share_addresses(self) -> bool:
        fixed = [address for host in self._all() for address in host.fixed]
        return len(fixed) != len(set(fixed))

    def set_tags(self, known_tags: tags.Tags) -> str:
        """Tell which clients have which tags. Return the test for ignored hosts."""
        hosts = self._all()
        known_tags.set('known', ex.KNOWN)
        for tag in dict.fromkeys(tag for host in hosts for tag in host.sets):
            known_tags.set(tag, ex.reserved(tags.class_name('host', tag)))
        ignored = [ex.reserved(_IGNORED)] if any(h.ignored for h in hosts) else []
        # A whole MAC beats a wildcard, and the narrowest wildcard the others.
        unmatched = [ex.negate(ex.KNOWN)]
        for _, test, host in sorted(self._wildcards, key=lambda each: each[0]):
            chosen = ex.all_of([*unmatched, test])
            unmatched.append(ex.negate(test))
            known_tags.set('known', test)
            for tag in host.sets:
                known_tags.set(tag, chosen)
            ignored += [chosen] if host.ignored else []
        return ex.any_of(ignored)

    def classes(self) -> list[Json]:
        found = (each for host in self._all() for each in self._classes_of(host))
        return list({each['name']: each for each in found}.values())

    def _classes_of(self, host: _Host) -> list[Json]:
        classes: list[Json] = [{'name': tags.class_name('host', t)} for t in host.sets]
        if host.ignored:
            classes.append({'name': _IGNORED})
        if host.lease:
            classes.append(
                {'name': f'lease-{host.lease}'} | lifetimes(host.lease, self._version)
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


def lifetimes(lease: int, version: int) -> Json:
    return {'valid-lifetime': lease} | (
        {'preferred-lifetime': lease} if version == 6 else {}
    )
