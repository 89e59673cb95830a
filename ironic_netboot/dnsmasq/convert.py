"""From dnsmasq's lines to the configuration of one Kea daemon."""

from collections.abc import Iterator
from collections.abc import Sequence
import json
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import answers
from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import files
from ironic_netboot.dnsmasq import hosts
from ironic_netboot.dnsmasq import leftovers
from ironic_netboot.dnsmasq import links
from ironic_netboot.dnsmasq import ranges
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import Remark
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import config
from ironic_netboot.kea.options import Json

# dnsmasq sets these by itself, and Kea has nothing like them.
_NEVER_SET = {'bootp', 'known-othernet', 'cpewan-id'}


def convert(
    path: pathlib.Path,
    version: int | None = None,
    server_links: Sequence[links.Link] = (),
    state_dir: pathlib.PurePath | None = None,
    hooks_dir: pathlib.Path | None = None,
) -> tuple[Json, list[Remark]]:
    """Without ``version``, take IPv4 unless the file has only IPv6 ranges."""
    lines = files.read(path)
    range_lines = [line for line in lines if line.name == 'dhcp-range']
    versions = set(map(ranges.version_of, range_lines))
    if not versions or (version and version not in versions):
        family = f'IPv{version} ' if version else ''
        raise exception.InvalidConfiguration(f'{path} has no {family}dhcp-range')
    version = version or min(versions)
    report = Report(version)
    served = links.choose(lines, server_links, version, report)
    subnets = ranges.gather(range_lines, served, version, report)
    if not subnets:
        first = next(
            r for r in report.remarks() if r.line in range_lines and r.kind is Kind.LOST
        )
        raise exception.InvalidConfiguration(f'no range is left to serve: {first}')

    site = _Site(subnets, served, version, report)
    for line in lines:
        with report.reading(line):
            site.read(line)
    daemon = (
        config.frame(version, site.interfaces(), state_dir, hooks_dir) | site.build()
    )
    return {f'Dhcp{version}': daemon}, report.remarks()


class _Site:
    """Hands each line to the part that understands it, then joins their results."""

    def __init__(
        self,
        subnets: Sequence[ranges.Subnet],
        served: Sequence[links.Link],
        version: int,
        report: Report,
    ) -> None:
        self._subnets = subnets
        self._links = served
        self._version = version
        self._report = report
        self._tags = tags.Tags(version, report)
        self._hosts = hosts.Hosts([each.network for each in subnets], version, report)
        self._answers = answers.Answers(version, report)
        self._ignores: dict[Line, list[str]] = {}
        self._settings: Json = {}
        # By their contents, so that subnets share the classes that are alike.
        self._classes: dict[str, Json] = {}

    def read(self, line: Line) -> None:
        if line.name in tags.DIRECTIVES:
            self._tags.read(line)
        elif line.name in answers.DIRECTIVES:
            self._answers.read(line)
        elif line.name == 'dhcp-host':
            self._hosts.read(line)
        elif line.name == 'dhcp-ignore':
            if not line.fields:
                raise ValueError('it names no tag')
            self._ignores[line] = [values.tag(each) for each in line.fields]
        elif (line.name, self._version) == ('dhcp-authoritative', 4):
            self._settings['authoritative'] = True
        elif line.name not in ('dhcp-range', *links.DIRECTIVES):
            self._report.add(line, *leftovers.verdict(line.name))
            return
        for tag in _NEVER_SET & {values.tag(f).lstrip('!') for f in line.fields}:
            self._report.add(line, Kind.DIFFERS, f'no client of Kea has the tag {tag}')

    def interfaces(self) -> list[str]:
        relayed = any(each.relayed for each in self._subnets)
        # With no range of its own, an interface can only be there for relays.
        used = self._links if relayed else [each.link for each in self._subnets]
        if relayed and self._version == 6:
            # kea-dhcp6 hears a relay only at an address that is named.
            return list(
                {
                    e.interface: f'{e.interface}/{e.address}' for e in reversed(used)
                }.values()
            )
        return list(dict.fromkeys(each.interface for each in used))

    def build(self) -> Json:
        version = self._version
        names = dict.fromkeys(link.interface for link in self._links)
        for name in names:
            self._tags.set(
                name, f"pkt.iface == '{name}'" if len(names) > 1 else ex.TRUE
            )
        ignored = self._hosts.set_tags(self._tags)
        tests = self._tags.tests()
        dropped = ex.any_of([ignored, *self._ignore_tests(tests)])
        subnets = [self._subnet(each, tests) for each in self._subnets]
        self._answers.remark_on_unused()
        if version == 4:
            self._settings['echo-client-id'] = False
        if self._hosts.share_addresses():
            self._settings['ip-reservations-unique'] = False
        return self._settings | {
            'calculate-tee-times': True,
            't1-percent': 0.5,
            't2-percent': 0.875,
            'host-reservation-identifiers': [hosts.CLIENT_ID[version], 'hw-address'],
            'reservations-global': True,
            'reservations-in-subnet': True,
            'reservations': self._hosts.reservations(None),
            'client-classes': [
                *self._tags.classes(),
                *self._hosts.classes(),
                *([] if dropped == ex.FALSE else [{'name': 'DROP', 'test': dropped}]),
                *self._classes.values(),
            ],
            f'subnet{version}': subnets,
        }

    def _ignore_tests(self, tests: tags.Tests) -> Iterator[str]:
        for line, needs in self._ignores.items():
            test = tags.require(needs, tests)
            if test == ex.FALSE:
                reason = 'Kea ignores nobody by it: no converted line sets its tags'
                self._report.add(line, Kind.DIFFERS, reason)
            yield test

    def _class(self, line: Line, body: Json) -> str:
        name = f'{line.name}-{len(self._classes) + 1}'
        return self._classes.setdefault(json.dumps(body), {'name': name} | body)['name']

    def _subnet(self, subnet: ranges.Subnet, tests: tags.Tests) -> Json:
        common, rules = self._answers.rules(subnet, self._tags)
        # Kea tests such classes last, when it knows the subnet and the reservation.
        required = [
            self._class(r.line, {'test': r.test, 'only-if-required': True} | r.settings)
            for r in rules
        ]
        entry: Json = {
            'id': config.subnet_id(subnet.network),
            'subnet': str(subnet.network),
            'pools': self._pools(subnet, tests),
            **hosts.lifetimes(subnet.ranges[0].lease, self._version),
            **common,
            'require-client-classes': list(dict.fromkeys(required)),
            'reservations': self._hosts.reservations(subnet.network),
        }
        if not subnet.relayed:
            entry['interface'] = subnet.link.interface
        if self._version == 4:
            return entry | {'next-server': str(subnet.link.address)}
        return entry | {'rapid-commit': True}

    def _pools(self, subnet: ranges.Subnet, tests: tags.Tests) -> list[Json]:
        taken = [link.address for link in self._links] + self._answers.routers(subnet)
        if self._version == 4 and subnet.network.num_addresses > 2:
            taken += [subnet.network[0], subnet.network[-1]]
        dynamic = [each for each in subnet.ranges if each.pool]
        tagged = ex.any_of(tags.require(e.needs, tests) for e in dynamic if e.needs)
        pools = []
        for each in subnet.ranges:
            test = tags.require(each.needs, tests) if each.needs else ex.negate(tagged)
            if each.needs and self._hosts.reservations(subnet.network):
                reason = 'fixed hosts get their addresses whatever their tags'
                self._report.add(each.line, Kind.DIFFERS, reason)
            if not each.pool:
                continue
            if not each.needs and tagged != ex.FALSE:
                reason = 'it takes no clients from a range with tags that is full'
                self._report.add(each.line, Kind.DIFFERS, reason)
            guard = (
                {}
                if test == ex.TRUE
                else {'client-class': self._class(each.line, {'test': test})}
            )
            pools += [
                {'pool': part} | guard for part in ranges.without(each.pool, taken)
            ]
        return pools
