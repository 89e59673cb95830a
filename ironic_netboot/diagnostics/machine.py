"""The machine that an operator means by a MAC, a UUID or a name."""

from __future__ import annotations

import contextlib
import dataclasses

from ironic import objects
from ironic.common import exception as ironic_exception
from ironic.common import utils as ironic_utils
from ironic.common.context import RequestContext
from oslo_utils import uuidutils

from ironic_netboot import holder
from ironic_netboot.common import exception
from ironic_netboot.common import mac
from ironic_netboot.common.mac import MAC
from ironic_netboot.dhcp import rows
from ironic_netboot.serving import scripts
from ironic_netboot.serving.refusal import Reason
from ironic_netboot.serving.refusal import Refusal


@dataclasses.dataclass(frozen=True)
class Machine:
    #: The MAC that was asked about, or else those that the node boots from.
    macs: list[MAC]
    node: objects.Node | None = None
    #: All of the node's, with whether each is PXE-enabled.
    ports: dict[MAC, bool] = dataclasses.field(default_factory=dict)
    #: What its InfiniBand ports send to DHCP.
    client_ids: list[str] = dataclasses.field(default_factory=list)


def _as_mac(text: str) -> MAC | None:
    try:
        return mac.parse(text)
    except ValueError:
        return None


def check_name(text: str) -> None:
    if not (_as_mac(text) or ironic_utils.is_valid_logical_name(text)):
        raise exception.NetbootError(
            f"{text[:80]!r} is not a MAC address, nor a node's UUID or name"
        )


def _named(context: RequestContext, text: str) -> objects.Node | None:
    if uuidutils.is_uuid_like(text):
        with contextlib.suppress(ironic_exception.NodeNotFound):
            return objects.Node.get_by_uuid(context, text.lower())
    with contextlib.suppress(ironic_exception.NodeNotFound):
        return objects.Node.get_by_name(context, text)
    return None


def find(context: RequestContext, endpoint: scripts.NodeScripts, text: str) -> Machine:
    # Ironic's own queries can wait minutes for a database that is down.
    endpoint.check_database(context)
    address, found = _as_mac(text), None
    try:
        found = endpoint.find(context, address) if address else None
    except Refusal as refusal:
        if refusal.reason is not Reason.UNKNOWN_MAC:
            raise
    # Some sites name a node after its BMC's MAC.
    node = _named(context, found.uuid if found else text)
    if node is None:
        return Machine([address] if address else [])
    enrolled = objects.Port.list_by_node_id(context, node.id)
    ports = {MAC(port.address): bool(port.pxe_enabled) for port in enrolled}
    booting = [each for each in ports if ports[each]] or list(ports)
    macs = [address] if found and address else booting
    return Machine(macs, node, ports, rows.client_ids(enrolled))


def has_moved_on(node: objects.Node) -> bool:
    """Has its state or its holder changed since it was read?"""
    try:
        now = objects.Node.get_by_uuid(RequestContext(overwrite=False), node.uuid)
    except ironic_exception.NodeNotFound:
        return True
    return (now.provision_state, holder.stored(now)) != (
        node.provision_state,
        holder.stored(node),
    )
