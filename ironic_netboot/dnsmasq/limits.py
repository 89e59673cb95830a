"""How much of dnsmasq's files is read. All is checked before any line is converted."""

import collections
from collections.abc import Iterable
import re

from ironic_netboot.common import exception

__all__: list[str] = []

# For a configuration with all that it names, or for one lease file.
BYTES = 16 * 2**20
LINES = 200_000
FILES = 50_000

LINE_LENGTH = 4096
NESTING = 20
RANGES = 2000
# Each of these can take 2 kB in Kea's configuration, and its time for every packet.
TESTS = 2000
# Each range is held against each line that may apply to it.
PAIRS = 1_000_000

# An address such as [::20] stands for one in each range's subnet.
RELATIVE = 20_000
# Each looks through all tags.
WILDCARDS = 100

_RELATIVE = re.compile(r'\[(0*:){2}')
_TESTS = ('tag-if', 'dhcp-match', 'dhcp-vendorclass', 'dhcp-userclass', 'pxe-service')
_PER_RANGE = (
    *('tag-if', 'dhcp-option', 'dhcp-option-force', 'dhcp-boot', 'pxe-service'),
    *('domain', 'shared-network'),
)


def check(where: object, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise exception.InvalidConfiguration(
            f'{where}: the limit of {limit:,} {what} is exceeded'
        )


def check_lines(where: object, lines: Iterable[tuple[str, str]]) -> None:
    """Take the name and the unsplit value of each line."""
    counts: collections.Counter[str] = collections.Counter()
    relative = wildcards = 0
    for name, value in lines:
        counts[name] += 1
        if name == 'dhcp-host' and '[' in value:
            relative += len(_RELATIVE.findall(value))
        wildcards += name == 'tag-if' and value.count('*')
    ranges = counts['dhcp-range']
    check(where, ranges, RANGES, 'dhcp-range lines')
    tests = sum(counts[name] for name in _TESTS)
    check(where, tests, TESTS, f'lines of {", ".join(_TESTS)}')
    per_range = sum(counts[name] for name in _PER_RANGE)
    check(where, ranges * per_range, PAIRS, 'ranges times the lines that apply to them')
    check(where, ranges * relative, RELATIVE, 'ranges times addresses such as [::20]')
    check(where, wildcards, WILDCARDS, 'wildcards in tag-if lines')
