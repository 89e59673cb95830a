"""The flags of ``kea config`` for what a site tells all its clients."""

import argparse
import pathlib

from ironic_netboot.cmd import kea_flags
from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import values
from ironic_netboot.kea.config import site_options

__all__: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('for all subnets')
    for flag, parse, metavar, text in (
        ('--ntp-server', kea_flags.parse_addresses, 'ADDRESS', 'a time server'),
        ('--domain-search', site_options.parse_domains, 'NAME', 'a domain to search'),
    ):
        group.add_argument(
            flag,
            action='extend',
            default=[],
            type=kea_flags.typed(parse),
            metavar=metavar,
            help=f'{text}; may be repeated',
        )
    group.add_argument(
        '--domain',
        type=kea_flags.typed(_parse_domain),
        metavar='NAME',
        help="the clients' own domain",
    )
    group.add_argument(
        '--lease-time',
        type=kea_flags.typed(_parse_time),
        metavar='TIME',
        help="seconds, or a time such as 45m, 12h or infinite (default: Kea's, 2h)",
    )
    group.add_argument(
        '--mtu', type=int, metavar='OCTETS', help="the network's MTU (IPv4 only)"
    )
    group.add_argument(
        '--hosts',
        action='append',
        default=[],
        type=pathlib.Path,
        metavar='PATH',
        help='a file or a folder with a line MAC[,ADDRESS][,NAME] for each known '
        "machine, as for dnsmasq's dhcp-hostsfile; may be repeated",
    )
    group.add_argument(
        '--known-only',
        action='store_true',
        help='answer only the machines in --hosts, or in the host database',
    )
    group.add_argument(
        '--keep-dnsmasq',
        type=pathlib.Path,
        metavar='FILE',
        help="take the ranges, hosts and options that no flag gives from dnsmasq's "
        'files, but not their boot files',
    )
    group.add_argument(
        '--no-router',
        action='store_true',
        help='name no router, even if --keep-dnsmasq would',
    )


def options_of(args: argparse.Namespace) -> site_options.SiteOptions:
    return site_options.SiteOptions(
        ntp_servers=tuple(args.ntp_server),
        domain=args.domain,
        search=tuple(args.domain_search),
        lease_seconds=args.lease_time,
        mtu=args.mtu,
        known_only=args.known_only,
    )


def _parse_domain(text: str) -> str:
    name, *more = site_options.parse_domains(text)
    if more:
        raise exception.InvalidConfiguration(
            'a client has one domain: give others with --domain-search'
        )
    return name


def _parse_time(text: str) -> int:
    try:
        return values.seconds(text.strip())
    except values.NotA as error:
        raise exception.InvalidConfiguration(str(error)) from None
