"""``dhcp-range`` lines, gathered into subnets."""

from collections.abc import Iterable
from collections.abc import Sequence
import dataclasses
import fnmatch
import ipaddress

from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.links import Link
from ironic_netboot.dnsmasq.report import Harmless
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses

NO_ADVERTISEMENTS = 'Kea sends no router advertisements: run radvd, or keep dnsmasq'
_ADVERTISING = {
    'ra-only',
    'ra-names',
    'ra-stateless',
    'ra-advrouter',
    'slaac',
    'off-link',
}
_CONSTRUCTOR = 'constructor:'
_DEFAULT_LEASE = {4: 3600, 6: 86400}


@dataclasses.dataclass(frozen=True)
class Range:
    line: Line
    network: addresses.Network
    #: None for a range that serves only fixed hosts.
    pool: addresses.Pool | None
    needs: tuple[str, ...]
    sets: str | None
    lease: int
    broadcast: addresses.Address


@dataclasses.dataclass
class Subnet:
    #: Kea has one tag and one lease time for a whole subnet. The first range's count.
    ranges: list[Range]
    #: Where requests arrive, if they come through a relay.
    link: Link
    relayed: bool
    #: It is on a link by ``shared-network`` alone, so dnsmasq names no router for it.
    shared: bool = False

    @property
    def network(self) -> addresses.Network:
        return self.ranges[0].network


def version_of(line: Line) -> int:
    bare = (
        each for each in line.fields if not each.startswith(('tag:', 'set:', 'net:'))
    )
    return 6 if any(each.count(':') > 1 for each in bare) else 4


def gather(
    lines: Iterable[Line], links: Sequence[Link], version: int, report: Report
) -> list[Subnet]:
    subnets: list[Subnet] = []
    spans: list[range] = []
    for line in lines:
        with report.reading(line):
            if version_of(line) != version:
                raise OtherVersion
            for new in _parse_each(line, links, version, report):
                span = range(int(new.network[0]), int(new.network[-1]) + 1)
                overlapped = (
                    subnet
                    for subnet, each in zip(subnets, spans, strict=True)
                    if each.start < span.stop and span.start < each.stop
                )
                if subnet := next(overlapped, None):
                    _extend(subnet, new, report)
                    continue
                local = next((e for e in links if e.address in new.network), None)
                subnets.append(Subnet([new], local or links[0], relayed=not local))
                spans.append(span)
    return subnets


def _extend(subnet: Subnet, new: Range, report: Report) -> None:
    if subnet.network != new.network:
        raise NoEquivalent(f'its subnet overlaps {subnet.network}')
    for pool in (each.pool for each in subnet.ranges):
        if pool and new.pool and (pool.first in new.pool or new.pool.first in pool):
            raise NoEquivalent(f'Kea refuses a pool that overlaps {pool}')
    first = subnet.ranges[0]
    if (new.sets, new.lease) != (first.sets, first.lease):
        reason = 'its clients get the tag and lease time of the first range of'
        serious = new.sets != first.sets
        report.add(new.line, Kind.DIFFERS, f'{reason} {new.network}', serious)
    subnet.ranges.append(new)


def _parse_each(
    line: Line, links: Sequence[Link], version: int, report: Report
) -> list[Range]:
    """With ``constructor:IF``, a line stands for a range in each /64 on that link."""
    templates = [each for each in line.fields if each.startswith(_CONSTRUCTOR)]
    rest = tuple(each for each in line.fields if each not in templates)
    found = _parse(line, rest, links, version, report)
    if not templates:
        return [found]
    pattern = templates[-1].removeprefix(_CONSTRUCTOR)
    networks = dict.fromkeys(
        link.network
        for link in links
        if fnmatch.fnmatchcase(link.interface, pattern) and link.network.prefixlen == 64
    )
    if not networks:
        raise NoEquivalent(f'no /64 is known for {pattern}')

    def moved(network: addresses.Network) -> Range:
        ends = (found.pool.first, found.pool.last) if found.pool else ()
        pool = (
            addresses.Pool(*(network[int(e) % 2**64] for e in ends)) if ends else None
        )
        return dataclasses.replace(found, network=network, pool=pool)

    return list(map(moved, networks))


def _parse(
    line: Line,
    words: Sequence[str],
    links: Sequence[Link],
    version: int,
    report: Report,
) -> Range:
    fields = list(words)
    if any(',' in each for each in fields):
        raise ValueError('quotation marks hide its commas: remove them')
    needs: list[str] = []
    sets = None
    while fields and not _looks_like_address(fields[0]):
        field = fields.pop(0)
        if field.startswith(('tag:', 'net:')):
            needs += filter(None, [values.tag(field)])
        else:
            sets = values.tag(field)
    if len(words) < len(line.fields) and len(fields) == 1:
        raise Harmless(NO_ADVERTISEMENTS)
    if len(fields) < 2:
        raise ValueError('it needs a first address, and a last one or a mode')
    first, rest = values.address(fields[0], version), [e.lower() for e in fields[1:]]
    if 'proxy' in rest:
        raise NoEquivalent('Kea cannot be a proxy for another DHCP server')
    pool = None
    if _looks_like_address(rest[0]):
        pool = addresses.Pool(
            *sorted((first, values.address(rest.pop(0), version)), key=int)
        )
    if _ADVERTISING & set(rest):
        if not (pool or {'static', 'ra-stateless'} & set(rest)):
            raise Harmless(NO_ADVERTISEMENTS)
        report.add(line, Kind.DIFFERS, NO_ADVERTISEMENTS)
    elif not pool and 'static' not in rest:
        raise ValueError(f'{rest[0]!r} is neither a last address nor a mode')
    rest = [each for each in rest if each not in {'static', '', *_ADVERTISING}]

    mask = broadcast = None
    if version == 6 and rest and rest[0].isdecimal() and int(rest[0]) <= 128:
        mask = rest.pop(0)
    elif version == 4 and rest and '.' in rest[0]:
        mask = rest.pop(0)
        if rest and '.' in rest[0]:
            broadcast = values.address(rest.pop(0), 4)
    if rest[1:]:
        raise ValueError(f'{rest[1]!r} follows the lease time')
    if rest == ['deprecated']:
        raise NoEquivalent('Kea cannot deprecate the addresses of a pool')
    lease = values.lease_time(rest[0]) if rest else _DEFAULT_LEASE[version]
    network = ipaddress.ip_network(
        f'{first}/{mask or _implied_length(line, first, links, report)}', strict=False
    )
    if first.is_unspecified and len(words) == len(line.fields):
        raise NoEquivalent("Kea needs a subnet's own address in place of that of zeros")
    if pool and pool.last not in network:
        raise ValueError(f'{pool.last} is outside {network}')
    return Range(
        line, network, pool, tuple(needs), sets, lease, broadcast or network[-1]
    )


def _looks_like_address(field: str) -> bool:
    if field.startswith(('tag:', 'set:', 'net:')):
        return False
    return field.count(':') > 1 or (field[:1].isdigit() and '.' in field)


def _implied_length(
    line: Line, first: addresses.Address, links: Sequence[Link], report: Report
) -> int:
    if first.version == 6:
        return 64
    for link in links:
        if first in link.network:
            return link.network.prefixlen
    length = 8 if first.packed[0] < 128 else 16 if first.packed[0] < 192 else 24
    reason = "it has no netmask and is on none of the server's links: it is taken for"
    report.add(line, Kind.DIFFERS, f'{reason} a /{length} behind a relay')
    return length


def without(pool: addresses.Pool, taken: Iterable[addresses.Address]) -> list[str]:
    """Return the parts of the pool that hold none of the taken addresses.

    dnsmasq skips addresses such as its own, but Kea would lease them.
    """
    make, start, parts = type(pool.first), int(pool.first), []
    for end in (*sorted({int(a) for a in taken if a in pool}), int(pool.last) + 1):
        if start < end:
            parts.append(str(addresses.Pool(make(start), make(end - 1))))
        start = end + 1
    return parts
