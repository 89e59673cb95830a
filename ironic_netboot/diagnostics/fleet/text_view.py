"""A survey as lines for a terminal."""

from collections.abc import Iterator
from collections.abc import Sequence
from typing import NamedTuple

import prettytable

from ironic_netboot.common import redact
from ironic_netboot.conductor.verdicts import Verdict
from ironic_netboot.diagnostics.fleet import kea_sight
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import survey


class Line(NamedTuple):
    text: str
    is_heading: bool = False
    is_trouble: bool = False


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f'{hours}h{minutes:02}m'
    return f'{minutes}m{seconds:02}s' if minutes else f'{seconds}s'


def _table(headings: str, rows: Sequence[tuple[bool, list[object]]]) -> Iterator[Line]:
    """Each row says whether it is trouble. Its last cell, a remark, is not padded."""
    *names, last = headings.split(',')
    table = prettytable.PrettyTable(
        names, border=False, align='l', padding_width=0, right_padding_width=2
    )
    texts = [[redact.printable(str(cell)) for cell in cells] for _, cells in rows]
    table.add_rows([cells[:-1] for cells in texts])
    if rows:
        heading, *lines = table.get_string().split('\n')
        yield Line(heading + last, is_heading=True)
        for line, cells, (is_trouble, _) in zip(lines, texts, rows, strict=True):
            yield Line((line + cells[-1]).rstrip(), is_trouble=is_trouble)
        yield Line('')


def _conductor(each: survey.Conductor) -> tuple[bool, list[object]]:
    finding = each.finding
    cells = [each.hostname, finding.verdict, each.nodes, finding.reason]
    return finding.verdict is Verdict.GONE, cells


def _kea(each: kea_sight.Server) -> tuple[bool, list[object]]:
    # An IPv6 pool's size has twenty digits, and says nothing.
    usage = ', '.join(
        f'{pool.subnet}: {pool.assigned}'
        + (f' of {pool.size}' if '.' in pool.subnet else '')
        for pool in each.pools[:2]
    )
    usage += ', ...' if each.pools[2:] else ''
    cells: list[object] = [each.name, each.state, usage or '-', each.problem or '']
    return each.state is not kea_sight.State.UP, cells


def _neutron(sight: neutron_sight.Sight) -> Iterator[tuple[bool, list[object]]]:
    yield bool(sight.error), ['API', sight.state, sight.error or '']
    for network in sight.networks.values():
        sign = neutron_signs.dhcp_of(network)
        cells: list[object] = [f'DHCP on {network.label}', sign.state, sign.detail]
        yield sign.state is not kea_sight.State.UP, cells


def _node(row: survey.Row, now: float) -> tuple[bool, list[object]]:
    found = row.standing
    return found.cause is not None, [
        *(row.node.label, row.node.provision_state, found.phase),
        *(duration(now - found.since), row.holder or '-'),
        f'{found.cause.word}: {found.detail}' if found.cause else '',
    ]


def lines(found: survey.Survey, rows: Sequence[survey.Row]) -> Iterator[Line]:
    yield from _table(
        'CONDUCTOR,VERDICT,NODES,REMARK', [_conductor(c) for c in found.conductors]
    )
    yield from _table('KEA,STATE,LEASES,REMARK', [_kea(each) for each in found.kea])
    if found.neutron:
        yield from _table('NEUTRON,STATE,REMARK', list(_neutron(found.neutron)))
    # A screen shows only the top, so those that need a look come first.
    ordered = sorted(rows, key=lambda row: (not row.standing.cause, row.standing.since))
    yield from _table(
        'NODE,STATE,PHASE,FOR,HOLDER,STUCK', [_node(each, found.at) for each in ordered]
    )
    for gap in found.gaps:
        yield Line(f'Not seen: {gap}.')
    summary = f'{len(found.rows)} in an operation, {len(found.stuck)} stuck.'
    if found.stuck:
        summary += ' "ironic-netboot explain NODE" has the time line and the fix.'
    yield Line(summary, is_trouble=bool(found.stuck))
