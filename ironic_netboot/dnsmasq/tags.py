"""dnsmasq's tags, as Kea's classes and tests."""

import collections
from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
import ipaddress
import itertools
from urllib import parse

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import option_table
from ironic_netboot.kea.options import Json

#: The test for each tag that a client can have.
Tests = Mapping[str, str]

_RELAY_OPTIONS = {'dhcp-circuitid': 1, 'dhcp-remoteid': 2, 'dhcp-subscrid': 6}
_CLASS_OPTIONS = {'dhcp-vendorclass': {4: 60, 6: 16}, 'dhcp-userclass': {4: 77, 6: 15}}
DIRECTIVES = {'dhcp-match', 'dhcp-mac', 'tag-if', *_RELAY_OPTIONS, *_CLASS_OPTIONS}

# Where the first text of a class option starts: RFC 3004 puts a length before it.
_STARTS = {(4, 60): (0,), (4, 77): (0, 1), (6, 15): (2,), (6, 16): (6,)}
# Clients put these first, so nothing else needs to be searched.
_LEADING = (b'PXEClient', b'HTTPClient', b'iPXE', b'gPXE')
_ARCHITECTURES = ((4, 93), (6, 61))
# Kea 2 cannot search in an option, so each offset takes a term.
_SEARCHED = 48


def class_name(kind: str, tag: str) -> str:
    return f'{kind}-{parse.quote(values.raw(tag))}'


def require(tags: Iterable[str], tests: Tests, wildcards: bool = False) -> str:
    """Return the test for a client that meets all the ``tag:`` conditions."""
    terms = []
    for tag in tags:
        name = tag.removeprefix('!')
        if wildcards and name.endswith('*'):
            test = ex.any_of(t for n, t in tests.items() if n.startswith(name[:-1]))
        else:
            test = tests.get(name, ex.FALSE)
        terms.append(test if name == tag else ex.negate(test))
    return ex.all_of(terms)


def mac_test(pattern: Sequence[int | None], version: int) -> str:
    if version == 6 and any(each is not None for each in pattern):
        raise NoEquivalent("Kea's DHCPv6 classes cannot test a MAC")
    return _masked('pkt4.mac', pattern)


def _masked(source: str, pattern: Sequence[int | None]) -> str:
    runs = itertools.groupby(enumerate(pattern), key=lambda each: each[1] is None)
    return ex.all_of(
        ex.holds(source, run[0][0], bytes(octet or 0 for _, octet in run))
        for run in (list(group) for is_wild, group in runs if not is_wild)
    )


class Tags:
    """Collects the lines that set tags, and gives Kea's test for each tag.

    dnsmasq tags a client, and other lines ask for tags. Kea has no tags, so each one
    becomes an expression that is true for the clients that would have it.
    """

    def __init__(self, version: int, report: Report) -> None:
        self._version = version
        self._report = report
        self._matches: dict[str, list[str]] = collections.defaultdict(list)
        self._others: dict[str, list[str]] = collections.defaultdict(list)
        self._derived: list[tuple[list[str], list[str]]] = []
        self._tests: dict[tuple[str | None, ex.Names | None], Tests] = {}
        self._direct: dict[ex.Names | None, dict[str, str]] = {}
        self._wild: dict[tuple[str, ex.Names | None], str] = {}
        if version == 6:
            self.set('dhcpv6', ex.TRUE)

    def set(self, tag: str, test: str) -> None:
        self._forget()
        self._others[tag].append(test)

    def _forget(self) -> None:
        self._tests.clear()
        self._direct.clear()
        self._wild.clear()

    def read(self, line: Line) -> None:
        self._forget()
        if line.name == 'tag-if':
            sets = [each[4:] for each in line.fields if each.startswith('set:')]
            needs = [values.tag(f) for f in line.fields if not f.startswith('set:')]
            if not sets:
                raise ValueError('it sets no tag')
            self._derived.append((sets, needs))
            return
        if len(line.fields) < 2 or not all(line.fields):
            raise ValueError('it needs a tag, and what to match')
        test = self._test(line)
        self._matches[values.tag(line.fields[0])].append(test)

    def classes(self) -> list[Json]:
        return [
            {'name': class_name('tag', tag), 'test': ex.any_of(tests)}
            for tag, tests in self._matches.items()
        ]

    def tests(
        self, range_tag: str | None = None, names: ex.Names | None = None
    ) -> Tests:
        """Return the test for each tag, with ``names`` for the long ones.

        With ``range_tag``, they are for a client that has an address from the range
        that sets this tag.
        """
        if (range_tag, names) in self._tests:
            return self._tests[range_tag, names]
        short = names.short if names else str
        own = {range_tag: ex.TRUE} if range_tag else {}
        tests = collections.ChainMap(own, self._direct_tests(names))
        for sets, needs in self._derived:
            wild = (each.removeprefix('!') for each in needs if each.endswith('*'))
            matched = {each: self._wild_test(each[:-1], own, names) for each in wild}
            if (test := short(require(needs, tests.new_child(matched)))) != ex.FALSE:
                for tag in sets:
                    own[tag] = short(ex.any_of([tests.get(tag, ex.FALSE), test]))
        self._tests[range_tag, names] = tests
        return tests

    def _wild_test(self, prefix: str, own: Tests, names: ex.Names | None) -> str:
        """Hosts may set thousands of tags, so look through those only once."""
        if (prefix, names) not in self._wild:
            test = require([f'{prefix}*'], self._direct_tests(names), wildcards=True)
            self._wild[prefix, names] = names.short(test) if names else test
        later = require([f'{prefix}*'], own, wildcards=True)
        return ex.any_of([self._wild[prefix, names], later])

    def _direct_tests(self, names: ex.Names | None) -> dict[str, str]:
        """Return those that no ``tag-if`` has a part in."""
        if names not in self._direct:
            short = names.short if names else str
            matched = {e: [ex.member(class_name('tag', e))] for e in self._matches}
            self._direct[names] = {
                tag: short(
                    ex.any_of([*matched.get(tag, ()), *self._others.get(tag, ())])
                )
                for tag in (*self._others, *matched)
            }
        return self._direct[names]

    def vendor_test(self, line: Line, text: str) -> str:
        """Return the test for the clients whose vendor class holds the text."""
        if not text:
            return 'option[60].exists'
        return self._search(line, 60, values.raw(text), 1)

    def _test(self, line: Line) -> str:
        if line.name == 'dhcp-match':
            return self._match(values.parse_option(line, self._version))
        if line.name == 'dhcp-mac':
            return mac_test(values.pattern(line.fields[1]), self._version)
        if line.name in _RELAY_OPTIONS:
            if self._version == 6:
                raise NoEquivalent("a DHCPv6 relay's options set no tag")
            value = ex.literal(values.identifier(line.fields[1]))
            return f'relay4[{_RELAY_OPTIONS[line.name]}].hex == {value}'
        code = _CLASS_OPTIONS[line.name][self._version]
        texts, terms = line.fields[1:], []
        if texts[0].startswith('enterprise:') and texts[1:]:
            number, texts = texts[0].partition(':')[2], texts[1:]
            if not number.isdecimal() or int(number) >= 2**32:
                raise ValueError(f'{number!r} is not an enterprise number')
            if code == 16:
                terms.append(ex.holds('option[16].hex', 0, int(number).to_bytes(4)))
        value = ','.join(texts)
        return ex.all_of([*terms, self._search(line, code, values.raw(value), 1)])

    def _match(self, option: values.Option) -> str:
        if len(option.tags) != 1:
            raise ValueError('it must set one tag')
        exists = f'option[{option.code}].exists'
        if not option.fields:
            return exists
        if option.type is option_table.Type.HEX:
            pattern = values.pattern(option.fields[0])
            return ex.all_of([exists, _masked(f'option[{option.code}].hex', pattern)])
        value = option.encode(
            ipaddress.ip_address(bytes(4 if self._version == 4 else 16))
        )
        step = 1 if option.type is option_table.Type.TEXT else len(value)
        return self._search(option.line, option.code, value, step)

    def _search(self, line: Line, code: int, value: bytes, step: int) -> str:
        key = (self._version, code)
        offsets: Iterable[int]
        if key in _ARCHITECTURES:
            # A list of four types; firmware sends one.
            offsets = range(0, 8, step)
        elif len(value) == 1:
            return ex.has_octet(f'option[{code}].hex', value)
        elif key in _STARTS and value.startswith(_LEADING):
            offsets = _STARTS[key]
            reason = 'Kea finds the text only at the start, where firmware puts it'
            self._report.add(line, Kind.DIFFERS, reason)
        else:
            offsets = range(0, _SEARCHED, step)
            reason = f'Kea finds the value only if it starts in the first {_SEARCHED}'
            self._report.add(line, Kind.DIFFERS, f'{reason} octets')
        return ex.any_of(ex.holds(f'option[{code}].hex', i, value) for i in offsets)
