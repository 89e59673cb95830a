"""A Kea server's configuration, from the operator's request and Ironic's options."""

from collections.abc import Iterator
from collections.abc import Sequence
import os
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import settings
from ironic_netboot.dhcp import site
from ironic_netboot.dnsmasq import kept
from ironic_netboot.dnsmasq import known_hosts
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config
from ironic_netboot.kea import hooks
from ironic_netboot.kea import interfaces
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.config import host_config
from ironic_netboot.kea.config import http_sockets
from ironic_netboot.kea.config.request import Request
from ironic_netboot.kea.hostdb import fixed_addresses
from ironic_netboot.kea.options import Json

__all__: list[str] = []


def build(request: Request) -> tuple[Json, list[str]]:
    """Return the configuration, and the notes that the operator should read."""
    _check_database_flags(request)
    server = _server(request)
    built = config.build(server)
    [daemon] = built.values()
    notes = list(_notes(request, server))
    if request.keep_dnsmasq:
        notes += _keep_dnsmasq(daemon, server, request)
    elif request.hosts:
        notes += _add_hosts(daemon, server, request.hosts)
    if request.http_socket:
        login_file = request.http_login_file
        http_sockets.add_to(
            daemon, request.http_socket, request.tls(), _login(login_file), login_file
        )
    if CONF.kea.hosts_connection:
        assert server.hooks_dir is not None
        built = host_config.add_to(
            built,
            CONF.kea.readonly_hosts_connection or CONF.kea.hosts_connection,
            server.hooks_dir,
            inspection_filter=CONF.kea.inspection_filter,
            by_duid=request.duid_reservations,
            fixed_addresses=request.fixed_addresses or fixed_addresses.ANYWHERE,
        )
    return built, notes


def _add_hosts(
    daemon: Json, server: config.Server, paths: Sequence[pathlib.Path]
) -> list[str]:
    remarks = known_hosts.add_to(daemon, server, paths)
    for remark in remarks:
        if remark.serious and remark.kind is Kind.LOST:
            raise exception.InvalidConfiguration(f'{remark.line}: {remark.reason}')
    return [
        str(each) for each in remarks if each.serious or each.kind is not Kind.DIFFERS
    ]


def _keep_dnsmasq(daemon: Json, server: config.Server, request: Request) -> list[str]:
    assert request.keep_dnsmasq is not None
    remarks = kept.add_to(
        daemon, server, request.keep_dnsmasq, request.hosts, request.no_router
    )
    serious = [str(each) for each in remarks if each.serious]
    if serious and request.strict:
        raise exception.InvalidConfiguration(f'--strict refuses {"; ".join(serious)}')
    return [str(each) for each in remarks if not each.serious] + serious


def _login(file: pathlib.Path | None) -> tuple[str, str] | None:
    login = settings.login()
    if not (file and login and os.path.isfile(file) and os.access(file, os.R_OK)):
        return login
    # Kea reads the first line, and takes a carriage return for part of it.
    if file.read_bytes().partition(b'\n')[0] != ':'.join(login).encode():
        raise exception.InvalidConfiguration(
            f'the first line of {file} must be [kea]username, a colon and '
            '[kea]password, with no byte order mark or carriage return'
        )
    return login


def control_urls() -> list[str]:
    return CONF.kea.urls


def notes_on_conversion() -> Iterator[str]:
    """Name the options that a configuration made from dnsmasq's files ignores."""
    if CONF.kea.hosts_connection:
        yield 'a converted configuration does not use [kea]hosts_connection'


def _check_database_flags(request: Request) -> None:
    database = CONF.kea.hosts_connection
    if request.duid_reservations and not (database and request.version == 6):
        raise exception.InvalidConfiguration(
            '--duid-reservations needs an IPv6 subnet and [kea]hosts_connection'
        )
    if request.hosts and database:
        raise exception.InvalidConfiguration(
            "--hosts would hide the provider's reservations: put the hosts in the "
            'database of [kea]hosts_connection'
        )
    if request.keep_dnsmasq and database:
        raise exception.InvalidConfiguration(
            '--keep-dnsmasq does not go with [kea]hosts_connection'
        )
    has_hosts = request.hosts or request.keep_dnsmasq or database
    if request.site.known_only and not has_hosts:
        raise exception.InvalidConfiguration(
            '--known-only needs --hosts or [kea]hosts_connection, or Kea would answer '
            'nobody'
        )
    if request.fixed_addresses and not database:
        raise exception.InvalidConfiguration(
            '--fixed-addresses needs [kea]hosts_connection'
        )


def _server(request: Request) -> config.Server:
    plan = site.boot_plan(
        request.version,
        request.tftp_server,
        request.loader_url,
        request.root_script_url,
    )
    pair, hooks_dir = request.pair(), None
    if pair:
        hooks_dir = hooks.choose(request.hooks_dir, ha.HOOK)
    elif CONF.kea.hosts_connection or request.http_socket or request.hooks_dir:
        hooks_dir = hooks.choose(request.hooks_dir)
    server = config.Server(
        interface=request.interface,
        subnets=(request.subnet, *request.relayed_subnets),
        plan=plan,
        dns_servers=request.dns_servers,
        listen_address=request.listen_address or _one_of_several(request),
        state_dir=request.state_dir,
        pair=pair,
        hooks_dir=hooks_dir,
        site=request.site,
    )
    if request.version == 6 and request.relayed_subnets and not request.listen_address:
        raise exception.InvalidConfiguration(
            'an IPv6 --relayed-subnet needs --listen-address: without it kea-dhcp6 '
            'hears only its own link'
        )
    return server


def _one_of_several(request: Request) -> addresses.Address | None:
    """Choose among the interface's addresses: see ``interfaces.selector``."""
    own = interfaces.ipv4_addresses(request.interface) if request.version == 4 else []
    if len(own) < 2:
        return None
    return next((each for each in own if each in request.subnet.network), own[0])


def _notes(request: Request, server: config.Server) -> Iterator[str]:
    plan = server.plan
    if server.listen_address != request.listen_address:
        yield (
            f'{request.interface} has several addresses, and Kea listens only at '
            f'{server.listen_address}: --listen-address picks another'
        )
    if boot.Firmware.ARM64 not in plan.loaders:
        yield (
            'arm64 firmware gets no loader: '
            '[pxe]ipxe_bootfile_name_by_arch has no aarch64 entry'
        )
    if CONF.netboot.shim_architectures and not CONF.netboot.grub_use_boot_config_api:
        yield (
            'GRUB will not use the boot API: [netboot]shim_architectures is set, but '
            '[netboot]grub_use_boot_config_api is off'
        )
    if not plan.loader_url:
        yield 'UEFI HTTP boot gets no loader: [deploy]http_url is not set'
    if not CONF.kea.hosts_connection:
        return
    if request.site.known_only and not CONF.kea.inspection_filter:
        yield (
            'with --known-only a node gets DHCP only while Ironic boots it, unless you '
            'give it a row of your own or set [kea]inspection_filter'
        )
    if not CONF.kea.readonly_hosts_connection:
        yield (
            'the output holds the password that writes the host database: '
            '[kea]readonly_hosts_connection is not set'
        )
    if not (request.state_dir or request.http_socket):
        yield (
            'Ironic cannot look up leases: without --state-dir or --http-socket, '
            'Kea takes no commands'
        )
