"""``ironic-netboot kea config``."""

import argparse
import functools
import pathlib

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import kea_dnsmasq
from ironic_netboot.cmd import kea_finish
from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.cmd import kea_site
from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import hooks
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.config import http_sockets
from ironic_netboot.kea.config.request import Request

_RELAYED_SUBNET = 'CIDR,FIRST-LAST[,ROUTER]'
# The keys of fixed_addresses.SETTINGS. Importing that module, and SQLAlchemy with it,
# would slow --help down.
_FIXED_ADDRESSES = ('anywhere', 'outside-pools', 'none')


def add_commands(commands: argparse._SubParsersAction) -> None:
    command = commands.add_parser(
        'config',
        help='print a configuration for Kea',
        description='Print a complete configuration for kea-dhcp4, or for '
        'kea-dhcp6 if the subnet is IPv6.',
    )
    ironic_conf.add_arguments(command)
    _add_network_arguments(command)
    kea_site.add_arguments(command)
    _add_overrides(command)
    _add_pair_arguments(command)
    _add_control_arguments(command)
    command.add_argument(
        '--duid-reservations',
        action='store_true',
        help='also serve your own DHCPv6 rows in the host database that name a DUID',
    )
    command.add_argument(
        '--fixed-addresses',
        choices=_FIXED_ADDRESSES,
        help='where your own rows in the host database fix addresses; the others '
        'save Kea one and two of its three queries a packet (default: anywhere)',
    )
    kea_finish.add_arguments(command)
    kea_dnsmasq.add_arguments(command)
    command.set_defaults(run=functools.partial(_run, command))


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.from_dnsmasq:
        hooks_dir = args.hooks_dir and hooks.choose(args.hooks_dir)
        return kea_dnsmasq.print_config(args, hooks_dir)
    for name, flag in kea_dnsmasq.OWN_FLAGS.items():
        if getattr(args, name) and not (name == 'strict' and args.keep_dnsmasq):
            parser.error(f'{flag} needs --from-dnsmasq')
    needed = ('interface', 'subnet', *(() if args.keep_dnsmasq else ('pool',)))
    if missing := [f'--{name}' for name in needed if getattr(args, name) is None]:
        parser.error(f'the following arguments are required: {", ".join(missing)}')
    return _print_config(args)


def _add_network_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--interface', metavar='IF', help='where Kea listens')
    parser.add_argument(
        '--subnet',
        type=kea_flags.typed(addresses.parse_network),
        metavar='CIDR',
        help='the subnet on that interface',
    )
    kea_flags.add_subnet_details(parser, 'a DNS server for all subnets', required=False)
    parser.add_argument(
        '--relayed-subnet',
        action='append',
        default=[],
        type=kea_flags.typed(_parse_relayed_subnet),
        metavar=_RELAYED_SUBNET,
        help='a subnet behind a DHCP relay, its pool and, on IPv4, its router; '
        'may be repeated',
    )
    parser.add_argument(
        '--listen-address',
        type=kea_flags.typed(addresses.parse_address),
        metavar='ADDRESS',
        help="the interface's address at which Kea listens, if it has several; IPv6 "
        'relays need it',
    )
    parser.add_argument(
        '--state-dir',
        type=kea_flags.typed(kea_flags.parse_path),
        metavar='DIR',
        help='where Kea keeps its leases and control socket; /var/lib/kea suits a '
        "packaged Kea (default: Kea's own lease file, and no socket)",
    )


def _add_overrides(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("in place of Ironic's options")
    group.add_argument(
        '--tftp-server',
        metavar='ADDRESS',
        help='serves the loaders to PXE firmware '
        '(default: [kea]tftp_server or [pxe]tftp_server)',
    )
    group.add_argument(
        '--loader-url',
        metavar='URL',
        help='the folder of loaders for UEFI HTTP boot '
        '(default: [kea]loader_url or [deploy]http_url)',
    )
    group.add_argument(
        '--root-script-url',
        metavar='URL',
        help='the script that iPXE runs (default: /v1/boot/boot.ipxe on the API)',
    )


def _add_pair_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('a pair of servers')
    group.add_argument('--ha-mode', choices=ha.MODES, help='how the two share the work')
    group.add_argument(
        '--ha-peer',
        action='append',
        default=[],
        type=kea_flags.typed(ha.Peer.parse),
        metavar='NAME=URL',
        help='a server, and where it listens for its partner; give both, '
        'the primary first',
    )
    group.add_argument(
        '--ha-name', metavar='NAME', help='the server that this configuration is for'
    )
    group.add_argument(
        '--ha-failover-after',
        type=int,
        metavar='SECONDS',
        help='how long a silent partner is waited for '
        f'(default: {ha.DEFAULT_FAILOVER_AFTER})',
    )


def _add_control_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hooks and control, with paths on Kea's host")
    path = kea_flags.typed(_parse_plain_path)
    group.add_argument(
        '--hooks-dir',
        type=path,
        metavar='DIR',
        help="Kea's hook libraries (default: the installed ones, for a host "
        'database, a pair or --http-socket)',
    )
    group.add_argument(
        '--http-socket',
        type=kea_flags.typed(http_sockets.Listener.parse),
        metavar='URL',
        help='where Kea 3 takes commands without a control agent, from '
        '[kea]username if that is set',
    )
    group.add_argument(
        '--http-login-file',
        type=path,
        metavar='FILE',
        help='holds USER:PASSWORD for --http-socket; Kea 3.2 takes no password in its '
        'configuration',
    )
    for flag, text in (
        ('--tls-ca', 'the authority that signed the partner and the clients'),
        ('--tls-cert', "this server's certificate"),
        ('--tls-key', "this server's private key"),
    ):
        group.add_argument(flag, type=path, metavar='FILE', help=f'for https: {text}')


def _parse_plain_path(text: str) -> pathlib.Path:
    path = kea_flags.parse_path(text)
    # Kea's JSON parser misreads or refuses the escapes for anything else.
    if not (str(path).isascii() and str(path).isprintable()):
        raise exception.InvalidConfiguration(f'{str(path)!r} is not printable ASCII')
    return path


def _parse_relayed_subnet(text: str) -> addresses.Subnet:
    if ',' not in text:
        raise exception.InvalidConfiguration(f'{text!r} is not {_RELAYED_SUBNET}')
    network, pool, *routers = text.split(',')
    return addresses.relayed_subnet(network, pool, routers)


def _print_config(args: argparse.Namespace) -> int:
    request = Request(
        interface=args.interface,
        subnet=addresses.Subnet(
            args.subnet, tuple(args.pool or ()), tuple(args.router)
        ),
        relayed_subnets=tuple(args.relayed_subnet),
        dns_servers=tuple(args.dns_server),
        ha_peers=tuple(args.ha_peer),
        ha_mode=args.ha_mode,
        ha_name=args.ha_name,
        ha_failover_after=args.ha_failover_after,
        listen_address=args.listen_address,
        site=kea_site.options_of(args),
        hosts=tuple(args.hosts),
        keep_dnsmasq=args.keep_dnsmasq,
        no_router=args.no_router,
        strict=args.strict,
        state_dir=args.state_dir,
        hooks_dir=args.hooks_dir,
        tftp_server=args.tftp_server,
        loader_url=args.loader_url,
        root_script_url=args.root_script_url,
        http_socket=args.http_socket,
        http_login_file=args.http_login_file,
        tls_ca=args.tls_ca,
        tls_cert=args.tls_cert,
        tls_key=args.tls_key,
        duid_reservations=args.duid_reservations,
        fixed_addresses=args.fixed_addresses,
    )
    kea_flags.load_options(args)

    from ironic_netboot.dhcp import server_config

    built, notes = server_config.build(request)
    notes += kea_finish.print_tested(built, args, server_config.control_urls())
    for note in notes:
        kea_output.note(note)
    return 0
