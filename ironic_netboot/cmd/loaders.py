"""``ironic-netboot loaders``: fills a folder with iPXE, shim and GRUB."""

import argparse
import dataclasses
import json
import pathlib
import re

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.common import exception
from ironic_netboot.common import redact

__all__: list[str] = []

_ARCHITECTURES = ('x86_64', 'aarch64')


def _suite(text: str) -> str:
    if not re.fullmatch(r'[a-z]+', text):
        raise argparse.ArgumentTypeError(f'{text!r} is no codename, such as trixie')
    return text


def _folder(text: str) -> pathlib.Path:
    if not (text and pathlib.Path(text).is_dir()):
        raise argparse.ArgumentTypeError(f'{text!r} is no folder')
    return pathlib.Path(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Copy iPXE, shim and GRUB from the distribution's packages into a folder, "
        'under the names that DHCP gives out, with the root scripts. Installs nothing.'
    )
    parser.epilog = 'Exit status: 1 if a file that the site uses is missing or unfit.'
    parser.add_argument(
        'folder', nargs='?', metavar='FOLDER', help='default: [netboot]loaders_dir'
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument(
        '--arch',
        action='append',
        choices=_ARCHITECTURES,
        help='only this architecture; may be repeated (default: both)',
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        '--suite',
        type=_suite,
        metavar='CODENAME',
        help="another release of this host's distribution, such as trixie",
    )
    source.add_argument(
        '--from',
        dest='unpacked',
        action='append',
        default=[],
        type=_folder,
        metavar='ROOT',
        help='download nothing, and look in packages that are unpacked there, or '
        'with / in those installed; may be repeated',
    )
    parser.add_argument(
        '--replace',
        action='store_true',
        help='overwrite files that something else wrote',
    )
    parser.add_argument('--json', action='store_true', help='print JSON')
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    ironic_conf.load(args.config_sources)
    # Ironic's modules read options as they are imported.
    from ironic_netboot.conf import CONF
    from ironic_netboot.loaders import catalog
    from ironic_netboot.loaders import folder

    target = args.folder or CONF.netboot.loaders_dir
    if not target:
        raise exception.NetbootError('name a FOLDER, or set [netboot]loaders_dir')
    architectures = [catalog.ARCHITECTURES[x] for x in dict.fromkeys(args.arch or ())]
    request = folder.Request(
        pathlib.Path(target), architectures, args.suite, args.unpacked, args.replace
    )
    outcomes = []
    for each in folder.fill(request):
        outcomes.append(each)
        if not args.json:
            print(f'{each.result:9}  {each.name:16}  {each.what}', flush=True)
            if each.remark:
                label = 'PROBLEM' if each.is_problem else 'note'
                print(f'{"":11}{label}: {redact.printable(each.remark)}')
    if args.json:
        print(json.dumps([dataclasses.asdict(each) for each in outcomes], indent=2))
    return int(any(each.is_problem for each in outcomes))
