"""Ironic's table of node history, written and read for many nodes at once."""

import collections
from collections.abc import Collection
from collections.abc import Sequence
from typing import Any

from ironic.db.sqlalchemy import models
from ironic.objects import node_history
import sqlalchemy as sa
from sqlalchemy.dialects import mysql
from sqlalchemy.dialects import sqlite

from ironic_netboot.compat import database
from ironic_netboot.conf import CONF

_HISTORY, _NODES = models.NodeHistory.__table__, models.Node.__table__


def _upsert() -> sa.Executable:
    if CONF.database.connection.startswith('mysql'):
        insert = mysql.insert(_HISTORY)
        return insert.on_duplicate_key_update(updated_at=insert.inserted.updated_at)
    lite = sqlite.insert(_HISTORY)
    return lite.on_conflict_do_update(
        ['uuid'], set_={'updated_at': lite.excluded.updated_at}
    )


def add_or_touch(rows: Sequence[dict[str, Any]]) -> None:
    """Insert the rows. Of one whose ``uuid`` is there, set only ``updated_at``."""
    # An insert uses up one of the table's 32-bit ids even if it ends as an update.
    query = sa.select(_HISTORY.c.uuid).where(
        _HISTORY.c.uuid.in_([row['uuid'] for row in rows])
    )
    there = {uuid for (uuid,) in database.read(query, {})}
    by_second = collections.defaultdict(list)
    for row in rows:
        if row['uuid'] in there:
            by_second[row['updated_at'].replace(microsecond=0)].append(row['uuid'])
    for moment, uuids in by_second.items():
        touch = sa.update(_HISTORY).where(_HISTORY.c.uuid.in_(uuids))
        database.write(touch.values(updated_at=moment))
    if new := [row for row in rows if row['uuid'] not in there]:
        # In one order, so that two processes with the same rows do not deadlock.
        _add(sorted(new, key=lambda row: row['node_id']))


def _add(rows: Sequence[dict[str, Any]]) -> None:
    # Ironic cannot read a row without it. It obeys [DEFAULT]pin_release_version.
    version = {'version': node_history.NodeHistory.get_target_version()}
    try:
        database.write(_upsert(), [row | version for row in rows])
    except Exception:
        # A node that was deleted meanwhile fails the whole statement.
        ids = [row['node_id'] for row in rows]
        query = sa.select(_NODES.c.id).where(_NODES.c.id.in_(ids))
        present = {node_id for (node_id,) in database.read(query, {})}
        if present == set(ids):
            raise
        if rest := [row for row in rows if row['node_id'] in present]:
            _add(rest)


def newest(event_types: Collection[str], states: Collection[str]) -> Sequence[Any]:
    """Return the newest row of each type, for each node in one of those states."""
    ids = (
        sa.select(sa.func.max(_HISTORY.c.id).label('id'))
        .join(_NODES, _NODES.c.id == _HISTORY.c.node_id)
        .where(_NODES.c.provision_state.in_(states))
        .where(_HISTORY.c.event_type.in_(event_types))
        .group_by(_HISTORY.c.node_id, _HISTORY.c.event_type)
        .subquery()
    )
    columns = _HISTORY.c['node_id', 'event_type', 'event', 'created_at', 'updated_at']
    return database.read(sa.select(*columns).join(ids, ids.c.id == _HISTORY.c.id), {})
