"""Write overlays to the rows that Kea serves, in a few statements for many MACs."""

import collections
from collections.abc import Iterable
from collections.abc import Mapping
from collections.abc import Sequence
import dataclasses
from typing import Any
import zlib

import sqlalchemy as sa

from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.hostdb.tables import hosts
from ironic_netboot.kea.options import Json

# An operator's option that one of ours replaces waits in this option space,
# from which Kea sends nothing.
ASIDE = 'ironic-netboot-aside'

_Wanted = Mapping[bytes, reservations.Reservation | None]
# The kind of a row's identifier, and its value.
_Key = tuple[int, bytes]


def write(
    connection: sa.Connection,
    wanted: _Wanted,
    before: Mapping[bytes, ledger.Entry | None],
) -> dict[bytes, ledger.Entry | None]:
    """Return the new ledger entries. The caller has locked the old ones."""
    covered: dict[bytes, list[Json]] = {mac: [] for mac in wanted}
    digests = dict.fromkeys(wanted, 0)
    former = _duids(entry.reservation for mac in wanted if (entry := before.get(mac)))
    current = _duids(filter(None, wanted.values()))
    for version in (4, 6):
        # Which MAC each identifier stands for, and what its rows are to say.
        macs = {(tables.BY_MAC, mac): mac for mac in wanted}
        says = {key: wanted[mac] for key, mac in macs.items()}
        if version == 4:
            macs |= former | current
            says |= dict.fromkeys(former) | {k: wanted[m] for k, m in current.items()}
        rows = _lock_rows(connection, version, says)
        options = _read_options(connection, version, rows)
        changes = _Changes(version)
        for row in rows:
            mac, new = macs[_key(row)], says[_key(row)]
            fields, record = changes.set_fields(row, new, before.get(mac))
            count = changes.set_options(row, new, options[row.host_id])
            if new:
                covered[mac] += record
                digests[mac] ^= _digest(
                    row.host_id, row.subnet, *fields.values(), count
                )
        changes.execute(connection)
        spare = [
            row
            for row in rows
            if not says[_key(row)] and ledger.is_mark(row.user_context)
        ]
        _release(connection, version, spare)
    return {
        mac: ledger.Entry(new, covered[mac], digests[mac]) if new else None
        for mac, new in wanted.items()
    }


def digests(
    connection: sa.Connection,
    macs: list[bytes] | None,
    listed: Iterable[reservations.Reservation] = (),
) -> dict[bytes, int]:
    """Return the checksum of each MAC's rows as they are now: see ``ledger.Entry``.

    :param listed: The MACs' reservations, which tell whose the rows of a DUID are.
    """
    found: dict[bytes, int] = collections.defaultdict(int)
    duids = _duids(listed)
    for version, options in tables.options.items():
        which = tables.identified(tables.BY_MAC, macs)
        if duids and version == 4:
            some = None if macs is None else [duid for _, duid in duids]
            which |= tables.identified(tables.BY_DUID, some)
        count = sa.select(sa.func.count()).where(options.c.host_id == hosts.c.host_id)
        query = _select(version, which).add_columns(count.scalar_subquery())
        for kind, identifier, *summary in connection.execute(query):
            key = (kind, bytes(identifier))
            if mac := key[1] if kind == tables.BY_MAC else duids.get(key):
                found[mac] ^= _digest(*summary)
    return found


def _digest(*summary: object) -> int:
    return zlib.crc32(ascii(summary).encode())


def _duids(listed: Iterable[reservations.Reservation]) -> dict[_Key, bytes]:
    """Return the MAC of each InfiniBand port, by what kea-dhcp4 knows it by."""
    return {
        (tables.BY_DUID, duid): bytes.fromhex(each.mac.replace(':', ''))
        for each in listed
        if (duid := each.duid)
    }


def _key(row: Any) -> _Key:
    return row.dhcp_identifier_type, bytes(row.dhcp_identifier)


def _select(version: int, which: sa.ColumnElement[bool]) -> sa.Select:
    subnet = tables.subnet_id[version]
    return sa.select(
        hosts.c.dhcp_identifier_type,
        hosts.c.dhcp_identifier,
        hosts.c.host_id,
        subnet.label('subnet'),
        *(hosts.c[name] for name in overlays.COLUMNS[version]),
    ).where(
        which,
        # PostgreSQL's indexes by MAC leave out the rows with no subnet.
        subnet.is_not(None),
        subnet != ledger.SUBNET_ID,
    )


def _lock_rows(
    connection: sa.Connection,
    version: int,
    says: Mapping[_Key, reservations.Reservation | None],
) -> list[Any]:
    """Return the identifiers' rows, with a global one for each that is wanted."""
    which = (
        tables.identified(kind, [value for each, value in says if each == kind])
        for kind in sorted({kind for kind, _ in says})
    )
    query = _select(version, sa.or_(*which)).add_columns(hosts.c.user_context)
    query = query.with_for_update()
    rows = list(connection.execute(query))
    present = {_key(row) for row in rows if row.subnet == tables.GLOBAL}
    new_rows = [
        {
            'dhcp_identifier': identifier,
            'dhcp_identifier_type': kind,
            tables.subnet_id[version].name: tables.GLOBAL,
            'user_context': ledger.MARK,
        }
        for (kind, identifier), new in says.items()
        if new and (kind, identifier) not in present
    ]
    if not new_rows:
        return rows
    connection.execute(hosts.insert(), new_rows)
    return list(connection.execute(query))


def _read_options(
    connection: sa.Connection, version: int, rows: Sequence[Any]
) -> dict[int, list[Any]]:
    table = tables.options[version]
    found = collections.defaultdict(list)
    query = table.select().where(table.c.host_id.in_([row.host_id for row in rows]))
    for option in connection.execute(query):
        found[option.host_id].append(option)
    return found


@dataclasses.dataclass
class _Changes:
    """Collects the changes to one IP version's rows, to run them in few statements."""

    version: int
    fields: list[Json] = dataclasses.field(default_factory=list)
    deleted: list[int] = dataclasses.field(default_factory=list)
    moved: list[Json] = dataclasses.field(default_factory=list)
    added: list[Json] = dataclasses.field(default_factory=list)

    def _overlay(self, new: reservations.Reservation | None) -> overlays.Overlay:
        return overlays.build(new, self.version) if new else overlays.Overlay()

    def set_fields(
        self,
        row: Any,
        new: reservations.Reservation | None,
        before: ledger.Entry | None,
    ) -> tuple[overlays.Fields, list[Json]]:
        """Return the row's new fields, and the ledger's record of what they cover."""
        now = {name: getattr(row, name) for name in overlays.COLUMNS[self.version]}
        theirs = overlays.uncover(now, self._covered(row, before), self.version)
        try:
            fields, covered = overlays.cover(theirs, self._overlay(new), self.version)
        except reservations.InvalidReservation as error:
            raise reservations.InvalidReservation(
                f'reservation for {row.dhcp_identifier.hex(":")}: {error}'
            ) from None
        if fields != now:
            self.fields.append({'id': row.host_id, **fields})
        place = {'version': self.version, 'host': row.host_id, 'subnet': row.subnet}
        return fields, [place | {'fields': covered}] if covered else []

    def _covered(self, row: Any, before: ledger.Entry | None) -> overlays.Covered:
        """Return the operator's values that our last write covered in this row."""
        # Look for the row by its id, then by its subnet. Either may have changed: Kea's
        # reservation-update gives a row a new id, and an operator's UPDATE may move it
        # to another subnet.
        for key, value in (('host', row.host_id), ('subnet', row.subnet)):
            for record in before.covered if before else ():
                if (record['version'], record[key]) == (self.version, value):
                    return record['fields']
        return {}

    def set_options(
        self, row: Any, new: reservations.Reservation | None, options: list[Any]
    ) -> int:
        """Plan the changes to a row's options. Return how many it will then have."""
        space = f'dhcp{self.version}'
        # Kea takes an option with no space to be in the main one.
        aside = {space: ASIDE, None: f'{ASIDE}-null', '': f'{ASIDE}-empty'}
        back = {there: here for here, there in aside.items()}
        ours = self._overlay(new).options
        missing = dict(ours)
        count = len(options)
        for option in options:
            if ledger.is_mark(option.user_context):
                if missing.get(option.code) == (option.value, option.persistent):
                    del missing[option.code]
                else:
                    self.deleted.append(option.option_id)
                    count -= 1
            elif option.space in (moves := aside if option.code in ours else back):
                self.moved.append(
                    {'id': option.option_id, 'space': moves[option.space]}
                )
        self.added += [
            {
                'host_id': row.host_id,
                'scope_id': tables.HOST_SCOPE,
                'space': space,
                'code': code,
                'value': value,
                'persistent': persistent,
                'user_context': ledger.MARK,
            }
            for code, (value, persistent) in missing.items()
        ]
        return count + len(missing)

    def execute(self, connection: sa.Connection) -> None:
        table = tables.options[self.version]
        if self.deleted:
            connection.execute(
                table.delete().where(table.c.option_id.in_(self.deleted))
            )
        for statement, rows in (
            (hosts.update().where(hosts.c.host_id == sa.bindparam('id')), self.fields),
            (table.update().where(table.c.option_id == sa.bindparam('id')), self.moved),
            (tables.insert_options(connection, self.version), self.added),
        ):
            if rows:
                connection.execute(statement, rows)


def _release(connection: sa.Connection, version: int, rows: Sequence[Any]) -> None:
    """Delete rows that we made, unless the operator has since put something in them.

    Such a row loses our mark instead, and so becomes the operator's.
    """
    if not rows:
        return
    these = hosts.c.host_id.in_([row.host_id for row in rows])
    subnet = tables.subnet_id[version]
    ours = ('host_id', 'dhcp_identifier', 'dhcp_identifier_type', 'user_context')
    used: list[sa.ColumnElement[bool]] = [
        column.is_not(None)
        for column in hosts.c
        if column.name not in (*ours, subnet.name)
    ]
    used += [
        sa.exists().where(table.c.host_id == hosts.c.host_id)
        for table in (tables.ipv6_reservations, *tables.options.values())
    ]
    # Not a part of the DELETE: MariaDB's trigger may not touch a table that it reads.
    query = sa.select(hosts.c.host_id).where(
        these, sa.or_(subnet != tables.GLOBAL, *used)
    )
    kept = hosts.c.host_id.in_(connection.scalars(query).all())
    connection.execute(hosts.update().where(kept).values(user_context=None))
    connection.execute(hosts.delete().where(these, ~kept))
