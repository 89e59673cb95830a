"""The ledger: our own record of each reservation, kept inside Kea's database.

We add no table to Kea's schema. Instead each MAC gets one extra row in ``hosts``, in a
subnet that does not exist (``SUBNET_ID``), so Kea never serves it. The row's
``user_context`` column holds an ``Entry`` as JSON. It has three jobs:

* It keeps the reservation as it was given, to be listed and compared later.
* It keeps the operator's values that the reservation overwrote in the rows that Kea
  does serve, so that they can be put back.
* It is the lock for its MAC. A writer locks the ledger row first, so two conductors
  never write the same MAC at once.
"""

import dataclasses
import json
import uuid

import sqlalchemy as sa

from ironic_netboot.common import exception
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.hostdb.tables import hosts
from ironic_netboot.kea.options import Json

FORMAT = 1
KEY = 'ironic-netboot'
# The ``user_context`` of the other rows and options that we add.
MARK = json.dumps({KEY: {'format': FORMAT}})
# The highest id that Kea allows, and above all that ``kea config`` gives out.
SUBNET_ID = 2**32 - 2


@dataclasses.dataclass(frozen=True)
class Entry:
    """What the ledger holds for one MAC."""

    reservation: reservations.Reservation
    #: For each served row that we changed: which row, and its ``overlays.Covered``.
    covered: list[Json]
    #: A checksum of the MAC's served rows as we left them. If theirs differs now,
    #: someone else has changed them.
    digest: int
    #: New with every write. ``HostDatabase.compare_and_set`` compares it.
    revision: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    def encode(self) -> str:
        body = vars(self) | {'reservation': self.reservation.to_json()}
        return json.dumps({KEY: {'format': FORMAT, **body}})


def decode(text: str | None) -> Entry | None:
    """Return None for text that another release or a person wrote."""
    try:
        body = json.loads(text or '')[KEY]
        if body.pop('format') != FORMAT:
            return None
        wanted = reservations.Reservation.from_json(body.pop('reservation'))
        return Entry(wanted, **body)
    except (exception.NetbootError, AttributeError, LookupError, TypeError, ValueError):
        return None


def is_mark(text: str | None) -> bool:
    """Does this ``user_context`` say that we added the row or option?"""
    # Kea's own commands write the same JSON back with other spaces.
    return ''.join((text or '').split()) == MARK.replace(' ', '')


def read(
    connection: sa.Connection, macs: list[bytes] | None, lock: bool = False
) -> dict[bytes, Entry | None]:
    query = sa.select(hosts.c.dhcp_identifier, hosts.c.user_context).where(_of(macs))
    if lock:
        query = query.order_by(hosts.c.dhcp_identifier).with_for_update()
    return {bytes(mac): decode(text) for mac, text in connection.execute(query)}


def claim(connection: sa.Connection, macs: list[bytes]) -> None:
    """Make rows for new MACs. Of two writers that race, one gets a duplicate key."""
    rows = [
        {
            'dhcp_identifier': mac,
            'dhcp_identifier_type': tables.BY_MAC,
            'dhcp4_subnet_id': SUBNET_ID,
        }
        for mac in sorted(macs)
    ]
    if rows:
        connection.execute(hosts.insert(), rows)


def write(connection: sa.Connection, entries: dict[bytes, Entry | None]) -> None:
    # By id, because PostgreSQL picks a poor index until it has analysed a new table.
    query = sa.select(hosts.c.dhcp_identifier, hosts.c.host_id)
    rows, gone = [], []
    for mac, host_id in connection.execute(query.where(_of(list(entries)))):
        if entry := entries[bytes(mac)]:
            rows.append({'id': host_id, 'user_context': entry.encode()})
        else:
            gone.append(host_id)
    if rows:
        by_id = hosts.c.host_id == sa.bindparam('id')
        connection.execute(hosts.update().where(by_id), rows)
    if gone:
        connection.execute(hosts.delete().where(hosts.c.host_id.in_(gone)))


def _of(macs: list[bytes] | None) -> sa.ColumnElement[bool]:
    in_ledger = hosts.c.dhcp4_subnet_id == SUBNET_ID
    return in_ledger & tables.identified(tables.BY_MAC, macs)
