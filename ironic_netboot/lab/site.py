"""A cluster with the provisioning network around it."""

from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import pathlib
import shutil
from typing import Any

from ironic_netboot.common import exception
from ironic_netboot.kea import config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import boards
from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers

FALLBACK = 'fallback'
_LOADERS = [
    pathlib.Path('/usr/lib/ipxe', name) for name in ('undionly.kpxe', 'snponly.efi')
]


def add_fallback(member: host.Host) -> None:
    """Give a host a fallback script that cannot pass for a node's own."""
    (member.http_root / 'inspector.ipxe').write_text(guest.announcing_script(FALLBACK))
    member.configure({'pxe': {'ipxe_fallback_script': 'inspector.ipxe'}})


def copy_loaders(folder: pathlib.Path) -> None:
    for loader in _LOADERS:
        if not loader.exists():
            raise exception.LabError(f'{loader} is missing: install the package ipxe')
        shutil.copy(loader, folder)
        (folder / loader.name).chmod(0o644)


def board_settings(kinds: Sequence[boards.Board], static: bool = True) -> host.Settings:
    """Machines with Secure Boot get shim and GRUB, and the others iPXE."""
    shims = [each.arch for each in kinds if each.secure_boot]
    return {
        'DEFAULT': {'enabled_boot_interfaces': 'ipxe,http-ipxe,pxe,http'},
        'pxe': {
            'ipxe_bootfile_name_by_arch': 'aarch64:ipxe-arm64.efi',
            'pxe_bootfile_name_by_arch': 'aarch64:bootaa64.efi',
        },
        'netboot': {
            'grub_use_boot_config_api': True,
            'shim_architectures': ','.join(shims) if static and shims else None,
        },
    }


def fill_with_loaders(
    folder: pathlib.Path, ironic_conf: pathlib.Path, kinds: Sequence[boards.Board]
) -> None:
    """Run the real ``ironic-netboot loaders``, on packages from the cache."""
    flags: list[process.Argument] = ['--config-file', ironic_conf]
    for each in kinds:
        flags += ['--arch', each.arch, '--from', each.loaders()]
    program = process.require_program('ironic-netboot', 'ironic-netboot')
    process.run(program, 'loaders', folder, *flags)


@contextlib.contextmanager
def isolated_cluster(
    ipv6: bool = False,
    settings: host.Settings | None = None,
    transport: str = 'json-rpc',
) -> Iterator[cluster.Cluster]:
    """Yield a cluster, with no host yet, on a bridge in a new network namespace."""
    with (
        network.private_namespace(),
        cluster.Cluster(transport, settings, network.Bridge(ipv6)) as new,
    ):
        yield new


def _bridge(site: cluster.Cluster) -> network.Bridge:
    assert isinstance(site.network, network.Bridge)
    return site.network


def _start_gateway(site: cluster.Cluster, kinds: Sequence[boards.Board]) -> host.Host:
    """Serve the loaders from an address that is no conductor's."""
    bridge = _bridge(site)
    gateway = host.Host(site.folder, 0, bridge.gateway)
    gateway.http_root.chmod(0o755)
    if kinds:
        fill_with_loaders(gateway.http_root, site.hosts[0].config_path, kinds)
    else:
        copy_loaders(gateway.http_root)
    site.enter_context(gateway.file_server)
    site.enter_context(servers.tftp(gateway.http_root, bridge.gateway))
    site.enter_context(servers.router_advertisements(gateway.folder, bridge))
    return gateway


def kea_url(site: cluster.Cluster) -> str:
    """Return the control channel of the Kea that the functions below start."""
    state_dir = kea.state_dir(site.folder / 'host0')
    return f'unix://{config.control_socket(state_dir, _bridge(site).subnet.version)}'


def _start_kea(
    site: cluster.Cluster,
    gateway: host.Host,
    *flags: str,
    release: kea_releases.Release = kea_releases.INSTALLED,
) -> kea.Server:
    where = gateway.folder, _bridge(site), gateway.config_path
    return site.enter_context(kea.dhcp_server(*where, *flags, release=release))


def start_network_services(
    site: cluster.Cluster, *kea_flags: str, kinds: Sequence[boards.Board] = ()
) -> kea.Server:
    """Start Kea with a static configuration, and the loaders' servers.

    :param kinds: The machines to have loaders for, if not only the ordinary ones.
    """
    gateway = _start_gateway(site, kinds)
    gateway.configure(
        site.hosts[0].settings,
        {
            'deploy': {'http_url': gateway.files.url},
            'pxe': {'tftp_server': gateway.files.host},
        },
    )
    return _start_kea(site, gateway, *kea_flags)


def start_kea_provider(
    site: cluster.Cluster,
    *kea_flags: str,
    release: kea_releases.Release = kea_releases.INSTALLED,
    database: kea_database.Database | None = None,
    kinds: Sequence[boards.Board] = (),
) -> hosts.HostDatabase:
    """Start the same with a host database, and make Kea the hosts' DHCP provider.

    Call it when the hosts have been added, and before they are started.

    :param database: One with the release's schema. By default one beside Ironic's.
    """
    if database is None:
        database = kea_database.Database(site.database)
        database.load_schema(release)
    gateway = _start_gateway(site, kinds)
    version = _bridge(site).subnet.version
    settings: host.Settings = {
        'dhcp': {'dhcp_provider': 'kea'},
        'kea': {
            'urls': kea_url(site),
            'hosts_connection': database.url,
            'readonly_hosts_connection': database.reader_url,
            'tftp_server' if version == 4 else 'tftp_server_v6': gateway.files.host,
            'loader_url': gateway.files.url,
        },
    }
    for member in site.hosts:
        member.configure(settings)
    gateway.configure(site.hosts[0].settings)
    _start_kea(site, gateway, *kea_flags, release=release)
    reader = hosts.HostDatabase(database.reader_url, timeout=30)
    site.callback(reader.close)
    return reader


def universal_mac(number: int) -> str:
    """On DHCPv6, Kea cannot recognise firmware with a locally administered MAC."""
    return f'00:00:5e:00:53:{number:02x}'


def reserved_node_fields(firmware: machine.Firmware) -> dict[str, Any]:
    """A reservation names one loader, which Ironic picks by these fields."""
    mode = 'bios' if firmware is machine.Firmware.BIOS else 'uefi'
    over_http = firmware is machine.Firmware.UEFI_HTTP
    return {
        'boot_interface': 'http-ipxe' if over_http else 'ipxe',
        'properties': {'capabilities': f'boot_mode:{mode}'},
    }


def board_node_fields(
    name: str, board: boards.Board, firmware: machine.Firmware
) -> dict[str, Any]:
    fields = reserved_node_fields(firmware)
    if board.secure_boot:
        over_http = firmware is machine.Firmware.UEFI_HTTP
        fields['boot_interface'] = 'http' if over_http else 'pxe'
    fields['properties']['cpu_arch'] = board.arch
    return fields | {
        'driver_info': {'kernel_append_params': board.kernel_arguments(name)}
    }
