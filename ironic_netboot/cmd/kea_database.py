"""The ``kea`` commands for reservations and their database.

They import SQLAlchemy late, because ``--help`` does not need it.
"""

import argparse
import contextlib
import dataclasses
import json
import uuid

from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.kea.hostdb import summary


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
    kea_flags.load_options(args)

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
    kea_flags.load_options(args)
    if args.servers:
        return _on_servers(args)

    from ironic_netboot.dhcp import settings

    with contextlib.closing(settings.host_database()) as database:
        listing = database.listing(args.macs or None)
    rows = [_row(line) for line in summary.lines(listing.values(), args.versions, node)]
    columns = ('mac', 'node', 'state', 'ip_version', 'loader', 'script_url')
    kea_output.show(rows, columns, args.json)
    return 0


def _node(text: str) -> str:
    try:
        return str(uuid.UUID(text))
    except ValueError:
        raise exception.InvalidConfiguration(f"{text!r} is not a node's UUID") from None


def _row(line: summary.Line) -> kea_output.Row:
    return {
        'mac': line.mac,
        'node': line.node,
        'state': line.state,
        'ip_version': line.ip_version,
        **vars(line.boot),
        'options': {each.code: each.value.hex() for each in line.boot.options},
    }


def _on_servers(args: argparse.Namespace) -> int:
    from ironic_netboot.dhcp import settings
    from ironic_netboot.kea.control import host_lookup

    found = host_lookup.on_each_server(
        settings.control_client(),
        args.macs,
        args.versions,
        settings.database_connector,
        kea_output.note,
    )
    rows = [dataclasses.asdict(host) for host in found]
    columns = [field.name for field in dataclasses.fields(host_lookup.Host)]
    kea_output.show(rows, columns, args.json)
    return 0
