"""Looks at the whole site once: a few queries, then all servers at the same time."""

import collections
from collections.abc import Mapping
from concurrent import futures
import dataclasses
import math
import time
from typing import Any

from ironic_netboot import holder
from ironic_netboot import trail
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import history_table
from ironic_netboot.compat import vifs
from ironic_netboot.conductor import image_record
from ironic_netboot.conductor import verdicts
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.fleet import conductor_sight
from ironic_netboot.diagnostics.fleet import image_sight
from ironic_netboot.diagnostics.fleet import kea_sight
from ironic_netboot.diagnostics.fleet import neutron_probe
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import standing
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.serving import gate


class Unreadable(exception.NetbootError):
    """Without Ironic's database there is nothing to report."""


@dataclasses.dataclass(frozen=True)
class Row:
    node: fleet_rows.Node
    standing: standing.Standing
    holder: str | None
    last_request: float | None


@dataclasses.dataclass(frozen=True)
class Conductor:
    hostname: str
    finding: verdicts.Finding
    #: Those whose boot files or instance image it holds.
    nodes: int


@dataclasses.dataclass(frozen=True)
class Survey:
    at: float
    #: In the order of Ironic's own ids.
    rows: list[Row]
    conductors: list[Conductor]
    kea: list[kea_sight.Server]
    #: What could not be looked at.
    gaps: list[str]
    #: None unless ``neutron_site.is_in_use``.
    neutron: neutron_sight.Sight | None = None

    @property
    def stuck(self) -> list[Row]:
        return [each for each in self.rows if each.standing.cause]


def patience() -> float:
    """Return how long a report waits for the site's servers."""
    # Enough for the verdict on a conductor that has just fallen silent.
    silence = CONF.netboot.rpc_timeout + verdicts.PULSE_PATIENCE + 1
    return float(max(silence, CONF.kea.timeout))


class Sightings:
    """What conductors, DHCP and image servers say. Dead ones share one time-out."""

    def __init__(
        self,
        nodes: list[fleet_rows.Node],
        conductors: list[fleet_rows.Conductor],
        longest_wait: float = math.inf,
        wirings: Mapping[int, vifs.Wiring] | None = None,
    ) -> None:
        """Neutron is asked only if there are ``wirings``."""
        seconds = min(patience(), longest_wait)
        with_leases = any(map(standing.awaits_boot, nodes))
        asking = conductor_sight.Inquiry(conductors)
        kea = kea_sight.Inquiry(with_leases)
        self.images = image_sight.Inquiry(nodes)
        pending: list[futures.Future[Any]] = [
            *asking.pending,
            *kea.pending,
            *self.images.pending,
        ]
        probe = None
        if wirings is not None:
            names = [each.hostname for each in conductors]
            probe = neutron_probe.Inquiry(_due_dhcp(nodes), wirings, names, seconds)
            pending += probe.pending
        futures.wait(pending, seconds)
        self.findings, self.kea = asking.result(), kea.result()
        self.neutron = probe.result(self.findings) if probe else None

    def evidence(
        self,
        node: fleet_rows.Node,
        macs: list[str],
        events: Mapping[str, trail.Event],
        now: float,
        signs: Mapping[str, neutron_signs.Sign] | None = None,
    ) -> standing.Evidence:
        sees_leases, leased_at = self.kea.lease_since(macs, trail.boot_began(node))
        if self.neutron:
            signs = self.neutron.signs.get(node.id)
        return standing.Evidence(
            now,
            events,
            sees_leases=sees_leases and holder.boots_by_dhcp(node),
            leased_at=leased_at,
            kea_is_down=self.kea.is_down,
            lock_is_orphaned=conductor_sight.is_orphaned(
                node.reservation, self.findings
            ),
            image_problem=self.images.problem(node),
            neutron=neutron_signs.worst(signs) if signs else None,
        )


def _due_dhcp(nodes: list[fleet_rows.Node]) -> list[fleet_rows.Node]:
    """Return those that have waited longest first."""
    due = filter(neutron_signs.needs_dhcp, filter(standing.awaits_boot, nodes))
    return sorted(due, key=lambda each: trail.seconds(each.provision_updated_at))


def _holders(node: fleet_rows.Node) -> list[str]:
    record = holder.live(node)
    names = (record.conductor if record else None, image_record.server_of(node))
    return list(dict.fromkeys(filter(None, names)))


def _neutron_gaps(outcome: neutron_probe.Outcome) -> list[str]:
    gaps = ['leases: Neutron does not show them']
    if outcome.sight.error:
        gaps.append(f'ports and DHCP agents: {outcome.sight.why_unread}')
    counts = collections.Counter(
        step
        for signs in outcome.signs.values()
        for step, sign in signs.items()
        if sign.status is Status.UNCHECKED
    )
    if counts:
        steps = ', '.join(f'{step} of {number}' for step, number in counts.items())
        gaps.append(f'in Neutron, {steps} of the waiting nodes')
    return gaps


def _gaps(sightings: Sightings, has_waiting_nodes: bool) -> list[str]:
    gaps = []
    if why := trail.absence():
        gaps.append(f"requests for scripts, and agents' first calls: {why}")
    if sightings.neutron:
        gaps += _neutron_gaps(sightings.neutron)
    elif not any(CONF.kea.urls):
        gaps.append('leases and pools: [kea]urls is not set')
    elif has_waiting_nodes and not sightings.kea.has_all_leases:
        gaps.append(
            'some leases: a Kea is silent, lacks the hook lease_cmds, or serves DHCPv6'
        )
    if more := sightings.images.left_out:
        gaps.append(f'{more} image URLs beyond the first {image_sight.MAX_URLS}')
    return gaps


def take(longest_wait: float = math.inf) -> Survey:
    if connections.database_is_behind_rpc():
        raise Unreadable(
            "this report reads Ironic's database, which [DEFAULT]use_rpc_for_database "
            "keeps from this process: run it on a conductor's host"
        )
    # Judge by the time at which the rows were read, not by that after the wait.
    now, events = time.time(), collections.defaultdict(list)
    try:
        nodes = fleet_rows.busy_locked_or_held()
        macs = fleet_rows.macs_of_busy_nodes()
        for row in history_table.newest(
            list(map(str, trail.Kind)), fleet_rows.BUSY_STATES
        ):
            events[row.node_id].append(trail.Event.of(row))
        conductors = fleet_rows.conductors()
        has_neutron = neutron_site.is_in_use()
        wirings = vifs.of_nodes_in(gate.WAIT_STATES) if has_neutron else None
    except Exception as error:
        cause = redact.summary(error)
        raise Unreadable(f"cannot read Ironic's database: {cause}") from None

    busy = [each for each in nodes if each.provision_state in fleet_rows.BUSY_STATES]
    counts = collections.Counter(name for node in nodes for name in _holders(node))
    locks = {each.reservation for each in busy}
    # One that has signed off may still be finishing its work.
    conductors = [
        each
        for each in conductors
        if each.online
        or each.hostname in counts
        or any(fleet_rows.has_locked(each.hostname, lock) for lock in locks)
    ]
    sightings, rows = Sightings(busy, conductors, longest_wait, wirings), []
    for node in busy:
        own = {each.kind: each for each in trail.of_this_boot(node, events[node.id])}
        found = standing.judge(node, sightings.evidence(node, macs[node.id], own, now))
        held_by = next(iter(_holders(node)), None)
        rows.append(Row(node, found, held_by, standing.last_request(own)))

    findings = dict.fromkeys(counts, conductor_sight.SIGNED_OFF) | sightings.findings
    return Survey(
        now,
        rows,
        [Conductor(name, findings[name], counts[name]) for name in sorted(findings)],
        sightings.kea.servers,
        _gaps(sightings, any(map(standing.awaits_boot, busy))),
        sightings.neutron.sight if sightings.neutron else None,
    )
