"""Which Neutron ports Ironic has attached to a node. It calls them VIFs."""

from __future__ import annotations

import collections
from collections.abc import Collection
from collections.abc import Iterable
import dataclasses
from typing import Any

from ironic import objects
from ironic.common.context import RequestContext
from ironic.db.sqlalchemy import models
import sqlalchemy as sa

from ironic_netboot.compat import database

TENANT = 'tenant'
#: Of a port's VIFs, Ironic gives its boot options to the first in this order.
KINDS = ('cleaning', 'provisioning', 'rescuing', 'inspection', 'servicing', TENANT)

_NODES = models.Node.__table__
_PORT_COLUMNS = ('address', 'pxe_enabled', 'portgroup_id', 'internal_info')


@dataclasses.dataclass(frozen=True)
class Vif:
    id: str
    kind: str
    #: That of its port, or those of its port group's members.
    macs: tuple[str, ...]
    pxe_enabled: bool = True


@dataclasses.dataclass(frozen=True)
class Wiring:
    network_interface: str | None
    #: The current one of each port and port group that has any.
    vifs: tuple[Vif, ...] = ()


def _current(info: dict[str, Any] | None, ports: list[Any]) -> Iterable[Vif]:
    for kind in KINDS:
        if vif := (info or {}).get(f'{kind}_vif_port_id'):
            macs = tuple(each.address.lower() for each in ports)
            return [Vif(vif, kind, macs, any(each.pxe_enabled for each in ports))]
    return []


def _wiring(interface: str | None, ports: list[Any], groups: list[Any]) -> Wiring:
    found = [vif for port in ports for vif in _current(port.internal_info, [port])]
    for group in groups:
        members = [each for each in ports if each.portgroup_id == group.id]
        found += _current(group.internal_info, members)
    return Wiring(interface, tuple(found))


def of_node(context: RequestContext, node: objects.Node) -> Wiring:
    return _wiring(
        node.network_interface,
        objects.Port.list_by_node_id(context, node.id),
        objects.Portgroup.list_by_node_id(context, node.id),
    )


def of_nodes_in(states: Collection[str]) -> dict[int, Wiring]:
    """Return it by each node's id, in three queries."""
    chosen = _NODES.c.provision_state.in_(states)

    def by_node(table: sa.Table, *columns: str) -> dict[int, list[Any]]:
        query = sa.select(*table.c['node_id', *columns]).order_by(table.c.id)
        query = query.join(_NODES, _NODES.c.id == table.c.node_id).where(chosen)
        found = collections.defaultdict(list)
        for row in database.read(query, {}):
            found[row[0]].append(row)
        return found

    nodes = sa.select(*_NODES.c['id', 'network_interface']).where(chosen)
    ports = by_node(models.Port.__table__, *_PORT_COLUMNS)
    groups = by_node(models.Portgroup.__table__, 'id', 'internal_info')
    return {
        node_id: _wiring(interface, ports[node_id], groups[node_id])
        for node_id, interface in database.read(nodes, {})
    }
