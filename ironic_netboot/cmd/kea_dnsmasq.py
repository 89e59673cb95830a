"""``ironic-netboot kea config --from-dnsmasq``."""

import argparse
import json
import pathlib
import sys

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import convert
from ironic_netboot.dnsmasq import links

# The flags that go only with --from-dnsmasq, by their names in the parsed arguments.
OWN_FLAGS = {'server_address': '--server-address', 'ip_version': '-4 or -6'}
# The other arguments that may be given with it.
_SHARED = ('from_dnsmasq', 'state_dir', 'hooks_dir', 'config_sources', 'run')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("from dnsmasq's files, in place of the flags")
    group.add_argument(
        '--from-dnsmasq',
        type=pathlib.Path,
        metavar='FILE',
        help='convert this file and those that it names; lines that Kea cannot '
        'follow are listed on standard error',
    )
    group.add_argument(
        '--server-address',
        action='append',
        default=[],
        type=kea_flags.typed(links.parse),
        metavar='[IF=]ADDRESS/LENGTH',
        help="the server's address on an interface that it serves; may be repeated "
        "(default: this host's)",
    )
    versions = group.add_mutually_exclusive_group()
    for version in (4, 6):
        versions.add_argument(
            f'-{version}',
            dest='ip_version',
            action='store_const',
            const=version,
            help=f'convert the IPv{version} part of a file that has both',
        )


def print_config(args: argparse.Namespace, hooks_dir: pathlib.Path | None) -> int:
    for name, value in vars(args).items():
        if (
            name not in (*_SHARED, *OWN_FLAGS)
            and value not in (None, [])
            and value is not False
        ):
            raise exception.InvalidConfiguration(
                f'--{name.replace("_", "-")} does not go with --from-dnsmasq'
            )
    if args.config_sources:
        ironic_conf.load(args.config_sources)
    built, remarks = convert.convert(
        args.from_dnsmasq,
        args.ip_version,
        args.server_address,
        args.state_dir,
        hooks_dir,
    )
    print(json.dumps(built, indent=2))
    for remark in remarks:
        print(remark, file=sys.stderr)
    if args.config_sources:
        from ironic_netboot.dhcp import server_config

        for note in server_config.notes_on_conversion():
            kea_output.note(note)
    return 0
