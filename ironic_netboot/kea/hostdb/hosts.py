"""Reservations in Kea's SQL host database."""

from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Mapping

import sqlalchemy as sa

from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import fixed_addresses
from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import served_rows
from ironic_netboot.kea.hostdb import switch
from ironic_netboot.kea.hostdb.connector import DatabaseError as DatabaseError
from ironic_netboot.kea.hostdb.connector import UnsupportedSchema as UnsupportedSchema
from ironic_netboot.kea.hostdb.reservations import InvalidReservation
from ironic_netboot.kea.hostdb.reservations import Reservation
from ironic_netboot.kea.hostdb.reservations import Stored
from ironic_netboot.kea.hostdb.reservations import parse_mac

# MACs in one statement. More could exceed the time-out, or PostgreSQL's limit on
# parameters.
_BATCH = 250

_Entries = Mapping[bytes, ledger.Entry | None]
_Wanted = dict[bytes, Reservation | None]


class HostDatabase:
    """Reads and writes our reservations, and the switch for unknown machines.

    Each method is one transaction, and raises DatabaseError, or InvalidReservation with
    the MAC in its message. Keep the object for its pool of connections. Threads may
    share it.
    """

    def __init__(self, url: str, timeout: float = 5.0) -> None:
        self._connector = connector.Connector(url, timeout)

    def __str__(self) -> str:
        return str(self._connector.location)

    def close(self) -> None:
        self._connector.close()

    def series(self) -> str:
        """Return the Kea release that the schema belongs to, such as ``2.6``."""
        return self._connector.series()

    def apply(
        self, reservations: Iterable[Reservation], remove: Iterable[str] = ()
    ) -> None:
        """Replace whatever these MACs had, for both IP versions."""
        wanted = _wanted(reservations, remove)
        self._write(wanted, lambda _: wanted)

    def remove(self, macs: Iterable[str], node: str | None = None) -> None:
        """Remove these MACs' reservations, and restore the operator's own rows.

        With ``node``, a MAC that has passed to another node is left alone.
        """
        wanted = _wanted((), macs)

        def choose(entries: _Entries) -> _Wanted:
            return {
                mac: None
                for mac, entry in entries.items()
                if not (node and entry) or entry.reservation.node == node
            }

        self._write(wanted, choose)

    def compare_and_set(
        self,
        seen: Mapping[str, Stored],
        reservations: Iterable[Reservation] = (),
        remove: Iterable[str] = (),
    ) -> bool:
        """Apply all, or nothing if one of the MACs was written since ``seen``.

        ``seen`` is a ``listing``. Take it before reading whatever the change is based
        on. Return whether the change was applied.
        """
        wanted = _wanted(reservations, remove)
        expected = {
            mac: seen[mac.hex(':')].revision for mac in wanted if mac.hex(':') in seen
        }

        def choose(entries: _Entries) -> _Wanted | None:
            found = {mac: entry and entry.revision for mac, entry in entries.items()}
            return wanted if found == expected else None

        return self._write(wanted, choose)

    def listing(self, macs: Iterable[str] | None = None) -> dict[str, Stored]:
        """Return our reservations by MAC: all, or those of these MACs."""
        keys = None if macs is None else [_key(mac) for mac in macs]

        def read(connection: sa.Connection) -> dict[str, Stored]:
            entries = ledger.read(connection, keys)
            listed = (each.reservation for each in entries.values() if each)
            digests = served_rows.digests(connection, keys, listed)
            return {
                mac.hex(':'): Stored(
                    entry.reservation, entry.revision, entry.digest == digests.get(mac)
                )
                for mac, entry in sorted(entries.items())
                if entry
            }

        return self._connector.run(read)

    def fixed_rows(self, version: int) -> list[fixed_addresses.Row]:
        """Return the operator's rows that are in a subnet or fix an address."""
        return self._connector.run(lambda each: fixed_addresses.read(each, version))

    def answers_unknown(self) -> bool:
        return self._connector.run(switch.read)

    def set_answers_unknown(self, answer: bool) -> None:
        """Say whether machines with no reservation get DHCP.

        Kea 3.0 obeys at once, on DHCPv6 by withholding the boot file. Older ones
        always answer.
        """
        self._connector.run(lambda connection: switch.write(connection, answer))

    def _write(
        self, macs: _Wanted, choose: Callable[[_Entries], _Wanted | None]
    ) -> bool:
        """Lock the MACs' ledger entries, and write what ``choose`` makes of them.

        Return False if ``choose`` returns None, which calls the write off.
        """

        def work(connection: sa.Connection) -> bool:
            entries = ledger.read(connection, list(macs), lock=True)
            wanted = choose(entries)
            if not wanted:
                return wanted is not None
            for mac, entry in entries.items():
                if entry is None:
                    raise self._connector.location.error(
                        f'the ledger row of {mac.hex(":")} is not in format '
                        f'{ledger.FORMAT}: a newer ironic-netboot may have '
                        'written it'
                    )
            ordered = sorted(wanted)
            for start in range(0, len(ordered), _BATCH):
                part = {mac: wanted[mac] for mac in ordered[start : start + _BATCH]}
                ledger.claim(connection, [m for m in part if m not in entries])
                ledger.write(connection, served_rows.write(connection, part, entries))
            return True

        return self._connector.run(work) if macs else True


def _key(mac: str) -> bytes:
    return bytes.fromhex(parse_mac(mac).replace(':', ''))


def _wanted(reservations: Iterable[Reservation], remove: Iterable[str]) -> _Wanted:
    wanted: _Wanted = dict.fromkeys(map(_key, remove))
    for reservation in reservations:
        if _key(reservation.mac) in wanted:
            raise InvalidReservation(f'{reservation.mac} is given twice')
        wanted[_key(reservation.mac)] = reservation
    return wanted
