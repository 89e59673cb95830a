"""The last steps of ``kea config``, for a written and for a converted configuration."""

import argparse
from collections.abc import Collection
import json
import os
import pathlib

from ironic_netboot.cmd import kea_flags
from ironic_netboot.common import exception
from ironic_netboot.kea import duid
from ironic_netboot.kea.config import packaged
from ironic_netboot.kea.config import trial
from ironic_netboot.kea.options import Json

__all__: list[str] = []

#: Their names in the parsed arguments.
FLAGS = ('server_duid', 'program_dir', 'no_test')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--server-duid',
        type=kea_flags.typed(duid.parse),
        metavar='DUID',
        help='the DUID of the DHCPv6 server that this one replaces, so that its '
        'clients can renew',
    )
    group = parser.add_argument_group("Kea's test of the result")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument(
        '--program-dir',
        type=kea_flags.typed(kea_flags.parse_path),
        metavar='DIR',
        help='where kea-dhcp4 and kea-dhcp6 are (default: the installed ones)',
    )
    choice.add_argument(
        '--no-test',
        action='store_true',
        help='skip it, for a configuration that is meant for another Kea',
    )


def print_tested(
    built: Json, args: argparse.Namespace, urls: Collection[str]
) -> list[str]:
    """Print the configuration if Kea takes it. Return the notes for the operator.

    ``urls`` are the control channels that Ironic is told of.
    """
    version = 4 if 'Dhcp4' in built else 6
    daemon = built[f'Dhcp{version}']
    if own := getattr(args, 'server_duid', None):
        if version == 4:
            raise exception.InvalidConfiguration('--server-duid is for IPv6')
        daemon['server-id'] = {'persist': False} | duid.server_id(own)
    if args.state_dir == packaged.STATE_DIR:
        # Earlier releases put the socket there. A site that uses it keeps it.
        former = pathlib.Path(args.state_dir, f'kea{version}.sock')
        if f'unix://{former}' in urls or os.path.exists(former):
            trial.unix_socket(daemon)['socket-name'] = str(former)
    skips = getattr(args, 'no_test', False)
    notes = [] if skips else trial.run(built, getattr(args, 'program_dir', None))
    name = trial.unix_socket(daemon).get('socket-name')
    is_tested = not (skips or any(each.startswith(trial.NOT_TESTED) for each in notes))
    if name == str(packaged.control_socket(version)) and not is_tested:
        notes.append(f'if Kea refuses the path {name}, leave its folder out')
    print(json.dumps(built, indent=2))
    return notes
