"""Which subnets share a wire, and where Kea listens for them."""

from collections.abc import Sequence
import dataclasses

from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.links import Link
from ironic_netboot.dnsmasq.ranges import Subnet
from ironic_netboot.dnsmasq.report import Harmless
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import config
from ironic_netboot.kea import interfaces

__all__: list[str] = []

DIRECTIVE = 'shared-network'


@dataclasses.dataclass
class Segment:
    """The subnets that a client on one wire may join, in dnsmasq's order."""

    subnets: list[Subnet]
    #: The addresses of the relays that ``shared-network`` names for it.
    relays: list[addresses.Address] = dataclasses.field(default_factory=list)

    @property
    def interface(self) -> str | None:
        first = self.subnets[0]
        return None if first.relayed else first.link.interface

    def subnet_id(self, subnet: Subnet) -> int:
        """Kea tries the lowest id first, so the others are above all ordinary ones."""
        own = config.subnet_id(subnet.network)
        return own if subnet is self.subnets[0] else 2**31 + own % 2**30


def gather(
    lines: Sequence[Line],
    subnets: Sequence[Subnet],
    links: Sequence[Link],
    report: Report,
) -> list[Segment]:
    index = addresses.Index((each.network, each) for each in subnets)
    # By the interface's name, or else by the relay's subnet or its address.
    wires: dict[object, Segment] = {}
    # dnsmasq begins with the subnet of an interface's last address.
    local = sorted(subnets, key=lambda each: -links.index(each.link))
    for subnet in (each for each in local if not each.relayed):
        wires.setdefault(subnet.link.interface, Segment([])).subnets.append(subnet)
    for subnet in (each for each in subnets if each.relayed):
        wires[subnet.network] = Segment([subnet])
    for line in (each for each in lines if each.name == DIRECTIVE):
        with report.reading(line):
            _share(line, wires, index, links)
    places = {e: number for number, e in enumerate(lines) if e.name == 'dhcp-range'}

    def place(subnet: Subnet) -> int:
        """Where the file has the range that takes most of the subnet's clients."""
        main = min(subnet.ranges, key=lambda each: (not each.pool, bool(each.needs)))
        return places[main.line]

    for segment in wires.values():
        # On a link its own subnets come first. The others are in the file's order.
        own = sum(not (each.shared or each.relayed) for each in segment.subnets)
        segment.subnets[own:] = sorted(segment.subnets[own:], key=place)
        _remark_on_order(segment, report)
    if len({link.address for link in links}) > 1:
        for subnet in (each for each in subnets if each.relayed):
            reason = f"its clients are given {links[0].address} as the server's address"
            report.add(subnet.ranges[0].line, Kind.DIFFERS, reason)
    return sorted(wires.values(), key=lambda each: place(each.subnets[0]))


def _remark_on_order(segment: Segment, report: Report) -> None:
    rivals = [each for subnet in segment.subnets for each in subnet.ranges]
    if segment.subnets[0].network.version == 6:
        reason = (
            'dnsmasq gives a client an address in each subnet of a link, Kea in one'
        )
    else:
        rivals = [each for each in rivals if each.pool and each.needs]
        reason = 'a client that tagged ranges of two subnets fit may join the other one'
    for each in rivals:
        if each.network != rivals[0].network:
            report.add(each.line, Kind.DIFFERS, reason, serious=True)


def _share(
    line: Line,
    wires: dict[object, Segment],
    index: addresses.Index[Subnet],
    links: Sequence[Link],
) -> None:
    if len(line.fields) != 2:
        raise ValueError("it takes an interface or a relay's address, then a subnet's")
    where, member = line.fields[0], addresses.parse_address(line.fields[1])
    version = links[0].address.version
    if member.version != version:
        raise OtherVersion
    if not (subnet := index.get(member)):
        raise Harmless(f'no dhcp-range is in the subnet of {member}')
    link = next((e for e in links if where in (e.interface, str(e.address))), None)
    relay = None
    key: object
    if link:
        key = link.interface
    elif where[:1].isdigit() or where.count(':') > 1:
        relay = values.address(where, version)
        beside = index.get(relay)
        if beside and not beside.relayed:
            raise NoEquivalent(
                "Kea cannot tell this relay's clients from the link's own"
            )
        key = beside.network if beside else relay
        if beside and key not in wires:
            raise NoEquivalent(f'{beside.network} is shared with another link already')
    else:
        raise Harmless(f'Kea does not listen on {where}')
    if subnet not in wires.get(key, Segment([])).subnets:
        alone = wires.get(subnet.network)
        if not alone or alone.relays:
            raise NoEquivalent(f'Kea cannot have {subnet.network} on two links')
        del wires[subnet.network]
        subnet.shared, subnet.relayed = True, not link
        subnet.link = link or subnet.link
        wires.setdefault(key, Segment([])).subnets.append(subnet)
    if relay and relay not in wires[key].relays:
        wires[key].relays.append(relay)


def listening(
    segments: Sequence[Segment], links: Sequence[Link], report: Report
) -> list[str]:
    """Return Kea's ``interfaces``."""
    chosen = {e.interface: e.subnets[0].link.address for e in segments if e.interface}
    relayed = [each.subnets[0] for each in segments if not each.interface]
    # With no range of its own, an interface can only be there for relays.
    for link in links if relayed else ():
        chosen.setdefault(link.interface, link.address)
    if links[0].address.version == 6:
        # kea-dhcp6 hears a relay only at an address that is named.
        return [f'{n}/{address}' if relayed else n for n, address in chosen.items()]
    for link in links:
        own = chosen.get(link.interface, link.address)
        if own == link.address:
            continue
        reason = f'Kea listens on {link.interface} at {own} alone, not {link.address}'
        for subnet in relayed:
            report.add(subnet.ranges[0].line, Kind.DIFFERS, reason, serious=True)
        for subnet in (e for each in segments for e in each.subnets if e.link == link):
            if not subnet.relayed:
                report.add(subnet.ranges[0].line, Kind.DIFFERS, reason)
    return [interfaces.selector(name, address) for name, address in chosen.items()]
