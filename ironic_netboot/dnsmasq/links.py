"""The interfaces that dnsmasq serves. Its file leaves their addresses unsaid."""

from collections.abc import Sequence
import dataclasses
import fnmatch
import ipaddress

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import config
from ironic_netboot.kea import interfaces

_EXCLUDING = ('except-interface', 'no-dhcp-interface')
DIRECTIVES = {
    'interface',
    'listen-address',
    'no-dhcpv4-interface',
    'no-dhcpv6-interface',
    *_EXCLUDING,
}


@dataclasses.dataclass(frozen=True)
class Link:
    #: Empty if the operator leaves the name to the file.
    interface: str
    address: addresses.Address
    network: addresses.Network


def parse(text: str) -> Link:
    name, _, rest = text.rpartition('=')
    try:
        if '/' not in rest or '%' in rest:
            raise ValueError(rest)
        own = ipaddress.ip_interface(rest.strip())
    except ValueError:
        raise exception.InvalidConfiguration(
            f'{text!r} is not an address with its prefix length, such as 192.0.2.1/24'
        ) from None
    addresses.check_reachable(own.ip, own.version)
    return Link(name, own.ip, own.network)


def _of_this_host() -> list[Link]:
    return [
        Link(name, each.ip, each.network)
        for name, own in interfaces.of_this_host().items()
        for each in own
        if not (each.is_loopback or each.is_link_local)
    ]


def choose(
    lines: Sequence[Line], given: Sequence[Link], version: int, report: Report
) -> list[Link]:
    def listed(*names: str) -> list[str]:
        return [each for line in lines if line.name in names for each in line.fields]

    def matches(link: Link, patterns: Sequence[str]) -> bool:
        return any(fnmatch.fnmatchcase(link.interface, each) for each in patterns)

    names = [each for each in listed('interface') if each != 'lo']
    listening: list[addresses.Address] = []
    for line in lines:
        if line.name == 'listen-address':
            with report.reading(line):
                listening += map(addresses.parse_address, line.fields)

    # A line that selects only loopback is still a selection.
    selects = any(line.name in ('interface', 'listen-address') for line in lines)
    selects = selects or 'host' in listed('local-service')
    links = [_named(link, names) for link in given] or [
        link
        for link in _of_this_host()
        if matches(link, names) or link.address in listening or not selects
    ]
    excluded = listed(*_EXCLUDING, f'no-dhcpv{version}-interface')
    links = [
        link
        for link in links
        if link.address.version == version and not matches(link, excluded)
    ]
    if not links:
        where = ', '.join(listed('interface')) or 'an interface'
        raise exception.InvalidConfiguration(
            f'found no IPv{version} address on {where} '
            "that dnsmasq serves: run this on dnsmasq's host, or set --server-address"
        )
    _remark_on_unserved(lines, links, version, report)
    return links


def _remark_on_unserved(
    lines: Sequence[Line], links: Sequence[Link], version: int, report: Report
) -> None:
    for line in lines:
        for name in line.fields if line.name == 'interface' else ():
            if not any(fnmatch.fnmatchcase(link.interface, name) for link in links):
                reason = f'Kea does not listen on {name}: no IPv{version} address'
                report.add(line, Kind.LOST, f'{reason} is known for it', name != 'lo')
        if line.name == 'listen-address':
            for address in map(addresses.parse_address, line.fields):
                if all(link.address != address for link in links):
                    serious = address.version == version and not address.is_loopback
                    reason = f'Kea does not listen at {address}'
                    report.add(line, Kind.LOST, reason, serious)


def _named(link: Link, names: Sequence[str]) -> Link:
    if not link.interface and len(set(names)) != 1:
        raise exception.InvalidConfiguration(
            'the file does not name exactly one interface: write --server-address '
            f'INTERFACE={link.address}/{link.network.prefixlen}'
        )
    name = link.interface or names[0]
    config.check_interface(name)
    return dataclasses.replace(link, interface=name)
