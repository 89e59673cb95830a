"""The ``kea`` commands that talk to running servers."""

import argparse
import dataclasses

from ironic_netboot.cmd import kea_flags
from ironic_netboot.cmd import kea_output
from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import control
from ironic_netboot.kea.control import health
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.control import subnets


def add_commands(commands: argparse._SubParsersAction) -> None:
    status = kea_flags.add_command(
        commands, 'status', 'show how each server in [kea]urls is doing', _status
    )
    kea_flags.add_versions(status)
    _add_lease_arguments(
        kea_flags.add_command(commands, 'leases', "list Kea's leases", _leases)
    )
    subnet = commands.add_parser('subnet', help='change the subnets of running servers')
    _add_subnet_arguments(
        kea_flags.add_command(
            subnet.add_subparsers(required=True, metavar='COMMAND'),
            'add',
            'add a subnet to every server, and to its configuration file',
            _add_subnet,
        )
    )


def _add_lease_arguments(parser: argparse.ArgumentParser) -> None:
    kea_flags.add_versions(parser)
    group = parser.add_mutually_exclusive_group()
    kea_flags.add_macs(group)
    group.add_argument(
        '--address',
        type=kea_flags.typed(addresses.parse_address),
        help='only that of this address',
    )
    parser.add_argument(
        '--all', action='store_true', help='also expired, released and declined ones'
    )


def _add_subnet_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'subnet', type=kea_flags.typed(addresses.parse_network), metavar='CIDR'
    )
    kea_flags.add_subnet_details(parser, "a DNS server in place of the site's")
    parser.add_argument(
        '--interface',
        metavar='IF',
        help="Kea's interface on that subnet (default: it is behind a relay)",
    )


def _client(args: argparse.Namespace) -> control.Client:
    kea_flags.load_options(args)

    from ironic_netboot.dhcp import settings

    return settings.control_client()


def _status(args: argparse.Namespace) -> int:
    found = health.survey(_client(args), args.versions)
    rows = [_status_row(each) for each in found]
    columns = ('url', 'ip_version', 'kea_version', 'subnets', 'leases', 'ha_state')
    kea_output.show(rows, (*columns, 'problem'), args.json)
    return int(any(each.problem for each in found))


def _status_row(status: health.Status) -> kea_output.Row:
    row = dataclasses.asdict(status)
    pair = row.pop('pair') or {}
    return row | {
        f'ha_{key}': pair.get(key) for key in ('mode', 'role', 'state', 'partner')
    }


def _leases(args: argparse.Namespace) -> int:
    if args.address and args.address.version not in args.versions:
        raise exception.InvalidConfiguration(
            f'{args.address} is not an IPv{args.versions[0]} address'
        )
    found = leases.select(
        _client(args),
        args.versions,
        address=args.address,
        macs=args.macs,
        active_only=not args.all,
        on_gap=kea_output.note,
    )
    rows = [_lease_row(lease) for lease in found]
    kea_output.show(rows, ('address', 'mac', 'state', 'expires', 'hostname'), args.json)
    return 0


def _lease_row(lease: leases.Lease) -> kea_output.Row:
    return dataclasses.asdict(lease) | {
        'address': str(lease.address),
        'renewed': kea_output.timestamp(lease.renewed),
        'expires': kea_output.timestamp(lease.expires),
    }


def _add_subnet(args: argparse.Namespace) -> int:
    request = subnets.Request(
        addresses.Subnet(args.subnet, tuple(args.pool), tuple(args.router)),
        args.interface,
        tuple(args.dns_server),
    )
    request.check_router()
    client = _client(args)

    from ironic_netboot.dhcp import settings

    rows = [
        {
            'url': outcome.url,
            'subnet': str(args.subnet),
            'id': outcome.subnet_id,
            'result': 'added' if outcome.command else 'present',
            'command': outcome.command,
            'saved_to': outcome.saved_to,
        }
        for outcome in subnets.add(client, request, settings.check_host_database)
    ]
    kea_output.show(rows, ('url', 'subnet', 'id', 'result', 'saved_to'), args.json)
    return 0
