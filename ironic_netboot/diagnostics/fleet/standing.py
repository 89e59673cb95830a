"""Where one node stands in its operation, judged from evidence alone."""

from collections.abc import Mapping
import dataclasses
import enum
import time

from ironic.common import async_steps
from ironic.common import states

from ironic_netboot import holder
from ironic_netboot import trail
from ironic_netboot.compat import fleet_rows
from ironic_netboot.conductor import image_record
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.drivers.modules import formats
from ironic_netboot.serving import gate
from ironic_netboot.trail import Kind

# A takeover, during which machines are told to wait, usually takes seconds.
REFUSAL_SECONDS = 60
# The root script's longest pause, with room for the request that follows.
_RETRY_SECONDS = 30
#: What says that no agent is involved. Ironic may leave it behind after an operation.
_NO_AGENT_FLAGS = {
    states.CLEANWAIT: (async_steps.CLEANING_POLLING, 'cleaning_disable_ramdisk'),
    states.DEPLOYWAIT: (async_steps.DEPLOYMENT_POLLING,),
    states.SERVICEWAIT: (async_steps.SERVICING_POLLING, 'service_disable_ramdisk'),
}


class Phase(enum.StrEnum):
    CONDUCTOR = 'conductor at work'
    ON_HOLD = 'on hold'
    OUT_OF_BAND = 'out-of-band step'
    POWERED_OFF = 'powered off'
    #: Whether it has asked for DHCP cannot be seen.
    POWERED_ON = 'powered on'
    NO_DHCP = 'no DHCP yet'
    LEASED = 'leased'
    REFUSED = 'refused its script'
    HAS_SCRIPT = 'has its script'
    AGENT = 'agent running'
    WRITING = 'writing the image'


@dataclasses.dataclass(frozen=True)
class Evidence:
    """What is known of a node besides its row. Times are seconds since 1970."""

    now: float
    #: The newest event of each kind in this boot.
    events: Mapping[str, trail.Event] = dataclasses.field(default_factory=dict)
    #: Would a lease of this boot show? ``leased_at`` is then 0 if there is none.
    sees_leases: bool = False
    leased_at: float = 0
    kea_is_down: bool = False
    #: Is the conductor that has the node's lock gone?
    lock_is_orphaned: bool = False
    image_problem: str | None = None
    #: The worst that Neutron shows of the node.
    neutron: Sign | None = None


@dataclasses.dataclass(frozen=True)
class Standing:
    phase: Phase
    since: float
    cause: Cause | None = None
    #: What was seen of that cause.
    detail: str | None = None


def is_served(node: fleet_rows.Node) -> bool:
    """Does it get its script from the boot API, so that its requests leave a trail?"""
    record = holder.current(node)
    return bool(
        not formats.why_tied(node)
        and holder.operation_of(node)
        and (record is None or record.conductor)
    )


def awaits_boot(node: fleet_rows.Node) -> bool:
    return node.provision_state in gate.WAIT_STATES and not trail.agent_heard_at(node)


def why_no_boot(node: fleet_rows.Node) -> str | None:
    """Say why a node in an operation needs no address or script at present."""
    if node.provision_state not in fleet_rows.BUSY_STATES:
        return None
    phase = judge(node, Evidence(time.time())).phase
    if phase in (Phase.AGENT, Phase.WRITING):
        return 'its agent runs, so it needs no boot'
    if phase in (Phase.CONDUCTOR, Phase.ON_HOLD, Phase.OUT_OF_BAND):
        return f'Ironic waits for no boot now: {phase}'
    return None


def image_url(node: fleet_rows.Node) -> str | None:
    """Return the URL that the agent will need, unless a takeover would replace it."""
    steps = image_record.steps_until_write(node)
    is_due = steps == 0 or (steps > 0 and not image_record.server_of(node))
    url = node.instance_info.get('image_url')
    is_http = isinstance(url, str) and url.lower().startswith(('http://', 'https://'))
    is_waiting = node.provision_state == states.DEPLOYWAIT
    return url if is_waiting and is_due and is_http else None


def last_request(events: Mapping[str, trail.Event]) -> float | None:
    times = [events[kind].last for kind in trail.REQUESTS if kind in events]
    return max(times, default=None)


def judge(node: fleet_rows.Node, seen: Evidence) -> Standing:
    entered = trail.seconds(node.provision_updated_at) or seen.now
    if node.provision_state in fleet_rows.HOLD_STATES:
        found = Standing(Phase.ON_HOLD, entered)
    elif node.provision_state in gate.WAIT_STATES:
        found = _waiting(node, seen, entered)
    else:
        found = _with_conductor(node, seen, entered)
    if seen.lock_is_orphaned:
        cause = Cause.DEAD_LOCK
        detail = f'conductor {node.reservation} has its lock, and is gone'
    elif found.cause:
        return found
    elif seen.image_problem:
        cause, detail = Cause.IMAGE_UNREACHABLE, seen.image_problem
    elif node.maintenance and found.phase in (Phase.AGENT, Phase.WRITING):
        cause = Cause.MAINTENANCE
        detail = "the node is in maintenance, so Ironic ignores its agent's heartbeats"
    else:
        return found
    return Standing(found.phase, found.since, cause, detail)


def _with_conductor(node: fleet_rows.Node, seen: Evidence, entered: float) -> Standing:
    # That interface lets go of the lock while it waits for the agent.
    is_unattended = not node.reservation and node.power_interface != 'agent'
    patience = max(CONF.netboot.stuck_after, 2 * CONF.conductor.heartbeat_timeout)
    if is_unattended and seen.now - entered > patience:
        detail = 'no conductor has its lock, so none works on it'
        return Standing(Phase.CONDUCTOR, entered, Cause.ABANDONED, detail)
    return Standing(Phase.CONDUCTOR, entered)


def _waiting(node: fleet_rows.Node, seen: Evidence, entered: float) -> Standing:
    heard, called = trail.agent_heard_at(node), seen.events.get(Kind.AGENT)
    has_agent = bool(heard or called)
    flags = _NO_AGENT_FLAGS.get(node.provision_state, ())
    if any(map(node.driver_internal_info.get, flags)) or (
        # A BIOS or RAID step restarts the machine, and may keep it for an hour.
        not has_agent and node.step.get('interface', 'deploy') != 'deploy'
    ):
        return Standing(Phase.OUT_OF_BAND, entered)
    if node.power_state == states.POWER_OFF and not node.target_power_state:
        since = max(trail.boot_began(node), entered)
        if seen.now - since <= CONF.netboot.stuck_after:
            return Standing(Phase.POWERED_OFF, since)
        detail = 'Ironic waits for the machine, which is off'
        return Standing(Phase.POWERED_OFF, since, Cause.POWERED_OFF, detail)
    if has_agent:
        return _with_agent(node, seen, entered)
    if is_served(node) and last_request(seen.events) is not None:
        return _with_neutron(_after_request(node, seen, entered), seen, has_asked=True)
    return _with_neutron(_before_request(node, seen, entered), seen, has_asked=False)


def _with_neutron(found: Standing, seen: Evidence, has_asked: bool) -> Standing:
    sign = seen.neutron
    if not (sign and sign.cause):
        return found
    if has_asked:
        # Its firmware got an address, but its ramdisk needs one too.
        detail = found.cause and f'{found.detail}; also, {sign.detail}'
        return dataclasses.replace(found, detail=detail)
    if sign.status is Status.FAILED or found.cause:
        return Standing(found.phase, found.since, sign.cause, sign.detail)
    return found


def _with_agent(node: fleet_rows.Node, seen: Evidence, entered: float) -> Standing:
    is_writing = node.step.get('step') == 'write_image'
    phase = Phase.WRITING if is_writing else Phase.AGENT
    # Each heartbeat renews the time of the node's state, so only the trail has this.
    began = seen.events.get(Kind.IMAGE if is_writing else Kind.AGENT)
    since = began.first if began else entered
    silence = seen.now - max(trail.agent_heard_at(node), since, entered)
    # Anaconda calls only as it starts and ends.
    is_installing = node.driver_internal_info.get('agent_status') == 'start'
    if is_installing and node.provision_state == states.DEPLOYWAIT:
        return Standing(phase, since)
    if silence <= (patience := CONF.api.ramdisk_heartbeat_timeout):
        return Standing(phase, since)
    detail = f'its agent ran, and has sent no heartbeat for over {patience} s'
    return Standing(phase, since, Cause.AGENT_SILENT, detail)


def _time_to_first_call(node: fleet_rows.Node) -> int:
    # In an inspection the agent collects all of its data before it calls.
    stages = 2 if node.provision_state == states.INSPECTWAIT else 1
    return stages * CONF.netboot.stuck_after


def _after_request(node: fleet_rows.Node, seen: Evidence, entered: float) -> Standing:
    served, again, refused = map(seen.events.get, trail.REQUESTS)
    serves = [each for each in (served, again) if each]
    last_served = max((each.last for each in serves), default=0)
    if refused and refused.last > last_served:
        since = max(refused.first, last_served)
        if seen.now - max(since, entered) <= REFUSAL_SECONDS:
            return Standing(Phase.REFUSED, since)
        return Standing(Phase.REFUSED, since, Cause.REFUSED, refused.text)

    since = min(each.first for each in serves)
    patience, stall = _time_to_first_call(node), CONF.netboot.stall_timeout
    newest = max(each.first for each in serves)
    is_late = seen.now - max(newest, entered) > patience
    # One failure is what a takeover looks like, after which the download works.
    if again and again.last > again.first + stall / 2:
        is_recent = seen.now - again.last < stall + _RETRY_SECONDS
        if is_recent or is_late:
            detail = 'its download of the kernel or ramdisk keeps failing or hanging'
            return Standing(Phase.HAS_SCRIPT, since, Cause.DOWNLOAD_FAILS, detail)
    if not is_late:
        return Standing(Phase.HAS_SCRIPT, since)
    detail = f'no agent has called for over {patience} s after it got its script'
    if not stall:
        detail += '; with [netboot]stall_timeout = 0, a download that hangs cannot be '
        detail += 'told from a kernel that does'
        return Standing(Phase.HAS_SCRIPT, since, Cause.NO_AGENT, detail)
    detail += ', and it reports no failed download: its kernel panicked, or its '
    detail += 'ramdisk does not reach the API'
    if node.provision_state == states.INSPECTWAIT:
        detail += ', or its agent is still collecting data'
    return Standing(Phase.HAS_SCRIPT, since, Cause.KERNEL_SILENT, detail)


def _before_request(node: fleet_rows.Node, seen: Evidence, entered: float) -> Standing:
    stage, self_test = CONF.netboot.stuck_after, CONF.netboot.self_test_time
    since = max(trail.boot_began(node), entered)
    if seen.leased_at:
        phase, since, patience = Phase.LEASED, seen.leased_at, stage
        what = 'it got a lease'
    elif seen.sees_leases:
        if seen.now - since <= self_test:
            return Standing(Phase.NO_DHCP, since)
        detail = (
            f'it has had no lease for over {self_test} s after power-on: it hangs in '
            'its self-test, or its requests do not reach Kea'
        )
        return Standing(Phase.NO_DHCP, since, Cause.NO_LEASE, detail)
    elif (
        seen.kea_is_down and holder.boots_by_dhcp(node) and seen.now - since > self_test
    ):
        return Standing(Phase.POWERED_ON, since, Cause.KEA_DOWN, 'no Kea answers')
    else:
        phase, patience = Phase.POWERED_ON, self_test + stage
        what = 'power-on, and its DHCP cannot be seen from here'

    has_trail = is_served(node) and not trail.absence()
    patience += 0 if has_trail else _time_to_first_call(node)
    if seen.now - max(since, entered) <= patience:
        return Standing(phase, since)
    if has_trail:
        detail = f'it has not asked for its script for over {patience} s after {what}'
        return Standing(phase, since, Cause.NO_REQUEST, detail)
    why = trail.absence() or 'it does not boot through the boot API'
    detail = f'no agent has called for over {patience} s after {what}; {why}, so '
    detail += 'loader, download and kernel cannot be told apart'
    return Standing(phase, since, Cause.NO_AGENT, detail)
