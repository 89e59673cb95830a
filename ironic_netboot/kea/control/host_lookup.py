"""The reservations that a running server has for a MAC, whoever wrote them."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import dataclasses
import functools
import ipaddress
import itertools
import re
from typing import Self

import sqlalchemy as sa

from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.options import Json


@dataclasses.dataclass(frozen=True)
class Host:
    url: str
    ip_version: int
    mac: str
    #: 0 for a global reservation.
    subnet_id: int
    addresses: tuple[str, ...]
    hostname: str | None
    classes: tuple[str, ...]

    @classmethod
    def from_kea(
        cls, daemon: control.Daemon, mac: str, subnet_id: int, entry: Json
    ) -> Self:
        fixed = [entry.get('ip-address'), *entry.get('ip-addresses', [])]
        return cls(
            daemon.url,
            daemon.version,
            mac,
            subnet_id,
            tuple(sorted(each for each in fixed if each and each != '0.0.0.0')),
            entry.get('hostname') or None,
            tuple(entry.get('client-classes', ())),
        )


def on_each_server(
    client: control.Client,
    macs: Sequence[str],
    versions: Sequence[int],
    connect: Callable[[], connector.Connector],
    on_gap: Callable[[control.ControlError], object],
) -> list[Host]:
    """Ask every daemon that answers.

    :param connect: Called at most once, and only if a daemon cannot tell by itself.
    """
    with contextlib.ExitStack() as stack:

        @functools.cache
        def database() -> connector.Connector:
            return stack.enter_context(contextlib.closing(connect()))

        def of_daemon(daemon: control.Daemon) -> list[Host]:
            return [
                host
                for mac in dict.fromkeys(macs)
                for host in get(daemon, mac, database)
            ]

        return control.for_versions(
            lambda version: list(itertools.chain(*client.ask_each(version, of_daemon))),
            versions,
            on_gap,
        )


def get(
    daemon: control.Daemon,
    mac: str,
    database: Callable[[], connector.Connector],
) -> list[Host]:
    """Ask with ``reservation-get``, or else read what that command would read.

    :param database: Called only if the daemon lacks the command, as before Kea 3.0,
        and has a host database.
    """
    running = daemon.config_get()
    scopes = {tables.GLOBAL: running}
    scopes |= {each['id']: each for each in control.subnets_of(running)}
    try:
        found = [(scope, _ask(daemon, mac, scope)) for scope in scopes]
    except control.Unsupported:
        entries = {}
        if running.get('hosts-databases'):
            entries = database().run(lambda each: _read(each, daemon.version, mac))
        # Kea looks in its own file first.
        entries |= dict(_in_file(scopes, mac))
        found = [(scope, entries.get(scope, {})) for scope in scopes]
    return [Host.from_kea(daemon, mac, scope, entry) for scope, entry in found if entry]


def _ask(daemon: control.Daemon, mac: str, scope: int) -> Json:
    return daemon.call(
        'reservation-get',
        {'subnet-id': scope, 'identifier-type': 'hw-address', 'identifier': mac},
    )


def _in_file(scopes: dict[int, Json], mac: str) -> Iterator[tuple[int, Json]]:
    for scope, holder in scopes.items():
        for entry in holder.get('reservations', []):
            if entry.get('hw-address') == mac:
                yield scope, entry


def _read(connection: sa.Connection, version: int, mac: str) -> dict[int, Json]:
    identifier = bytes.fromhex(mac.replace(':', ''))
    scope = tables.subnet_id[version]
    rows = connection.execute(
        sa.select(tables.hosts).where(
            tables.identified(tables.BY_MAC, [identifier]), scope.is_not(None)
        )
    )
    return {
        row[scope.name]: {
            'hostname': row['hostname'],
            'client-classes': re.findall(
                r'[^,\s]+', row[f'dhcp{version}_client_classes'] or ''
            ),
            'ip-addresses': _addresses(connection, version, row),
        }
        for row in rows.mappings().all()
    }


def _addresses(
    connection: sa.Connection, version: int, row: sa.RowMapping
) -> list[str]:
    if version == 4:
        return [str(ipaddress.IPv4Address(row['ipv4_address'] or 0))]
    table = tables.ipv6_reservations
    # Type 0 is an address, and 2 a delegated prefix.
    query: sa.Select = sa.select(sa.column('address')).where(
        table.c.host_id == row['host_id'], sa.column('type') == 0
    )
    # The column is text up to Kea 2.2, and bytes or inet later.
    return [str(ipaddress.IPv6Address(each)) for each in connection.scalars(query)]
