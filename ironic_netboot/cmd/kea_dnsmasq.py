"""``ironic-netboot kea config --from-dnsmasq``."""

import argparse
import pathlib
import sys

from ironic_netboot.cmd import kea_finish
from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.dnsmasq import convert
from ironic_netboot.dnsmasq import links
from ironic_netboot.dnsmasq import report

# The flags that go only with --from-dnsmasq, by their names in the parsed arguments.
OWN_FLAGS = {
    'server_address': '--server-address',
    'ip_version': '-4 or -6',
    'strict': '--strict',
}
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
    group.add_argument(
        '--strict',
        action='store_true',
        help='fail if Kea would answer other clients than dnsmasq, or give one '
        'another address or boot file',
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
            name not in (*_SHARED, *OWN_FLAGS, *kea_finish.FLAGS)
            and value not in (None, [])
            and value is not False
        ):
            raise exception.InvalidConfiguration(
                f'--{name.replace("_", "-")} does not go with --from-dnsmasq'
            )
    built, remarks = convert.convert(
        args.from_dnsmasq,
        args.ip_version,
        args.server_address,
        args.state_dir,
        hooks_dir,
    )
    urls, notes = [], []
    if args.config_sources:
        kea_flags.load_options(args)

        from ironic_netboot.dhcp import server_config

        urls = server_config.control_urls()
        notes = list(server_config.notes_on_conversion())
    serious = {each.line for each in remarks if each.serious}
    fails = bool(serious) and getattr(args, 'strict', False)
    if not fails:
        notes += kea_finish.print_tested(built, args, urls)
    # The serious ones come last, where the operator looks first.
    for remark in sorted(remarks, key=lambda each: each.serious):
        print(redact.printable(str(remark)), file=sys.stderr)
    for note in notes:
        kea_output.note(note)
    if fails:
        raise exception.InvalidConfiguration(
            f'--strict refuses the lines that are marked {report.SERIOUS}'
        )
    return 0
