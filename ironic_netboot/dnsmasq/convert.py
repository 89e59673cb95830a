"""From dnsmasq's lines to the configuration of one Kea daemon."""

from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import json
import os
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import answers
from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import files
from ironic_netboot.dnsmasq import hosts
from ironic_netboot.dnsmasq import lease_file
from ironic_netboot.dnsmasq import leftovers
from ironic_netboot.dnsmasq import links
from ironic_netboot.dnsmasq import ranges
from ironic_netboot.dnsmasq import segments
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import Remark
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import classes
from ironic_netboot.kea import config
from ironic_netboot.kea import duid
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import option_data
from ironic_netboot.kea import options
from ironic_netboot.kea.options import Json

# dnsmasq sets these by itself, and Kea has nothing like them.
_NEVER_SET = {'bootp', 'known-othernet', 'cpewan-id'}
_READ_FIRST = {'dhcp-range', 'dhcp-ignore-clid', segments.DIRECTIVE, *links.DIRECTIVES}
# Kea tests such classes last, when it knows the subnet and the reservation.
_LATE = {'only-if-required': True}


def convert(
    path: pathlib.Path,
    version: int | None = None,
    server_links: Sequence[links.Link] = (),
    state_dir: pathlib.PurePath | None = None,
    hooks_dir: pathlib.Path | None = None,
) -> tuple[Json, list[Remark]]:
    """Without ``version``, take IPv4 unless the file has only IPv6 ranges."""
    return convert_lines(
        files.read(path), path, version, server_links, state_dir, hooks_dir
    )


def convert_lines(
    lines: Sequence[Line],
    path: pathlib.Path,
    version: int | None = None,
    server_links: Sequence[links.Link] = (),
    state_dir: pathlib.PurePath | None = None,
    hooks_dir: pathlib.Path | None = None,
) -> tuple[Json, list[Remark]]:
    """The same, for lines that were read from ``path``."""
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

    wires = segments.gather(lines, subnets, served, report)
    site = _Site(lines, wires, served, version, report)
    for line in lines:
        with report.reading(line):
            site.read(line)
    interfaces = segments.listening(wires, served, report)
    daemon = config.frame(version, interfaces, state_dir, hooks_dir) | site.build()
    if version == 4 and not site.ignores_ids:
        infiniband.add_to(daemon)
    if version == 6 and (own := _server_duid(lines, path, is_here=not server_links)):
        daemon['server-id'] |= duid.server_id(own)
    # Kea 2.2 refuses an empty list of classes.
    kept = {key: value for key, value in daemon.items() if value != []}
    return {f'Dhcp{version}': kept}, report.remarks()


def _server_duid(
    lines: Sequence[Line], main: pathlib.Path, is_here: bool
) -> bytes | None:
    """dnsmasq keeps its own in the lease file. The usual one may be another's."""
    named = [e.fields[0] for e in lines if e.name == 'dhcp-leasefile' and e.fields]
    path = main.parent / (named[-1] if named else lease_file.DEFAULT_PATH)
    if (named or is_here) and os.path.isfile(path):
        # The import of the leases will say what is wrong with it.
        with contextlib.suppress(exception.InvalidConfiguration):
            return lease_file.read(path).server_duid
    return None


class _Site:
    """Hands each line to the part that understands it, then joins their results."""

    def __init__(
        self,
        lines: Sequence[Line],
        wires: Sequence[segments.Segment],
        served: Sequence[links.Link],
        version: int,
        report: Report,
    ) -> None:
        self._wires = wires
        self._links = served
        self._version = version
        self._report = report
        self._tags = tags.Tags(version, report)
        networks = [each.network for wire in wires for each in wire.subnets]
        ports = [line.fields for line in lines if line.name == 'port']
        self.ignores_ids = version == 4 and any(
            line.name == 'dhcp-ignore-clid' for line in lines
        )
        self._hosts = hosts.Hosts(
            *(networks, version, report),
            servers=[link.address for link in served],
            reads_hosts_files=ports[-1:] != [('0',)],
            ignores_ids=self.ignores_ids,
        )
        self._answers = answers.Answers(version, report)
        self._ignores: dict[Line, list[str]] = {}
        self._settings: Json = {}
        # By their contents, so that subnets share the classes that are alike.
        self._classes: dict[str, Json] = {}
        self._guards: dict[str, str] = {}
        # Parts of the tests that Kea needs before it picks an address.
        self._names = ex.Names('test')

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
        elif line.name not in _READ_FIRST:
            serious = leftovers.is_serious(line.name)
            self._report.add(line, *leftovers.verdict(line.name), serious)
            return
        if line.name != 'dhcp-host':
            for tag in _NEVER_SET & {values.tag(f).lstrip('!') for f in line.fields}:
                reason = f'no client of Kea has the tag {tag}'
                self._report.add(line, Kind.DIFFERS, reason, tag == 'known-othernet')

    def build(self) -> Json:
        version = self._version
        names = dict.fromkeys(link.interface for link in self._links)
        for name in names:
            self._tags.set(
                name, f"pkt.iface == '{name}'" if len(names) > 1 else ex.TRUE
            )
        ignored = self._hosts.set_tags(self._tags, self._names)
        tests = self._tags.tests(None, self._names)
        dropped = ex.any_of([ignored, *self._ignore_tests(tests)])
        whole = ' '.join([dropped, *self._names.needed_by([dropped]).values()])
        for wire in (each for each in self._wires if len(each.subnets) > 1):
            for subnet in wire.subnets:
                self._hosts.remark_on_late_classes(subnet.network, whole)
        self._hosts.remark_on_hidden_ids()
        served = self._served(tests)
        self._answers.remark_on_unused()
        rules = list(self._classes.values())
        parts = self._answers.names.needed_by(each['test'] for each in rules)
        late = [*parts.values(), *(each['test'] for each in rules)]
        guards = {name: test for test, name in self._guards.items()}
        firmware = {answers.FIRMWARE: classes.IS_FIRMWARE} if version == 4 else {}
        if version == 4:
            self._settings['echo-client-id'] = False
            self._settings['option-def'] = option_data.kea_definitions(4)
        return self._settings | {
            'calculate-tee-times': True,
            't1-percent': 0.5,
            't2-percent': 0.875,
            **self._hosts.settings(),
            'client-classes': [
                *self._tags.classes(),
                *self._hosts.classes(),
                *ex.early_classes(
                    self._names, firmware | {'DROP': dropped} | guards, late
                ),
                *({'name': n, 'test': t, **_LATE} for n, t in parts.items()),
                *rules,
            ],
            **served,
        }

    def _served(self, tests: tags.Tests) -> Json:
        """Return the subnets, and the shared networks."""
        key = f'subnet{self._version}'
        found: Json = {key: [], 'shared-networks': []}
        for wire in self._wires:
            entries = [self._subnet(wire, each, tests) for each in wire.subnets]
            relays = [str(each) for each in wire.relays]
            place: Json = {'relay': {'ip-addresses': relays}} if relays else {}
            if wire.interface:
                place['interface'] = wire.interface
            if len(entries) == 1:
                found[key].append(entries[0] | place)
            else:
                # Among subnets with the same guard, Kea begins with the one from which
                # it leased last. dnsmasq always begins with the first.
                entries[0]['client-class'] = 'ALL'
                name = str(wire.subnets[0].network)
                found['shared-networks'].append({'name': name, **place, key: entries})
        return found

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

    def _subnet(
        self, wire: segments.Segment, subnet: ranges.Subnet, tests: tags.Tests
    ) -> Json:
        common, rules = self._answers.rules(subnet, self._tags)
        required = [
            *self._answers.names.needed_by(each.test for each in rules),
            *(
                self._class(r.line, {'test': r.test, **_LATE} | r.settings)
                for r in rules
            ),
        ]
        entry: Json = {
            'id': wire.subnet_id(subnet),
            'subnet': str(subnet.network),
            'pools': self._pools(wire, subnet, tests),
            **options.lifetimes(subnet.ranges[0].lease, self._version),
            **common,
            'require-client-classes': list(dict.fromkeys(required)),
            'reservations': self._hosts.reservations(subnet.network),
        }
        if self._version == 4:
            return entry | {'next-server': str(subnet.link.address)}
        return entry | {'rapid-commit': True}

    def _pools(
        self, wire: segments.Segment, subnet: ranges.Subnet, tests: tags.Tests
    ) -> list[Json]:
        taken = [link.address for link in self._links] + self._answers.routers(subnet)
        if self._version == 4 and subnet.network.num_addresses > 2:
            taken += [subnet.network[0], subnet.network[-1]]
        dynamic = (
            e for each in wire.subnets for e in each.ranges if e.pool and e.needs
        )
        tagged = self._names.short(
            ex.any_of(tags.require(e.needs, tests) for e in dynamic)
        )
        all_tagged = all(each.needs for each in subnet.ranges)
        has_fixed = all_tagged and self._hosts.reservations(subnet.network)
        pools = []
        for each in subnet.ranges:
            test = tags.require(each.needs, tests) if each.needs else ex.negate(tagged)
            if has_fixed and set(each.needs) != {'known'}:
                reason = 'fixed hosts get their addresses whatever their tags'
                self._report.add(each.line, Kind.DIFFERS, reason, serious=True)
            if not each.pool or test == ex.FALSE:
                continue
            if not each.needs and tagged != ex.FALSE:
                reason = 'it takes no clients from a range with tags that is full'
                self._report.add(each.line, Kind.DIFFERS, reason)
            guard = {}
            if test != ex.TRUE:
                name = f'pool-{len(self._guards) + 1}'
                guard['client-class'] = self._guards.setdefault(test, name)
            pools += [
                {'pool': part} | guard for part in ranges.without(each.pool, taken)
            ]
        return pools
