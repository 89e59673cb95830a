"""The options and boot file of each client of a subnet, by dnsmasq's rules.

Of the lines that fit a client, dnsmasq prefers those with tags, and among these
the last. Kea prefers the first class, so the classes come in that order.
"""

import collections
from collections.abc import Iterator
import dataclasses
import ipaddress
import re

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.ranges import Subnet
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import option_table
from ironic_netboot.kea import options
from ironic_netboot.kea.option_table import Quirk
from ironic_netboot.kea.option_table import Taker
from ironic_netboot.kea.option_table import Type
from ironic_netboot.kea.options import Json

DIRECTIVES = {
    'dhcp-option',
    'dhcp-option-force',
    'dhcp-boot',
    'domain',
    'port',
    'dhcp-no-override',
}


@dataclasses.dataclass(frozen=True)
class _Boot:
    line: Line
    tags: tuple[str, ...]
    #: By the code of the option that can stand for each field.
    texts: dict[int, bytes]
    server: addresses.Address | None


@dataclasses.dataclass(frozen=True)
class Rule:
    """One line of dnsmasq's, as a Kea class: who gets it, and what they get."""

    line: Line
    test: str
    #: What a class or a subnet says to bring it about.
    settings: Json


class Answers:
    """Collects the lines that set options, then gives Kea's rules for each subnet."""

    def __init__(self, version: int, report: Report) -> None:
        self._version = version
        self._report = report
        self._options: list[values.Option] = []
        self._boots: list[_Boot] = []
        self._domains: list[tuple[addresses.Network | None, str, Line]] = []
        self._serves_dns = True
        self._fields_only = False
        self._used: set[Line] = set()

    def read(self, line: Line) -> None:
        if line.name == 'port':
            if len(line.fields) != 1 or not line.fields[0].isdecimal():
                raise ValueError('it takes one number')
            self._serves_dns = int(line.fields[0]) == 53
            if int(line.fields[0]):
                raise NoEquivalent('Kea serves no DNS: keep dnsmasq for that')
        elif line.name.startswith('dhcp-option'):
            self._read_option(values.parse_option(line, self._version))
        elif self._version == 6:
            self._report.add(line, Kind.UNNEEDED, 'it sets no DHCPv6 option')
        elif line.name == 'dhcp-boot':
            self._read_boot(line)
        elif line.name == 'domain':
            self._read_domain(line)
        else:
            self._fields_only = True

    def _read_option(self, option: values.Option) -> None:
        row = option_table.row(self._version, option.code)
        if Taker.CONVERTER not in row.takers:
            raise NoEquivalent(f'Kea does not take option {option.code} as plain data')
        value = option.encode(
            ipaddress.ip_address(bytes(4 if self._version == 4 else 16))
        )
        if self._version == 4 and len(value) > 255:
            raise ValueError('a DHCPv4 option holds 255 octets')
        if not value and Quirk.PRESET not in row.quirks:
            reason = 'Kea leaves the option out where dnsmasq sends an empty one'
            self._report.add(option.line, Kind.DIFFERS, reason)
        self._options.append(option)

    def _read_boot(self, line: Line) -> None:
        fields = list(line.fields)
        needs = []
        while fields and fields[0].startswith(('tag:', 'net:')):
            needs.append(values.tag(fields.pop(0)))
        if not 1 <= len(fields) <= 3:
            raise ValueError("it takes a file, then a server's name and its address")
        file, name, server = (*fields, '', '')[:3]
        if re.search('[A-Za-z]', server):
            raise NoEquivalent("Kea needs the server's address, not its name")
        address = values.address(server, 4) if server not in ('', '0.0.0.0') else None
        texts = {
            option_table.LOADER[4]: values.raw(file),
            option_table.TFTP_SERVER_NAME: values.raw(name),
        }
        if any(len(each) > 255 for each in texts.values()):
            raise ValueError('a DHCPv4 option holds 255 octets')
        self._boots.append(_Boot(line, tuple(needs), texts, address))

    def _read_domain(self, line: Line) -> None:
        name, *scope = line.fields or ('',)
        if not name:
            raise ValueError('it names no domain')
        if name == '#' or (scope and '/' not in scope[0]):
            raise NoEquivalent(
                'only a domain for all clients, or for a subnet, converts'
            )
        network = ipaddress.ip_network(scope[0], strict=False) if scope else None
        self._domains.append((network, name, line))
        if scope[1:]:
            self._report.add(line, Kind.DIFFERS, 'Kea serves no DNS')

    def routers(self, subnet: Subnet) -> list[addresses.Address]:
        return [
            addresses.parse_address(each)
            for option in self._options
            if (self._version, option.code) == (4, option_table.ROUTER)
            and subnet.relayed
            for each in filter(None, option.fields)
        ]

    def rules(self, subnet: Subnet, known_tags: tags.Tags) -> tuple[Json, list[Rule]]:
        """Return what holds for the whole subnet, and the rules for its classes."""
        early, late = known_tags.tests(), known_tags.tests(subnet.ranges[0].sets)
        rules = list(self._boot_rules(late))
        no_boot = ex.negate(ex.any_of(tags.require(b.tags, late) for b in self._boots))
        booted = {o['code'] for r in rules for o in r.settings.get('option-data', ())}
        common = []
        for code, choices in self._choices(subnet, early, late).items():
            found = list(self._option_rules(subnet, code, choices, no_boot))
            if code in booted:
                reason = (
                    'where a dhcp-boot fits too, dnsmasq sends both and Kea that one'
                )
                for each in found:
                    self._report.add(each.line, Kind.DIFFERS, reason)
            # A subnet's option would beat those of the classes.
            elif (
                len(found) == 1
                and found[0].test == ex.TRUE
                and [*found[0].settings] == ['option-data']
            ):
                common += found.pop().settings['option-data']
            rules += found
        return {'option-data': common}, rules

    def remark_on_unused(self) -> None:
        """Call this after ``rules`` has seen every subnet."""
        lines = [each.line for each in self._options] + [b.line for b in self._boots]
        for line in set(lines) - self._used:
            reason = 'no client gets it: its tags are never set, or another line wins'
            self._report.add(line, Kind.UNNEEDED, reason)
        for line in {line for _, _, line in self._domains} - self._used:
            reason = 'it covers no whole subnet, or another line wins'
            self._report.add(line, Kind.UNNEEDED, reason)

    def _boot_rules(self, tests: tags.Tests) -> Iterator[Rule]:
        unmatched: list[str] = []
        last_first = self._boots[::-1]
        for each in sorted(last_first, key=lambda each: not each.tags):
            fits = tags.require(each.tags, tests)
            test = ex.all_of([fits, *unmatched])
            unmatched.append(ex.negate(fits))
            settings: Json = {'next-server': str(each.server)} if each.server else {}
            for code, value in each.texts.items():
                settings |= self._field(each.line, code, value)
                if value and not self._fields_only:
                    settings.setdefault('option-data', []).append(
                        self._data(code, value)
                    )
            if test != ex.FALSE:
                self._used.add(each.line)
            if test != ex.FALSE and settings:
                yield Rule(each.line, test, settings)

    def _field(self, line: Line, code: int, value: bytes) -> Json:
        key, limit = option_table.BOOTP_FIELDS[code]
        if len(value) > limit or not re.fullmatch(b'[ -~]*', value):
            reason = f'only option {code} carries the text: the BOOTP field takes'
            self._report.add(line, Kind.DIFFERS, f'{reason} {limit} ASCII characters')
            return {}
        return {key: value.decode()} if value else {}

    def _choices(
        self, subnet: Subnet, early: tags.Tests, late: tags.Tests
    ) -> dict[int, list[tuple[str, values.Option]]]:
        """Return the lines for each option with their tests, the strongest first.

        ``early`` has the tags that a client has before it gets an address. ``late``
        adds the tag that the subnet's range then sets.
        """
        ranked = []
        for option in reversed([*self._defaults(subnet), *self._options]):
            fits = tags.require(option.tags, late)
            # A line that needs the range's tag yields to one that fits without it.
            before = tags.require(option.tags, early)
            if not option.tags:
                ranked.append((2, fits, option))
                continue
            ranked.append((0, ex.all_of([before, fits]), option))
            if before != fits:
                ranked.append((1, fits, option))
        choices = collections.defaultdict(list)
        for _, test, option in sorted(ranked, key=lambda each: each[0]):
            if test != ex.FALSE:
                choices[option.code].append((test, option))
        return choices

    def _defaults(self, subnet: Subnet) -> Iterator[values.Option]:
        """What dnsmasq sends with no line that says so."""
        first = subnet.ranges[0]
        texts = (
            {option_table.DNS_SERVER[self._version]: str(subnet.link.address)}
            if self._serves_dns
            else {}
        )
        if self._version == 4:
            texts[option_table.BROADCAST] = str(first.broadcast)
            texts[option_table.ROUTER] = (
                '' if subnet.relayed else str(subnet.link.address)
            )
            chosen = None
            domains = sorted(self._domains, key=lambda d: d[0] is not None)
            for network, name, line in domains:
                if network is None or all(
                    subnet.network[i] in network for i in (0, -1)
                ):
                    texts[option_table.DOMAIN_NAME], chosen = name, line
                elif network.version == 4 and network.overlaps(subnet.network):
                    reason = f'its clients in {network} do not get the domain {name}'
                    self._report.add(first.line, Kind.DIFFERS, reason)
            if chosen:
                self._used.add(chosen)
        for code, text in texts.items():
            yield values.Option(self._version, code, (text,), first.line, ())

    def _option_rules(
        self,
        subnet: Subnet,
        code: int,
        choices: list[tuple[str, values.Option]],
        no_boot: str,
    ) -> Iterator[Rule]:
        # A class cannot take an option away, so later ones leave its clients out.
        unsuppressed: list[str] = []
        forced_by = None
        for fits, option in choices:
            line, value = option.line, option.encode(subnet.link.address)
            test = ex.all_of([fits, *unsuppressed])
            self._used.add(line)
            forced = line.name == 'dhcp-option-force'
            if line.name == 'dhcp-range':
                self._remark_on_default(line, code, subnet)
            elif forced and forced_by is False:
                reason = (
                    'Kea also forces the option where a stronger line gives its value'
                )
                self._report.add(line, Kind.DIFFERS, reason)
            if not value:
                unsuppressed.append(ex.negate(fits))
            elif (self._version, code) == (4, option_table.NEXT_SERVER):
                if (test := ex.all_of([test, no_boot])) != ex.FALSE:
                    yield Rule(
                        line,
                        test,
                        {'next-server': str(ipaddress.ip_address(value[:4]))},
                    )
            else:
                forced_by = forced and forced_by is not False
                data = self._data(code, value)
                # dnsmasq sends the broadcast address unasked.
                always = forced or (line.name, code) == (
                    'dhcp-range',
                    option_table.BROADCAST,
                )
                settings = {'option-data': [options.always(data) if always else data]}
                if (
                    self._version == 4
                    and code in option_table.BOOTP_FIELDS
                    and not forced
                    and no_boot != ex.FALSE
                ):
                    settings |= self._field(line, code, value)
                yield Rule(line, test, settings)
            if fits == ex.TRUE:
                return

    def _remark_on_default(self, line: Line, code: int, subnet: Subnet) -> None:
        if code == option_table.DNS_SERVER[self._version]:
            reason = f'clients are sent to {subnet.link.address} for DNS, which Kea'
            self._report.add(line, Kind.DIFFERS, f'{reason} does not serve')
        elif code == option_table.ROUTER and subnet.relayed:
            reason = 'dnsmasq names the relay as the router, and Kea none: add a'
            self._report.add(line, Kind.DIFFERS, f'{reason} dhcp-option for the router')

    def _data(self, code: int, value: bytes) -> Json:
        row = option_table.row(self._version, code)
        kind = row.type if Quirk.CSV in row.quirks else Type.HEX
        if kind is Type.ADDRESSES:
            size = 4 if self._version == 4 else 16
            parts = (value[i : i + size] for i in range(0, len(value), size))
            return {
                'code': code,
                'data': ', '.join(str(ipaddress.ip_address(p)) for p in parts),
            }
        # Kea reads text as CSV, and trims it.
        if kind is Type.TEXT and re.fullmatch(rb'[^\\,\x00- \x7f-\xff]+', value):
            return {'code': code, 'data': value.decode()}
        return {'code': code, 'csv-format': False, 'data': value.hex()}
