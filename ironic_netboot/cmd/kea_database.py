"""The ``kea`` commands for reservations and their database.

They import SQLAlchemy late, because ``--help`` does not need it.
"""

import argparse
import contextlib
import dataclasses
import functools
import itertools
import json
import uuid

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import reservations


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = kea_flags.add_command(
        commands,
        'reservations',
        "list what Ironic has put in Kea's host database",
        _reservations,
    )
    kea_flags.add_versions(parser)
    kea_flags.add_macs(parser)
    source = parser.add_mutually_exclusive_group()
    source.add_argument('--node', metavar='UUID', help='only those of this node')
    source.add_argument(
        '--servers',
        action='store_true',
        help='show instead what each server has for the MACs, whoever wrote it',
    )

    parser = kea_flags.add_command(
        commands,
        'init-db',
        "give the empty database in [kea]hosts_connection Kea's schema",
        _init_db,
    )
    parser.add_argument(
        '--kea-admin',
        default='kea-admin',
        metavar='PROGRAM',
        help='the kea-admin of the Kea that will read it (default: the installed one)',
    )


def _init_db(args: argparse.Namespace) -> int:
    ironic_conf.load(args.config_sources)

    from ironic_netboot.conf import CONF
    from ironic_netboot.dhcp import settings
    from ironic_netboot.kea.hostdb import admin

    url = settings.hosts_connection()
    result = admin.init_db(url, CONF.kea.timeout, args.kea_admin)
    print(json.dumps({'result': result}) if args.json else result)
    return 0


def _reservations(args: argparse.Namespace) -> int:
    if args.servers and not args.macs:
        raise exception.InvalidConfiguration('--servers needs --mac')
    node = None if args.node is None else _node(args.node)
    ironic_conf.load(args.config_sources)
    if args.servers:
        return _on_servers(args)

    from ironic_netboot.dhcp import settings

    with contextlib.closing(settings.host_database()) as database:
        listing = database.listing(args.macs or None)
    rows = [
        row
        for stored in listing.values()
        if node in (None, stored.reservation.node)
        for row in _rows(stored, args.versions)
    ]
    columns = ('mac', 'node', 'state', 'ip_version', 'loader', 'script_url')
    kea_output.show(rows, columns, args.json)
    return 0


def _node(text: str) -> str:
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise exception.InvalidConfiguration(f"{text!r} is not a node's UUID") from None


def _rows(
    stored: reservations.Stored, versions: tuple[int, ...]
) -> list[kea_output.Row]:
    """One for each IP version with boot options, or one for a MAC that has none."""
    reservation = stored.reservation
    boots: dict[int | None, reservations.Boot] = {
        version: boot for version in versions if (boot := reservation.boot(version))
    }
    state = 'silenced' if reservation.silenced else 'boot' if boots else 'known'
    return [
        {
            'mac': reservation.mac,
            'node': reservation.node,
            'state': state if stored.intact else 'altered',
            'ip_version': version,
            **vars(boot),
            'options': {each.code: each.value.hex() for each in boot.options},
        }
        for version, boot in (boots or {None: reservations.Boot()}).items()
    ]


def _on_servers(args: argparse.Namespace) -> int:
    from ironic_netboot.conf import CONF
    from ironic_netboot.dhcp import settings
    from ironic_netboot.kea.control import host_lookup
    from ironic_netboot.kea.hostdb import connector as host_connection

    client = settings.control_client()
    with contextlib.ExitStack() as stack:

        @functools.cache
        def database() -> host_connection.Connector:
            url = settings.hosts_connection()
            connector = host_connection.Connector(url, CONF.kea.timeout)
            return stack.enter_context(contextlib.closing(connector))

        def of_daemon(daemon: control.Daemon) -> list[kea_output.Row]:
            return [
                dataclasses.asdict(host)
                for mac in dict.fromkeys(args.macs)
                for host in host_lookup.get(daemon, mac, database)
            ]

        rows = control.for_versions(
            lambda version: list(itertools.chain(*client.ask_each(version, of_daemon))),
            args.versions,
            kea_output.note,
        )
    columns = [field.name for field in dataclasses.fields(host_lookup.Host)]
    kea_output.show(rows, columns, args.json)
    return 0
