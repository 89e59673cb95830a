"""``ironic-netboot kea config``."""

import argparse
import functools
import json
import os
import pathlib

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import kea_dnsmasq
from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config
from ironic_netboot.kea import hooks
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.config import http_sockets

_RELAYED_SUBNET = 'CIDR,FIRST-LAST[,ROUTER]'
# The keys of host_fixed.SETTINGS, whose import of SQLAlchemy would slow --help down.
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
    kea_dnsmasq.add_arguments(command)
    command.set_defaults(run=functools.partial(_run, command))


def _run(parser: argparse.ArgumentParser, args: argparse.Namespace) -> int:
    if args.from_dnsmasq:
        hooks_dir = args.hooks_dir and _hooks_dir(args.hooks_dir, paired=False)
        return kea_dnsmasq.print_config(args, hooks_dir)
    for name, flag in kea_dnsmasq.OWN_FLAGS.items():
        if getattr(args, name):
            parser.error(f'{flag} needs --from-dnsmasq')
    needed = ('interface', 'subnet', 'pool')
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
        help="the interface's address that relays send to; IPv6 relays need it",
    )
    parser.add_argument(
        '--state-dir',
        type=kea_flags.typed(kea_flags.parse_path),
        metavar='DIR',
        help="where Kea keeps its leases and control socket (default: Kea's own "
        'lease file, and no socket)',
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


def _tls(args: argparse.Namespace) -> http_sockets.Tls | None:
    files = (args.tls_ca, args.tls_cert, args.tls_key)
    listeners = [args.http_socket, *(peer.listener for peer in args.ha_peer)]
    if any(each and each.secure for each in listeners):
        if not all(files):
            raise exception.InvalidConfiguration(
                'an https URL needs --tls-ca, --tls-cert and --tls-key'
            )
        return http_sockets.Tls(*files)
    if any(files):
        raise exception.InvalidConfiguration(
            'the --tls flags need an https URL in --ha-peer or --http-socket'
        )
    return None


def _pair(args: argparse.Namespace) -> ha.Pair | None:
    needed = (args.ha_mode, args.ha_peer, args.ha_name)
    delay = args.ha_failover_after
    if not any(needed) and delay is None:
        return None
    if not all(needed):
        raise exception.InvalidConfiguration(
            'a pair needs --ha-mode, --ha-name, and --ha-peer for each server'
        )
    pair = ha.Pair(
        args.ha_mode,
        tuple(args.ha_peer),
        args.ha_name,
        ha.DEFAULT_FAILOVER_AFTER if delay is None else delay,
        _tls(args),
    )
    own = next(peer.listener for peer in pair.peers if peer.name == pair.this)
    if args.http_socket and args.http_socket.collides_with(own):
        raise exception.InvalidConfiguration(
            f'--http-socket needs another port: {pair.this} listens for its '
            f'partner at {own}'
        )
    return pair


def _hooks_dir(given: pathlib.Path | None, paired: bool) -> pathlib.Path:
    """Find the hooks. Which ones are there tells what this Kea can do."""
    folder = given or hooks.installed()
    if folder is None:
        raise exception.InvalidConfiguration(
            "Kea's hooks are not installed here: run this on Kea's host, "
            'or set --hooks-dir'
        )
    for name in (hooks.LEASE_COMMANDS, *([ha.HOOK] if paired else [])):
        if not os.path.isfile(folder / name):
            raise exception.InvalidConfiguration(
                f"{folder} has no {name}: set --hooks-dir to Kea's hook libraries"
            )
    return folder


def _print_config(args: argparse.Namespace) -> int:
    local = addresses.Subnet(args.subnet, tuple(args.pool), tuple(args.router))
    pair, tls = _pair(args), _tls(args)
    ironic_conf.load(args.config_sources)

    from ironic_netboot.conf import CONF
    from ironic_netboot.dhcp import settings
    from ironic_netboot.dhcp import site
    from ironic_netboot.kea.config import host_config
    from ironic_netboot.kea.hostdb import fixed_addresses as host_fixed

    database = CONF.kea.hosts_connection
    if args.duid_reservations and not (database and args.subnet.version == 6):
        raise exception.InvalidConfiguration(
            '--duid-reservations needs an IPv6 subnet and [kea]hosts_connection'
        )
    if args.fixed_addresses and not database:
        raise exception.InvalidConfiguration(
            '--fixed-addresses needs [kea]hosts_connection'
        )
    hooked = database or pair or args.http_socket or args.hooks_dir
    server = config.Server(
        interface=args.interface,
        subnets=(local, *args.relayed_subnet),
        plan=site.boot_plan(
            args.subnet.version, args.tftp_server, args.loader_url, args.root_script_url
        ),
        dns_servers=tuple(args.dns_server),
        listen_address=args.listen_address,
        state_dir=args.state_dir,
        pair=pair,
        hooks_dir=_hooks_dir(args.hooks_dir, bool(pair)) if hooked else None,
    )
    if server.version == 6 and args.relayed_subnet and not args.listen_address:
        raise exception.InvalidConfiguration(
            'an IPv6 --relayed-subnet needs --listen-address: without it kea-dhcp6 '
            'hears only its own link'
        )
    built = config.build(server)
    if args.http_socket:
        [daemon] = built.values()
        http_sockets.add_to(daemon, args.http_socket, tls, settings.login())
    if database:
        assert server.hooks_dir is not None
        built = host_config.add_to(
            built,
            CONF.kea.readonly_hosts_connection or database,
            server.hooks_dir,
            inspection_filter=CONF.kea.inspection_filter,
            by_duid=args.duid_reservations,
            fixed_addresses=args.fixed_addresses or host_fixed.ANYWHERE,
        )
    print(json.dumps(built, indent=2))
    _note_gaps(server.plan)
    if database and not CONF.kea.readonly_hosts_connection:
        kea_output.note(
            'the output holds the password that writes the host database: '
            '[kea]readonly_hosts_connection is not set'
        )
    if database and not (args.state_dir or args.http_socket):
        kea_output.note(
            'Ironic cannot look up leases: without --state-dir or --http-socket, '
            'Kea takes no commands'
        )
    return 0


def _note_gaps(plan: boot.Plan) -> None:
    if boot.Firmware.ARM64 not in plan.loaders:
        kea_output.note(
            'arm64 firmware gets no loader: '
            '[pxe]ipxe_bootfile_name_by_arch has no aarch64 entry'
        )
    if not plan.loader_url:
        kea_output.note('UEFI HTTP boot gets no loader: [deploy]http_url is not set')
