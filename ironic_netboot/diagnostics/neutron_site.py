"""Whether the reports take Neutron for the site's DHCP.

Checks that need no database import this, so it must not load Ironic's models.
"""

from ironic_netboot.compat import neutron_client
from ironic_netboot.conf import CONF

__all__: list[str] = []


def is_in_use() -> bool:
    # It is Ironic's default provider, which a host may have on a site with no Neutron.
    return CONF.dhcp.dhcp_provider == 'neutron' and neutron_client.is_configured()
