"""What a port's reservation in Kea should be, given its node's state and options.

The provider and the periodic pass both ask here, so they cannot disagree. A port gets
one of these:

* a reservation with boot options, while Ironic boots its node from the network;
* a *silenced* one, which Kea does not answer, if its node is idle and the inspection
  filter is on;
* an empty one, which only makes the MAC known, if its node is in use and the filter is
  on;
* none, which leaves it with the boot that every unknown machine gets.
"""

from collections.abc import Iterable
from collections.abc import Mapping
import dataclasses
import functools
import json
from typing import Any

from ironic.common import states

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import record
from ironic_netboot.dhcp import site
from ironic_netboot.dhcp import translation
from ironic_netboot.drivers.modules import formats
from ironic_netboot.kea.hostdb import reservations

INSPECTION_STATES = (states.INSPECTING, states.INSPECTWAIT)
# The inspection filter silences a node only in these states. They are listed one by one
# so that a node keeps its DHCP in a state that Ironic adds later.
IDLE_STATES = (
    states.ENROLL,
    states.VERIFYING,
    states.MANAGEABLE,
    states.AVAILABLE,
    states.INSPECTFAIL,
)

#: By MAC. None means no row.
Rows = dict[str, reservations.Reservation | None]


class BadPort(exception.NetbootError):
    """A port's address or options cannot go into a reservation."""

    def __init__(self, port: inventory.Port, cause: object) -> None:
        super().__init__(f'port {port.uuid} ({port.address!r}): {cause}')


@dataclasses.dataclass(frozen=True)
class Policy:
    """The site's settings that decide what a reservation holds."""

    #: By IP version. None while the boot configuration API is off.
    servers: Mapping[int, site.Servers] | None = dataclasses.field(
        default=None, hash=False
    )
    inspection_filter: bool = False
    #: The inspect interfaces that boot a ramdisk.
    inspect_interfaces: tuple[str, ...] = ('agent',)
    discovery: bool = False
    #: Like ``servers``, for the nodes that boot shim and GRUB.
    grub_servers: Mapping[int, site.Servers] | None = dataclasses.field(
        default=None, hash=False
    )


def phase(state: str) -> str:
    """A change of state within a phase leaves the rows as they are."""
    if state in INSPECTION_STATES:
        return 'inspection'
    return 'idle' if state in IDLE_STATES else 'in use'


def is_on_inspection(node: inventory.Node, policy: Policy) -> bool:
    return (
        node.provision_state in INSPECTION_STATES
        and node.inspect_interface in policy.inspect_interfaces
    )


def is_idle(node: inventory.Node, policy: Policy) -> bool:
    """Is the node out of use, so that the inspection filter may silence its ports?"""
    # A machine that runs an instance passes through the idle states while it is being
    # adopted, and must not lose its address.
    if node.instance_uuid:
        return False
    if node.provision_state in INSPECTION_STATES:
        return not (node.manages_inspection or is_on_inspection(node, policy))
    return node.provision_state in IDLE_STATES


def answers_unknown(nodes: list[inventory.Node], policy: Policy) -> bool:
    """Must Kea answer machines that have no reservation?

    It must while any node is on inspection: it may boot from a NIC that is not
    enrolled.
    """
    return (
        not policy.inspection_filter
        or policy.discovery
        or any(is_on_inspection(node, policy) for node in nodes)
    )


@functools.lru_cache(maxsize=1024)
def _parse(text: str | None) -> record.Record:
    return record.Record.from_json(json.loads(text or 'null'))


@functools.lru_cache(maxsize=1024)
def _boots(
    node_record: str | None,
    port_record: str | None,
    policy: Policy,
    boot_override: str | None,
) -> dict[int, reservations.Boot]:
    asked = _parse(node_record)
    boot_format = formats.of_interface(boot_override or asked.interface)
    servers = policy.servers if boot_format is formats.IPXE else None
    if boot_format is formats.GRUB:
        servers = policy.grub_servers
    return translation.translate(asked.options, _parse(port_record).options, servers)


def _options_apply(node: inventory.Node) -> bool:
    """Are the options in the node's record meant for what it is doing now?

    Ironic clears them only after a deployment, so those of a finished inspection or
    cleaning stay in the record. The node's state tells that they are outdated.
    """
    asked = _parse(node.record)
    if asked.interface != node.boot_interface:
        return False
    if node.provision_state in INSPECTION_STATES:
        return node.manages_inspection
    if node.provision_state in IDLE_STATES:
        return node.provision_state == asked.state
    return True


def for_port(
    node: inventory.Node, port: inventory.Port, policy: Policy
) -> reservations.Reservation | None:
    """None means no row: the port is served as any unknown machine is."""
    node_record = node.record if port.pxe_enabled and _options_apply(node) else None
    client_id = reservations.parse_client_id(port.client_id)
    note = {reservations.CLIENT_ID: client_id.hex(':')} if client_id else {}
    row = functools.partial(
        reservations.Reservation, port.address, node.uuid, note=note
    )
    if policy.inspection_filter and not node_record and is_idle(node, policy):
        return row(silenced=True)
    boots = _boots(node_record, port.record, policy, node.boot_override)
    if not (boots or policy.inspection_filter):
        return None
    return row(boots.get(4), boots.get(6))


def for_node(node: inventory.Node, policy: Policy) -> Rows:
    """Return the rows by MAC: all of them, or BadPort."""
    wanted = {}
    for port in node.ports:
        try:
            wanted[port.address] = for_port(node, port, policy)
        except exception.NetbootError as error:
            raise BadPort(port, error) from None
    return wanted


def client_ids(ports: Iterable[Any]) -> list[str]:
    """Return those of the InfiniBand ports among Ironic's objects."""
    extras = (getattr(each, 'extra', None) or {} for each in ports)
    found = (reservations.parse_client_id(each.get('client-id')) for each in extras)
    return [each.hex(':') for each in found if each]


def makeshift(
    node: inventory.Node, mac: str, stored: reservations.Stored | None
) -> reservations.Reservation:
    """Return a row that keeps a port answered when its proper one cannot be had."""
    if stored and not stored.reservation.silenced:
        return stored.reservation
    return reservations.Reservation(mac, node.uuid)
