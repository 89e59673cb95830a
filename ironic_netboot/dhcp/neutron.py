"""The options of Neutron's ports: ``[dhcp]dhcp_provider = neutron``.

Only their values change. Their names stay Ironic's, which are the few that dnsmasq, OVN
and our Kea driver all understand.
"""

from collections.abc import Iterable
from collections.abc import Mapping
import dataclasses
from typing import Any
from urllib import parse

from oslo_log import log

from ironic_netboot import holder
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import relocation
from ironic_netboot.dhcp import site
from ironic_netboot.drivers.modules import formats

__all__: list[str] = []

LOG = log.getLogger(__name__)

#: One of a port's ``extra_dhcp_opts``.
Option = Mapping[str, Any]

# Neutron refuses a port's whole update for a longer value.
_MAX_VALUE = 255


@dataclasses.dataclass(frozen=True)
class NamedHost:
    """A server that a port's options send its machine to."""

    version: int
    #: "loader" or "script".
    serves: str
    host: str
    #: What the machine fetches there.
    url: str

    @property
    def is_reachable(self) -> bool:
        """Ironic gives its one TFTP server's address to both IP versions."""
        return boot_options.reaches(self.url, self.version)


def is_chosen() -> bool:
    return CONF.dhcp.dhcp_provider == 'neutron'


def _uses_api(boot_format: formats.BootFormat | None) -> bool:
    if boot_format is formats.GRUB:
        return CONF.netboot.grub_use_boot_config_api
    return boot_format is formats.IPXE and CONF.pxe.ipxe_use_boot_config_api


def _servers(version: int) -> site.Servers:
    servers = site.shared_servers(version)
    if CONF.netboot.extra_root_urls and not site.shares_loaders():
        # The machine needs its conductor for the loader anyway. The root script there
        # tries every API host, while DHCP can name only one.
        return dataclasses.replace(servers, script_url=None)
    return servers


def _keyed(options: Iterable[Option]) -> list[tuple[str | None, Option]]:
    """Pair each option with its key. One that is no text, or not ours, has None."""
    options = list(options)
    readable = [
        each
        for each in options
        if boot_options.is_readable(each) and isinstance(each['opt_value'], str)
    ]
    keys = iter(boot_options.keys(readable))
    return [(next(keys) if each in readable else None, each) for each in options]


def _values(keyed: list[tuple[str | None, Option]], version: int) -> relocation.Values:
    found = {key: each['opt_value'] for key, each in keyed if key}
    return boot_options.of_version(found, version)


def site_wide(node: holder.Node, options: Iterable[Option]) -> list[Option]:
    """Return Ironic's options for the node, with the site's servers in them."""
    if not _uses_api(formats.of_interface(holder.boot_interface_of(node))):
        return list(options)
    keyed = _keyed(options)
    new: dict[str | None, str] = {}
    for version in (4, 6):
        if values := _values(keyed, version):
            moved, _ = relocation.relocate(values, version, _servers(version))
            new |= {
                boot_options.key(version, code): value
                for code, value in moved.items()
                if len(value) <= _MAX_VALUE
            }
    return [
        {**each, 'opt_value': new[key]} if key in new else each for key, each in keyed
    ]


def named_hosts(options: Iterable[Option]) -> list[NamedHost]:
    """Say where a port's ``extra_dhcp_opts`` send its machine, loader first."""
    keyed, found = _keyed(options), []
    for version in (4, 6):
        values = _values(keyed, version)
        loader = values.get(relocation.loader_code(version), '')
        urls = [('loader', loader)]
        if loader and '://' not in loader:
            servers = filter(None, map(values.get, relocation.TFTP_CODES))
            urls = [
                ('loader', f'tftp://{_bracketed(each)}/{loader.lstrip("/")}')
                for each in dict.fromkeys(servers)
            ]
        for serves, url in (*urls, ('script', values.get(boot_options.SCRIPT, ''))):
            if host := _host(url):
                found.append(NamedHost(version, serves, host, url))
    return found


def _bracketed(host: str) -> str:
    return host if boot_options.reaches(host, 4) else f'[{host}]'


def _host(url: str) -> str | None:
    try:
        return parse.urlsplit(url).hostname
    except ValueError:
        return None


def check_set_up() -> None:
    if not (is_chosen() and any(map(_uses_api, formats.FORMATS))):
        return
    site.check(['netboot'])
    if not site.shares_loaders():
        LOG.warning(
            'Nodes get their loader from one conductor, and cannot boot while it is '
            'down: set [netboot]tftp_server, tftp_server_v6 or loader_url'
        )
