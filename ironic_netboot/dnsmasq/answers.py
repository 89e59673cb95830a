"""The options and boot file of each client of a subnet, by dnsmasq's rules.

Of the lines that fit a client, dnsmasq prefers those with tags, and among these
the last. Kea prefers the first class, so the classes come in that order.
"""

import collections
from collections.abc import Iterator
import dataclasses
import ipaddress
import re

from ironic_netboot.dnsmasq import boots
from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import nested
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.ranges import Subnet
from ironic_netboot.dnsmasq.report import Harmless
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import option_data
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
    'pxe-service',
    'domain',
    'port',
    'dhcp-no-override',
}
#: The class of ``classes.IS_FIRMWARE``, which some rules name.
FIRMWARE = 'firmware'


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
        self._boots: list[boots.Boot] = []
        self._ordered_boots: list[tuple[boots.Boot, bool]] = []
        self._nested = nested.Parts()
        self._domains: list[tuple[addresses.Network | None, str, Line]] = []
        self._routers: list[addresses.Address] = []
        self._serves_dns = True
        self._has_services = False
        self._fields_only = False
        self._used: set[Line] = set()
        #: Parts of the rules' tests. Kea must try those that a subnet needs first.
        self.names = ex.Names('part')

    def read(self, line: Line) -> None:
        if line.name == 'port':
            if len(line.fields) != 1 or not line.fields[0].isdecimal():
                raise ValueError('it takes one number')
            self._serves_dns = int(line.fields[0]) == 53
            if int(line.fields[0]):
                raise Harmless('Kea serves no DNS: keep dnsmasq for that')
        elif line.name.startswith('dhcp-option'):
            try:
                self._read_option(line)
            except NoEquivalent as error:
                # No boot option is among those that Kea cannot send.
                raise Harmless(str(error)) from None
        elif self._version == 6:
            self._report.add(line, Kind.UNNEEDED, 'it sets no DHCPv6 option')
        elif line.name in ('dhcp-boot', 'pxe-service'):
            self._boots.append(boots.parse(line))
            self._ordered_boots = []
            self._has_services = self._has_services or line.name == 'pxe-service'
        elif line.name == 'domain':
            self._read_domain(line)
        else:
            self._fields_only = True

    def _read_option(self, line: Line) -> None:
        if part := nested.parse(line):
            if self._version == 6:
                raise OtherVersion
            self._check_taken(part.outer)
            self._nested.add(part)
            return
        option = values.parse_option(line, self._version)
        value = option.encode(
            ipaddress.ip_address(bytes(4 if self._version == 4 else 16))
        )
        if self._version == 4 and len(value) > 255:
            raise ValueError('a DHCPv4 option holds 255 octets')
        if (self._version, option.code) == (4, option_table.NETMASK):
            self._options.append(option)
            return
        row = self._check_taken(option.code)
        try:
            option_data.check_shape(self._version, option.code, value)
        except ValueError as error:
            raise NoEquivalent(str(error)) from None
        if not value and Quirk.PRESET not in row.quirks:
            reason = 'Kea leaves the option out where dnsmasq sends an empty one'
            self._report.add(option.line, Kind.DIFFERS, reason)
        if (self._version, option.code) == (4, option_table.ROUTER):
            self._routers += map(addresses.parse_address, filter(None, option.fields))
        self._options.append(option)

    def _check_taken(self, code: int) -> option_table.Row:
        row = option_table.row(self._version, code)
        if Taker.CONVERTER not in row.takers:
            raise NoEquivalent(f'Kea does not take option {code} as plain data')
        return row

    def _read_domain(self, line: Line) -> None:
        name, *scope = line.fields or ('',)
        if not name:
            raise ValueError('it names no domain')
        if name == '#' or (scope and '/' not in scope[0]):
            raise Harmless('only a domain for all clients, or for a subnet, converts')
        network = ipaddress.ip_network(scope[0], strict=False) if scope else None
        self._domains.append((network, name, line))
        if scope[1:]:
            self._report.add(line, Kind.DIFFERS, 'Kea serves no DNS')

    def routers(self, subnet: Subnet) -> list[addresses.Address]:
        return self._routers if subnet.relayed else []

    def rules(self, subnet: Subnet, known_tags: tags.Tags) -> tuple[Json, list[Rule]]:
        """Return what holds for the whole subnet, and the rules for its classes."""
        early = known_tags.tests(None, self.names)
        late = known_tags.tests(subnet.ranges[0].sets, self.names)
        menus, files = (ex.FirstFit(self.names.short) for _ in range(2))
        rules = list(self._boot_rules(late, menus, files))
        booted = {o['code'] for r in rules for o in r.settings.get('option-data', ())}
        common = []
        choices = self._choices(subnet, early, late)
        for code, lines in choices.items():
            found = list(self._option_rules(subnet, code, lines, menus, files))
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
        for outer, parts in self._nested.by_outer.items():
            if outer not in choices:
                rules += self._nested_rules(parts, known_tags, late)
                continue
            for part in parts:
                reason = f'another line sets all of option {outer}'
                self._report.add(part.line, Kind.LOST, reason)
                self._used.add(part.line)
        return {'option-data': common}, rules

    def remark_on_unused(self) -> None:
        """Call this after ``rules`` has seen every subnet."""
        lines = [each.line for each in self._options] + [b.line for b in self._boots]
        lines += (e.line for parts in self._nested.by_outer.values() for e in parts)
        for line in set(lines) - self._used:
            reason = 'no client gets it: its tags are never set, or another line wins'
            self._report.add(line, Kind.UNNEEDED, reason)
        for line in {line for _, _, line in self._domains} - self._used:
            reason = 'it covers no whole subnet, or another line wins'
            self._report.add(line, Kind.UNNEEDED, reason)

    def _boot_rules(
        self, tests: tags.Tests, menus: ex.FirstFit, files: ex.FirstFit
    ) -> Iterator[Rule]:
        """``files`` learns whom any line fits, and ``menus`` whom a menu does."""
        if not self._ordered_boots:
            self._ordered_boots = boots.in_order(self._boots, self._report)
        for each, is_in_menu in self._ordered_boots:
            fits = ex.all_of([each.clients, tags.require(each.tags, tests)])
            if (test := files.next(fits)) == ex.FALSE:
                continue
            self._used.add(each.line)
            if is_in_menu:
                menus.next(fits)
            as_options = each.architecture is None and not self._fields_only
            settings: Json = {'next-server': str(each.server)} if each.server else {}
            yield from self._text_rules(
                each.line, test, settings, each.texts, {} if as_options else None
            )

    def _text_rules(
        self,
        line: Line,
        test: str,
        settings: Json,
        texts: dict[int, bytes],
        sending: Json | None,
    ) -> Iterator[Rule]:
        """Put texts in their BOOTP fields, and in their options for all but firmware.

        ``sending`` is added to each option. With None there are only the fields.
        """
        spare = []
        for code, value in texts.items():
            settings = settings | (field := self._field(line, code, value))
            if value and sending is not None:
                data = self._data(code, value) | sending
                if field:
                    spare.append(data)
                else:
                    settings['option-data'] = [*settings.get('option-data', ()), data]
        if settings:
            yield Rule(line, test, settings)
        if spare:
            others = ex.all_of([test, ex.negate(ex.member(FIRMWARE))])
            yield Rule(line, others, {'option-data': spare})

    def _nested_rules(
        self, parts: list[nested.Part], known_tags: tags.Tags, tests: tags.Tests
    ) -> Iterator[Rule]:
        for test, sent, value in nested.mixes(parts, known_tags, tests, self.names):
            self._used.update(each.line for each in sent)
            data = [self._data(sent[0].outer, value)]
            forced = [each.line.name == 'dhcp-option-force' for each in sent]
            if any(forced):
                data = [options.always(data[0])]
            for each, is_forced in zip(sent, forced, strict=True):
                if any(forced) and not is_forced and each.vendor is None:
                    reason = 'Kea forces it too, with the forced lines for its option'
                    self._report.add(each.line, Kind.DIFFERS, reason)
                if each.vendor is not None:
                    reason = "Kea answers with this vendor class, not the client's own"
                    self._report.add(each.line, Kind.DIFFERS, reason)
            if vendor := max((each.vendor or '' for each in sent), key=len):
                code = option_table.VENDOR_CLASS[4]
                data.append(options.always(self._data(code, values.raw(vendor))))
            yield Rule(sent[0].line, test, {'option-data': data})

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
            if (fits := tags.require(option.tags, late)) == ex.FALSE:
                continue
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
                '' if subnet.relayed or subnet.shared else str(subnet.link.address)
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
        menus: ex.FirstFit,
        files: ex.FirstFit,
    ) -> Iterator[Rule]:
        key = self._version, code
        has_field = self._version == 4 and code in option_table.BOOTP_FIELDS
        is_address = key == (4, option_table.NEXT_SERVER)
        # A class cannot take an option away, so later ones leave its clients out.
        passed = files.taken if is_address else menus.taken if has_field else ex.FALSE
        if key == (4, option_table.VENDOR_CLASS[4]) and self._has_services:
            # dnsmasq then needs this option for the PXE clients' menus.
            passed = ex.all_of([boots.IS_PXE, 'option[93].exists'])
        others = ex.FirstFit(self.names.short, passed)
        forced_by = None
        for fits, option in choices:
            line, value = option.line, option.encode(subnet.link.address)
            self._used.add(line)
            forced = line.name == 'dhcp-option-force'
            if line.name == 'dhcp-range':
                self._remark_on_default(line, code, subnet)
            elif forced and forced_by is False:
                reason = (
                    'Kea also forces the option where a stronger line gives its value'
                )
                self._report.add(line, Kind.DIFFERS, reason)
            if key == (4, option_table.VENDOR_OPTIONS) and self._has_services:
                reason = 'dnsmasq sends PXE clients its menu in this option too'
                self._report.add(line, Kind.DIFFERS, reason, serious=True)
            test = others.next(fits) if has_field or not value else others.rest(fits)
            if key == (4, option_table.NETMASK):
                if value != subnet.network.netmask.packed:
                    reason = f'Kea sends the netmask of {subnet.network} as option 1'
                    self._report.add(line, Kind.LOST, reason)
            elif value and test != ex.FALSE:
                forced_by = forced and forced_by is not False
                # dnsmasq sends the broadcast address unasked.
                is_default = line.name == 'dhcp-range'
                always = forced or (is_default and code == option_table.BROADCAST)
                sending = options.always({}) if always else {}
                if is_address:
                    server = ipaddress.ip_address(value[:4])
                    yield Rule(line, test, {'next-server': str(server)})
                elif has_field:
                    yield from self._text_rules(line, test, {}, {code: value}, sending)
                else:
                    data = self._data(code, value) | sending
                    yield Rule(line, test, {'option-data': [data]})
            if fits == ex.TRUE:
                return

    def _remark_on_default(self, line: Line, code: int, subnet: Subnet) -> None:
        if code == option_table.DNS_SERVER[self._version]:
            reason = f'clients are sent to {subnet.link.address} for DNS, which Kea'
            self._report.add(line, Kind.DIFFERS, f'{reason} does not serve')
        elif code == option_table.ROUTER and subnet.relayed and not subnet.shared:
            reason = 'dnsmasq names the relay as the router, and Kea none: add a'
            self._report.add(
                line, Kind.DIFFERS, f'{reason} dhcp-option for the router', serious=True
            )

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
