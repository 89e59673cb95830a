"""Flags that several ``kea`` commands share."""

import argparse
from collections.abc import Callable
import os
import pathlib
from typing import TypeVar

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.common import exception
from ironic_netboot.common import mac
from ironic_netboot.kea import addresses
from ironic_netboot.kea import control

T = TypeVar('T')

Run = Callable[[argparse.Namespace], int]


def add_command(
    commands: argparse._SubParsersAction, name: str, summary: str, run: Run
) -> argparse.ArgumentParser:
    """Add a command that reads Ironic's options and prints a table or JSON."""
    parser = commands.add_parser(
        name, help=summary, description=f'{summary[0].upper()}{summary[1:]}.'
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument('--json', action='store_true', help='print JSON, not a table')
    parser.set_defaults(run=run)
    return parser


def load_options(args: argparse.Namespace) -> None:
    ironic_conf.load(args.config_sources)

    from ironic_netboot.conf import files

    for fault in files.repeated_options():
        raise exception.InvalidConfiguration(
            f'{fault}: keep one line, with commas between the values of a list'
        )


def add_versions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for version in control.VERSIONS:
        group.add_argument(
            f'-{version}',
            dest='versions',
            action='store_const',
            const=(version,),
            default=control.VERSIONS,
            help=f'only IPv{version}',
        )


def add_macs(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        '--mac',
        dest='macs',
        action='append',
        default=[],
        type=typed(_parse_mac),
        metavar='MAC',
        help='only those of this MAC; may be repeated',
    )


def add_subnet_details(
    parser: argparse.ArgumentParser, dns_help: str, required: bool = True
) -> None:
    parser.add_argument(
        '--pool',
        required=required,
        action='append',
        type=typed(addresses.Pool.parse),
        metavar='FIRST-LAST',
        help='addresses of the subnet to lease; may be repeated',
    )
    for flag, text in (
        ('--router', "the subnet's router (IPv4 only)"),
        ('--dns-server', dns_help),
    ):
        parser.add_argument(
            flag,
            action='extend',
            default=[],
            type=typed(parse_addresses),
            metavar='ADDRESS',
            help=f'{text}; may be repeated',
        )


def typed(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Have argparse report a parser's error beside the flag's name."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except exception.NetbootError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def parse_addresses(text: str) -> list[addresses.Address]:
    return [addresses.parse_address(each) for each in text.split(',')]


def parse_path(text: str) -> pathlib.Path:
    if not text:
        raise exception.InvalidConfiguration('the path is empty')
    return pathlib.Path(os.path.abspath(os.path.expanduser(text)))


def _parse_mac(text: str) -> mac.MAC:
    try:
        return mac.parse(text.strip())
    except ValueError:
        raise exception.InvalidConfiguration(f'{text!r} is not a MAC address') from None
