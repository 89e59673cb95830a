"""The time in Ironic's table of conductors by which each shows that it lives."""

import datetime

from ironic.db.sqlalchemy import models
from oslo_utils import timeutils
import sqlalchemy as sa

from ironic_netboot.compat import database

_CONDUCTORS = models.Conductor.__table__


def last(conductor: str) -> datetime.datetime | None:
    query = sa.select(_CONDUCTORS.c.updated_at).where(
        _CONDUCTORS.c.hostname == conductor
    )
    rows = database.read(query, {})
    return rows[0][0] if rows else None


def renew(conductor: str) -> None:
    # Not Ironic's own call, which would undo a sign-off that has just been saved.
    database.write(
        sa.update(_CONDUCTORS)
        .where(_CONDUCTORS.c.hostname == conductor)
        .values(updated_at=timeutils.utcnow())
    )
