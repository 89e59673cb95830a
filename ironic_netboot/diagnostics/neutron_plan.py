"""Where a conductor with this process's settings has Neutron send machines."""

from collections.abc import Iterable
import os
import types
from typing import Any

from oslo_utils import netutils

from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import neutron

__all__: list[str] = []

INTERFACES = ('ipxe', 'http-ipxe', 'pxe', 'http')
#: Stands for the loader's name in each URL.
LOADER = 'loader.efi'


def _versions(interface: str) -> list[int]:
    is_http = interface.startswith('http')
    server = (CONF.deploy.http_url if is_http else CONF.pxe.tftp_server) or ''
    # Ironic writes both versions' options, so an IPv6 site need not set ip_version.
    own = int(CONF.pxe.ip_version) if boot_options.reaches(server, 4) else 6
    shared = {4: CONF.netboot.tftp_server, 6: CONF.netboot.tftp_server_v6}
    return [each for each in shared if shared[each] or each == own]


def _ironics_options(interface: str, version: int) -> list[neutron.Option]:
    """Return those of Ironic's options that name a host, as it makes them."""
    code, tag = ('67', 'ipxe') if version == 4 else ('59', 'ipxe6')
    values, loader = {}, LOADER
    if interface.startswith('http'):
        loader = f'{CONF.deploy.http_url or ""}/{LOADER}'
    elif version == 6:
        host = netutils.escape_ipv6(CONF.my_ipv6 or CONF.pxe.tftp_server or '')
        loader = f'tftp://{host}/{LOADER}'
    else:
        values['66'] = CONF.pxe.tftp_server
    if interface.endswith('ipxe'):
        script = os.path.basename(CONF.pxe.ipxe_boot_script)
        values[f'tag:!{tag},{code}'] = loader
        values[f'tag:{tag},{code}'] = f'{CONF.deploy.http_url or ""}/{script}'
    else:
        values[code] = loader
    return [
        {'opt_name': name, 'opt_value': value, 'ip_version': version}
        for name, value in values.items()
    ]


def named_hosts(interfaces: Iterable[str] = INTERFACES) -> list[neutron.NamedHost]:
    """Return them for those of these boot interfaces that are enabled."""
    found = []
    for interface in interfaces:
        if interface in CONF.enabled_boot_interfaces:
            node: Any = types.SimpleNamespace(
                boot_interface=interface, instance_info={}
            )
            for version in _versions(interface):
                options = neutron.site_wide(node, _ironics_options(interface, version))
                found += neutron.named_hosts(options)
    return [each for each in dict.fromkeys(found) if each.is_reachable]
