"""The ``kea`` commands that move leases between dnsmasq's file and Kea's."""

import argparse
import collections
from collections.abc import Iterable
import json
import os
import pathlib
import time

from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.dnsmasq import lease_file
from ironic_netboot.dnsmasq import lease_move
from ironic_netboot.dnsmasq.lease_move import Result

__all__: list[str] = []

_DEFAULT_CONFIG = '/etc/kea/kea-dhcp{}.conf'


def add_commands(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        'import-leases',
        help="add dnsmasq's leases to those of a stopped Kea",
        description="Add dnsmasq's leases to the lease files of a stopped Kea.",
    )
    parser.add_argument(
        'file',
        type=pathlib.Path,
        metavar='FILE',
        help=f"dnsmasq's lease file, such as {lease_file.DEFAULT_PATH}",
    )
    _add_configs(parser)
    parser.add_argument(
        '--json', action='store_true', help='print what became of each line, as JSON'
    )
    parser.set_defaults(run=_import)

    parser = commands.add_parser(
        'export-leases',
        help="print Kea's leases as dnsmasq's lease file",
        description="Print the leases in Kea's files as dnsmasq's lease file.",
    )
    _add_configs(parser)
    parser.set_defaults(run=_export)


def _add_configs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--kea-config',
        action='append',
        type=pathlib.Path,
        metavar='FILE',
        help='the configuration of kea-dhcp4 or kea-dhcp6; repeat it for both '
        '(default: those in /etc/kea)',
    )


def _servers(
    given: list[pathlib.Path] | None, versions: Iterable[int]
) -> dict[int, lease_move.Server]:
    """Without ``given`` files, read the usual ones of these IP versions."""
    servers: dict[int, lease_move.Server] = {}
    for path in given or [pathlib.Path(_DEFAULT_CONFIG.format(v)) for v in versions]:
        server = lease_move.Server(path)
        if servers.setdefault(server.version, server) is not server:
            raise exception.InvalidConfiguration(
                f'--kea-config names two files for kea-dhcp{server.version}'
            )
    return servers


def _import(args: argparse.Namespace) -> int:
    contents = lease_file.read(args.file)
    now = int(time.time())
    # The other daemon may be as its package left it, and running.
    servers = _servers(args.kea_config, lease_move.live_versions(contents, now))
    outcomes = lease_move.to_kea(contents, servers, now)
    counts = collections.Counter(each.result for each in outcomes)
    if args.json:
        print(json.dumps(list(map(_row, outcomes)), indent=2))
    else:
        for each in (each for each in outcomes if each.reason):
            where = redact.printable(f'{args.file}:{each.line}')
            address = f'{each.address}: ' if each.address else ''
            print(f'{where}: {address}{each.result.value}: {each.reason}')
        print(', '.join(f'{counts[each]} {each.value}' for each in Result))
    has_ipv6 = any(each.address.version == 6 for each in contents.leases.values())
    own = contents.server_duid
    if has_ipv6 and own and 6 in servers and servers[6].duid != own:
        kea_output.note(
            'IPv6 clients renew only with the server that they know, and else wait to '
            f'rebind: write the configuration with --server-duid {own.hex(":")}'
        )
    return int(bool(counts[Result.UNUSABLE]))


def _row(outcome: lease_move.Outcome) -> kea_output.Row:
    return {
        'line': outcome.line,
        'address': str(outcome.address) if outcome.address else None,
        'result': outcome.result.value,
        'reason': outcome.reason or None,
    }


def _export(args: argparse.Namespace) -> int:
    installed = [v for v in (4, 6) if os.path.exists(_DEFAULT_CONFIG.format(v))]
    servers = _servers(args.kea_config, installed or [4])
    paths = [str(each.lease_path) for each in servers.values()]
    if not any(map(os.path.exists, paths)):
        raise exception.NetbootError(f'found no lease file at {" or ".join(paths)}')
    # A list, so that an error leaves no half of a file.
    lines = list(lease_move.to_dnsmasq(servers, int(time.time())))
    print(''.join(f'{each}\n' for each in lines), end='')
    return 0
