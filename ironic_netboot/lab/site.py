"""A cluster with the provisioning network around it."""

from collections.abc import Iterator
import contextlib
import pathlib
import shutil

from ironic_netboot import exception
from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import servers

FALLBACK = 'fallback'
_LOADERS = [
    pathlib.Path('/usr/lib/ipxe', name) for name in ('undionly.kpxe', 'snponly.efi')
]


def add_fallback(member: host.Host) -> None:
    """Give a host a fallback script that cannot pass for a node's own."""
    (member.http_root / 'inspector.ipxe').write_text(guest.announcing_script(FALLBACK))
    member.configure({'pxe': {'ipxe_fallback_script': 'inspector.ipxe'}})


def _copy_loaders(folder: pathlib.Path) -> None:
    for loader in _LOADERS:
        if not loader.exists():
            raise exception.LabError(f'{loader} is missing: install the package ipxe')
        shutil.copy(loader, folder)
        (folder / loader.name).chmod(0o644)


@contextlib.contextmanager
def isolated_cluster(
    ipv6: bool = False, settings: host.Settings | None = None
) -> Iterator[cluster.Cluster]:
    """Yield a cluster, with no host yet, on a bridge in a new network namespace."""
    with (
        network.private_namespace(),
        cluster.Cluster(settings=settings, net=network.Bridge(ipv6)) as new,
    ):
        yield new


def start_network_services(site: cluster.Cluster, *kea_flags: str) -> None:
    """Start Kea, and serve the loaders from an address that is no conductor's."""
    bridge = site.network
    assert isinstance(bridge, network.Bridge)
    gateway = host.Host(site.folder, 0, bridge.gateway)
    gateway.http_root.chmod(0o755)
    _copy_loaders(gateway.http_root)
    gateway.configure(
        site.hosts[0].settings,
        {
            'deploy': {'http_url': gateway.files.url},
            'pxe': {'tftp_server': bridge.gateway},
        },
    )
    site.enter_context(gateway.file_server)
    site.enter_context(servers.tftp(gateway.http_root, bridge.gateway))
    site.enter_context(servers.router_advertisements(gateway.folder, bridge))
    site.enter_context(
        kea.dhcp_server(gateway.folder, bridge, gateway.config_path, *kea_flags)
    )
