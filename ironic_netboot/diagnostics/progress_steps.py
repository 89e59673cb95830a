"""What a machine did: its time line, and the first stage that it has not reached."""

from __future__ import annotations

from collections.abc import Iterator
import time

from ironic import objects
from ironic.common import states
from ironic.common.context import RequestContext

from ironic_netboot import trail
from ironic_netboot.compat import fleet_rows
from ironic_netboot.conductor import image_record
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.fleet import causes
from ironic_netboot.diagnostics.fleet import standing
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.fleet.standing import Phase
from ironic_netboot.diagnostics.machine import Machine
from ironic_netboot.diagnostics.report import Finding

__all__: list[str] = []

_MAX_EVENTS = 50
_TYPES = {*trail.Kind, states.TAKEOVER}
#: The stage that a machine in each phase has to reach next.
_NEXT = {
    Phase.POWERED_OFF: 'dhcp',
    Phase.NO_DHCP: 'dhcp',
    Phase.POWERED_ON: 'loader',
    Phase.LEASED: 'loader',
    Phase.REFUSED: 'loader',
    Phase.HAS_SCRIPT: 'agent',
    Phase.WRITING: 'image',
}
_NOT_YET = {
    'dhcp': 'it has asked for no address yet',
    'loader': 'it has not got its script yet',
    'agent': 'its agent has not called yet',
    'image': 'its agent is writing the image',
}


def time_line(context: RequestContext, node: objects.Node) -> list[trail.Event]:
    """Return the events of the latest boot that left any, with the power change."""
    rows = objects.NodeHistory.list_by_node_id(
        context, node.id, limit=_MAX_EVENTS, sort_key='id', sort_dir='desc'
    )
    # Not Ironic's own errors, which may quote anything.
    ours = [
        each for each in rows if each.event_type in _TYPES and each.severity != 'ERROR'
    ]
    events = list(map(trail.Event.of, reversed(ours)))
    if node.provision_state in fleet_rows.BUSY_STATES:
        events = trail.of_this_boot(node, events)
    if began := int(trail.boot_began(node)):
        text = "Ironic switched the machine's power"
        events.insert(0, trail.Event('power', text, began, began))
    return sorted(events, key=lambda each: each.first)


def is_past_booting(node: objects.Node) -> str | None:
    return standing.why_no_boot(fleet_rows.from_object(node))


def walk(
    context: RequestContext,
    machine: Machine,
    line: list[trail.Event],
    signs: dict[str, Sign],
) -> Iterator[tuple[str, Finding]]:
    """Stop at the first stage that has not happened."""
    node = fleet_rows.from_object(machine.node)
    if node.provision_state not in fleet_rows.BUSY_STATES:
        return
    lockers = [
        fleet_rows.Conductor(each.hostname, '', [], each.updated_at)
        for each in (objects.Conductor.list(context) if node.reservation else ())
        if fleet_rows.has_locked(each.hostname, node.reservation)
    ]
    now, events = time.time(), {each.kind: each for each in line}
    seen = survey.Sightings([node], lockers).evidence(
        node, list(machine.ports), events, now, signs
    )
    found = standing.judge(node, seen)
    for stage in causes.STAGES:
        if found.cause and found.cause.stage == stage:
            yield (
                stage,
                report.failed(found.cause.word, str(found.detail), found.cause.fix),
            )
            return
        if not found.cause and stage == _next_stage(node, found.phase):
            yield stage, report.waiting(_NOT_YET[stage])
            return
        yield stage, _passed(stage, node, seen, found.phase)


def _next_stage(node: fleet_rows.Node, phase: Phase) -> str | None:
    stage = _NEXT.get(phase)
    is_hidden = not standing.is_served(node) or trail.absence()
    return 'agent' if stage == 'loader' and is_hidden else stage


def _passed(
    stage: str, node: fleet_rows.Node, seen: standing.Evidence, phase: Phase
) -> Finding:
    """Say what shows that the machine is past a stage, if anything does."""
    heard = trail.agent_heard_at(node)
    has_agent = phase in (Phase.AGENT, Phase.WRITING) or heard
    if stage == 'lock':
        if node.reservation:
            return report.ok(f'conductor {node.reservation} has its lock, and runs')
        return report.ok('no conductor has its lock')
    if stage == 'image':
        steps = image_record.steps_until_write(node)
        return report.skipped(
            'it is not due yet' if steps > 0 else 'none is being written'
        )
    if has_agent:
        if stage == 'agent' and heard:
            return report.ok(f'its last heartbeat came at {report.utc(heard)}')
        return report.ok('its agent has called')
    if phase not in _NEXT:
        return report.skipped(f'Ironic waits for no boot now: {phase}')
    request = standing.last_request(seen.events)
    if stage == 'dhcp':
        if seen.leased_at:
            return report.ok(f'it got a lease at {report.utc(seen.leased_at)}')
        if request:
            return report.ok('it has an address, since it asked for its script')
        return report.skipped('its DHCP does not show here; the next stages tell')
    if stage == 'loader' and phase is Phase.HAS_SCRIPT:
        return report.ok('it ran, and got the script')
    if stage == 'kernel' and phase is Phase.HAS_SCRIPT:
        return report.skipped('only a failed download shows, and none keeps failing')
    if why := trail.absence():
        return report.unchecked(f'there is no trail: {why}')
    return report.skipped('it has left no sign of this')
