"""dnsmasq as a DHCPv6 relay, which tells Kea each client's MAC.

Kea reads a MAC only from some DUIDs and link-local addresses, and UEFI and iPXE use
neither. The relay finds it by neighbour discovery, and adds it as option 79.
"""

from collections.abc import Collection
from collections.abc import Iterable

from oslo_utils import netutils

from ironic_netboot.neutron import plan

#: kea-dhcp6 listens here, since the relay has the standard port.
KEA_PORT = 1547
PORT = 547


def link(wanted: plan.Plan) -> str:
    """Return the lines that make a relay serve one segment."""
    address = wanted.own_addresses[0]
    return f'interface={wanted.interface}\ndhcp-relay={address},{address}#{KEA_PORT}\n'


def config(links: Iterable[str]) -> str:
    settings = (
        *('port=0', 'no-resolv', 'no-hosts', 'pid-file', 'log-facility=-'),
        *('quiet-dhcp6', 'bind-dynamic'),
    )
    return '\n'.join(settings) + '\n' + ''.join(links)


def neighbour_commands(
    interface: str, before: Collection[str] | None, after: Collection[str]
) -> list[str]:
    """Return lines for ``ip -batch`` that teach the kernel the ports' MACs.

    The relay stops for 100 ms at each link-local address that the kernel does not
    know, which would limit a network to 10 new clients a second. ``before`` is None
    if what the kernel has is unknown.
    """

    def entry(mac: str) -> str:
        address = netutils.get_ipv6_addr_by_EUI64('fe80::/64', mac)
        return f'{address} lladdr {mac} dev {interface} nud permanent'

    flush = [f'neighbour flush to fe80::/64 dev {interface} nud permanent']
    return [
        *(flush if before is None else ()),
        *(f'neighbour delete {entry(mac)}' for mac in before or () if mac not in after),
        *(
            f'neighbour replace {entry(mac)}'
            for mac in after
            if mac not in (before or ())
        ),
    ]
