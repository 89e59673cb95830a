"""The one look at Neutron that ``check``, ``explain`` and ``status`` share."""

from collections.abc import Iterable
from collections.abc import Mapping
from concurrent import futures
import dataclasses
from typing import Any

from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import vifs
from ironic_netboot.conductor import host_facts
from ironic_netboot.conductor import verdicts
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics import host_addresses
from ironic_netboot.diagnostics import neutron_plan
from ironic_netboot.diagnostics.fleet import conductor_sight
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.host_addresses import Host


@dataclasses.dataclass(frozen=True)
class Outcome:
    sight: neutron_sight.Sight
    #: By the node's id, then by step.
    signs: dict[int, dict[str, Sign]]


def _bare(conductor: str) -> str:
    """On JSON-RPC a conductor's name can have a port."""
    name, _, port = conductor.rpartition(':')
    has_port = port.isdigit() and (name.endswith(']') or ':' not in name)
    return name.strip('[]') if name and has_port else conductor


def _known_here(conductors: Iterable[str]) -> dict[str, Host]:
    """Return the addresses that can be told without asking, so even of a dead one."""
    return {
        name: Host.resolved(host_facts.addresses(), host_facts.tftp_server())
        if _bare(name).lower() == CONF.host.lower()
        else Host.resolved([_bare(name)])
        for name in conductors
    }


class Inquiry:
    """Asks Neutron and the conductors at once. ``result`` takes what has come."""

    def __init__(
        self,
        nodes: Iterable[fleet_rows.Node],
        wirings: Mapping[int, vifs.Wiring],
        conductors: Iterable[str],
        seconds: float,
    ) -> None:
        """If there are too many nodes to read, the first ones are."""
        # One that changed its state between two queries has no wiring.
        self._nodes = [(n, wirings[n.id]) for n in nodes if n.id in wirings]
        ids = [vif.id for each in self._nodes for vif in neutron_signs.boot_vifs(*each)]
        self._neutron = neutron_sight.Inquiry(ids, seconds)
        self._names = list(conductors) if ids and CONF.rpc_transport != 'none' else []
        self._told = host_addresses.Inquiry(self._names)
        self._known = deadline.start(lambda: _known_here(self._names))

    @property
    def pending(self) -> list[futures.Future[Any]]:
        return [*self._neutron.pending, *self._told.pending, self._known]

    def result(self, findings: Mapping[str, verdicts.Finding]) -> Outcome:
        sight, told = self._neutron.result(), self._told.result()
        known = self._known.result() if self._known.done() else {}
        hosts = dict.fromkeys(self._names, Host(set())) | known | told
        conductors = neutron_signs.Conductors(
            host_addresses.by_conductor(hosts),
            frozenset(name for name in findings if findings[name].is_gone),
            frozenset(self._names).difference(told),
            frozenset(each.host for each in neutron_plan.named_hosts()),
        )
        signs = {
            node.id: neutron_signs.of_node(node, wiring, sight, conductors)
            for node, wiring in self._nodes
        }
        return Outcome(sight, signs)


def look(
    nodes: list[fleet_rows.Node],
    wirings: Mapping[int, vifs.Wiring],
    conductors: list[fleet_rows.Conductor],
    seconds: float,
) -> Outcome:
    """Wait for the answers, for those who ask nobody else meanwhile."""
    asking = conductor_sight.Inquiry(conductors if nodes else [])
    inquiry = Inquiry(nodes, wirings, [each.hostname for each in conductors], seconds)
    futures.wait([*asking.pending, *inquiry.pending], seconds)
    return inquiry.result(asking.result())
