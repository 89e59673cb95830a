"""What DHCP depends on in Ironic's database, read without the ORM."""

import dataclasses
from typing import Any

from ironic.db.sqlalchemy import models
import sqlalchemy as sa

from ironic_netboot.compat import database
from ironic_netboot.compat import node_row

#: Where a node or a port keeps the DHCP options that Ironic asked for.
RECORD_KEY = 'netboot_dhcp'

_NODES = models.Node.__table__
_PORTS = models.Port.__table__
_GROUPS = models.Portgroup.__table__


@dataclasses.dataclass(frozen=True)
class Port:
    """A port, or a port group with an address of its own."""

    uuid: str
    address: str
    pxe_enabled: bool = True
    #: As JSON. Most are alike, so each text is parsed only once.
    record: str | None = None
    #: An InfiniBand port sends this to DHCP, and not its address.
    client_id: str | None = None


@dataclasses.dataclass(frozen=True)
class Node:
    uuid: str
    provision_state: str
    boot_interface: str | None = None
    inspect_interface: str | None = None
    driver: str | None = None
    conductor_group: str = ''
    instance_uuid: str | None = None
    record: str | None = None
    #: Does Ironic boot the node for the inspection that is under way?
    manages_inspection: bool = False
    ports: list[Port] = dataclasses.field(default_factory=list)
    #: The boot interface that ``instance_info`` names in place of the node's own.
    boot_override: str | None = None


def _member(column: sa.Column[Any], name: str) -> sa.ColumnElement[Any]:
    # The whole column, with its lists of steps, is many times as large.
    return sa.func.json_extract(column, f'$.{name}')


_NODE_QUERY = sa.select(
    *_NODES.c['id', 'uuid', 'provision_state', 'boot_interface', 'inspect_interface'],
    *_NODES.c['driver', 'conductor_group', 'instance_uuid'],
    _member(_NODES.c.driver_internal_info, RECORD_KEY),
    _member(_NODES.c.driver_internal_info, 'inspector_manage_boot'),
    node_row.BOOT_OVERRIDE,
)
_PORT_QUERY = sa.select(
    *_PORTS.c['node_id', 'uuid', 'address', 'pxe_enabled'],
    _member(_PORTS.c.internal_info, RECORD_KEY),
    # MariaDB gives JSON's text with its quotes, and SQLite without.
    sa.func.replace(_member(_PORTS.c.extra, '"client-id"'), '"', ''),
)
_GROUP_QUERY = sa.select(
    *_GROUPS.c['node_id', 'uuid', 'address'], sa.false(), sa.null(), sa.null()
).where(_GROUPS.c.address.is_not(None))


def _with_ports(
    node_query: sa.Select[Any], *port_queries: sa.Select[Any]
) -> list[Node]:
    nodes = {}
    for node_id, *fields, managed, override in database.read(node_query, {}):
        # SQLite gives JSON's true as a number, and MariaDB as text.
        flag = managed in (1, 'true')
        nodes[node_id] = Node(  # type: ignore[misc]
            *fields, manages_inspection=flag, boot_override=override
        )
    seen = set()
    for query in port_queries:
        for node_id, uuid, address, pxe_enabled, *rest in database.read(query, {}):
            address = (address or '').lower()
            # A bond often has the address of one of its ports.
            if node_id in nodes and address and address not in seen:
                seen.add(address)
                port = Port(uuid, address, bool(pxe_enabled), *rest)
                nodes[node_id].ports.append(port)
    return list(nodes.values())


def every_node() -> list[Node]:
    return _with_ports(_NODE_QUERY, _PORT_QUERY, _GROUP_QUERY)


def one_node(node_id: int) -> Node | None:
    found = _with_ports(
        _NODE_QUERY.where(_NODES.c.id == node_id),
        _PORT_QUERY.where(_PORTS.c.node_id == node_id),
        _GROUP_QUERY.where(_GROUPS.c.node_id == node_id),
    )
    return found[0] if found else None


def port_uuid(name: str) -> str | None:
    """Find a port by its UUID, or by the id of a VIF that is attached to it."""
    query = sa.select(_PORTS.c.uuid, _PORTS.c.internal_info)
    if database.read(query.where(_PORTS.c.uuid == name), {}):
        return name
    as_text = sa.type_coerce(_PORTS.c.internal_info, sa.Text)
    for uuid, info in database.read(
        query.where(as_text.contains(name, autoescape=True)), {}
    ):
        if any(k.endswith('vif_port_id') and v == name for k, v in info.items()):
            return uuid
    return None
