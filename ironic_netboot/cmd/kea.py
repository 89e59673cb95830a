"""``ironic-netboot kea``."""

import argparse
from collections.abc import Callable
import json
import os
import pathlib
import sys
from typing import TypeVar

from ironic_netboot import exception
from ironic_netboot.cmd import ironic_conf
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config

T = TypeVar('T')

_RELAYED_SUBNET = 'CIDR,FIRST-LAST[,ROUTER]'


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    command = commands.add_parser(
        'config',
        help='print a configuration for Kea',
        description='Print a complete configuration for kea-dhcp4, or for '
        'kea-dhcp6 if the subnet is IPv6.',
    )
    ironic_conf.add_arguments(command)
    _add_network_arguments(command)
    _add_overrides(command)
    command.set_defaults(run=_print_config)


def _add_network_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--interface', required=True, metavar='IF', help='where Kea listens'
    )
    parser.add_argument(
        '--subnet',
        required=True,
        type=_flag_type(addresses.parse_network),
        metavar='CIDR',
        help='the subnet on that interface',
    )
    parser.add_argument(
        '--pool',
        required=True,
        action='append',
        type=_flag_type(addresses.Pool.parse),
        metavar='FIRST-LAST',
        help='addresses of the subnet to lease; may be repeated',
    )
    for flag, text in (
        ('--router', "the subnet's router (IPv4 only)"),
        ('--dns-server', 'a DNS server for all subnets'),
    ):
        parser.add_argument(
            flag,
            action='extend',
            default=[],
            type=_flag_type(_parse_addresses),
            metavar='ADDRESS',
            help=f'{text}; may be repeated',
        )
    parser.add_argument(
        '--relayed-subnet',
        action='append',
        default=[],
        type=_flag_type(_parse_relayed_subnet),
        metavar=_RELAYED_SUBNET,
        help='a subnet behind a DHCP relay, its pool and, on IPv4, its router; '
        'may be repeated',
    )
    parser.add_argument(
        '--listen-address',
        type=_flag_type(addresses.parse_address),
        metavar='ADDRESS',
        help="the interface's address that relays send to; IPv6 relays need it",
    )
    parser.add_argument(
        '--state-dir',
        type=_flag_type(_parse_folder),
        metavar='DIR',
        help="where Kea keeps its leases and control socket (default: Kea's own "
        'lease file, and no socket)',
    )


def _add_overrides(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("in place of Ironic's options")
    group.add_argument(
        '--tftp-server',
        metavar='ADDRESS',
        help='serves the loaders to PXE firmware (default: [pxe]tftp_server)',
    )
    group.add_argument(
        '--loader-url',
        metavar='URL',
        help='the folder of loaders for UEFI HTTP boot (default: [deploy]http_url)',
    )
    group.add_argument(
        '--root-script-url',
        metavar='URL',
        help='the script that iPXE runs (default: /v1/boot/boot.ipxe on the API)',
    )


def _flag_type(parse: Callable[[str], T]) -> Callable[[str], T]:
    """Have argparse report a parser's error beside the flag's name."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except exception.NetbootError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _parse_addresses(text: str) -> list[addresses.Address]:
    return [addresses.parse_address(each) for each in text.split(',')]


def _parse_folder(text: str) -> pathlib.Path:
    if not text:
        raise exception.InvalidConfiguration('the path is empty')
    return pathlib.Path(os.path.abspath(os.path.expanduser(text)))


def _parse_relayed_subnet(text: str) -> addresses.Subnet:
    if ',' not in text:
        raise exception.InvalidConfiguration(f'{text!r} is not {_RELAYED_SUBNET}')
    network, pool, *routers = text.split(',')
    subnet = addresses.Subnet(
        addresses.parse_network(network),
        (addresses.Pool.parse(pool),),
        tuple(map(addresses.parse_address, routers)),
        relayed=True,
    )
    if subnet.network.version == 4 and not routers:
        raise exception.InvalidConfiguration(
            f'{text!r} names no router, so its clients could not leave the subnet'
        )
    return subnet


def _print_config(args: argparse.Namespace) -> int:
    local = addresses.Subnet(args.subnet, tuple(args.pool), tuple(args.router))
    ironic_conf.load(args.config_sources)

    from ironic_netboot.dhcp import site

    server = config.Server(
        interface=args.interface,
        subnets=(local, *args.relayed_subnet),
        plan=site.boot_plan(
            args.subnet.version, args.tftp_server, args.loader_url, args.root_script_url
        ),
        dns_servers=tuple(args.dns_server),
        listen_address=args.listen_address,
        state_dir=args.state_dir,
    )
    if server.version == 6 and args.relayed_subnet and not args.listen_address:
        raise exception.InvalidConfiguration(
            'an IPv6 --relayed-subnet needs --listen-address: without it kea-dhcp6 '
            'hears only its own link'
        )
    print(json.dumps(config.build(server), indent=2))
    _note_gaps(server.plan)
    return 0


def _note_gaps(plan: boot.Plan) -> None:
    notes = []
    if boot.Firmware.ARM64 not in plan.loaders:
        notes.append(
            'arm64 firmware gets no loader: '
            '[pxe]ipxe_bootfile_name_by_arch has no aarch64 entry'
        )
    if not plan.loader_url:
        notes.append('UEFI HTTP boot gets no loader: [deploy]http_url is not set')
    for note in notes:
        print(f'ironic-netboot: note: {note}', file=sys.stderr)
