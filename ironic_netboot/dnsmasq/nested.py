"""``dhcp-option`` with ``vendor:`` or ``encap:``, which puts one option in another."""

import collections
from collections.abc import Iterator
import dataclasses
import ipaddress
import itertools

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Harmless
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.kea import option_table

__all__: list[str] = []

# Kea takes the outer option whole, so each mix of these conditions needs a class.
_MAX_CONDITIONS = 4
_MAX_LENGTH = 253
_END = b'\xff'

# A line's tags, and the text that the client's vendor class must hold.
_Condition = tuple[frozenset[str], str | None]


@dataclasses.dataclass(frozen=True)
class Part:
    line: Line
    outer: int
    condition: _Condition
    #: With the inner code and the length.
    data: bytes

    @property
    def vendor(self) -> str | None:
        return self.condition[1]


def parse(line: Line) -> Part | None:
    """Return None for an ordinary option."""
    needs, vendor, outer = [], None, None
    for index, field in enumerate(line.fields):
        prefix, _, name = field.partition(':')
        if prefix == 'vendor':
            vendor, outer = name, option_table.VENDOR_OPTIONS
        elif prefix == 'encap':
            outer = values.option_code(4, name)
        elif not field.isdecimal() and prefix.lower() not in ('option', 'option6'):
            needs.append(values.tag(field))
        elif outer is None:
            return None
        else:
            code = values.option_code(4, name or field)
            # By no code: dnsmasq goes by the look of an inner value.
            inner = values.Value(4, 0, line.fields[index + 1 :])
            data = inner.encode(ipaddress.IPv4Address(0))
            if len(data) > _MAX_LENGTH:
                raise ValueError(f'an inner option holds {_MAX_LENGTH} octets')
            condition = frozenset(needs), vendor
            return Part(line, outer, condition, bytes([code, len(data)]) + data)
    return None


class Parts:
    def __init__(self) -> None:
        self.by_outer: dict[int, list[Part]] = collections.defaultdict(list)

    def add(self, part: Part) -> None:
        together = [*self.by_outer[part.outer], part]
        if len({each.condition for each in together}) > _MAX_CONDITIONS:
            raise Harmless(
                f'the lines for option {part.outer} may have {_MAX_CONDITIONS} '
                'different sets of tags'
            )
        if sum(len(each.data) for each in together) >= _MAX_LENGTH:
            raise Harmless(f'Kea sends {_MAX_LENGTH} octets in option {part.outer}')
        self.by_outer[part.outer] = together


def mixes(
    parts: list[Part], known_tags: tags.Tags, tests: tags.Tests, names: ex.Names
) -> Iterator[tuple[str, list[Part], bytes]]:
    """Yield a test, the parts that its clients get, and the outer option's value.

    The largest mixes come first, so that the first to fit a client has all its parts.
    """
    fits = {}
    for part in parts:
        needs, vendor = part.condition
        terms = [tags.require(sorted(needs), tests)]
        if vendor is not None:
            terms.append(known_tags.vendor_test(part.line, vendor))
        if (test := names.short(ex.all_of(terms))) != ex.FALSE:
            fits[part.condition] = test
    certain = {each for each, test in fits.items() if test == ex.TRUE}
    for size in range(len(fits), 0, -1):
        for mix in filter(certain.issubset, itertools.combinations(fits, size)):
            sent = [each for each in reversed(parts) if each.condition in mix]
            value = b''.join(each.data for each in sent) + _END
            yield ex.all_of(fits[each] for each in mix), sent, value
