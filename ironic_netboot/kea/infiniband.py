"""DHCPv4 for clients that send a client id and no MAC, as InfiniBand's do.

Our subnets ignore client ids, so that firmware, iPXE and the ramdisk share one address.
Kea can then lease nothing to a client with no MAC. So each subnet has a *twin*, with
the same pools, which admits only such clients and knows them by their ids. Kea leases
an address once, whichever subnet asks for it.
"""

import ipaddress

from ironic_netboot.kea import addresses
from ironic_netboot.kea.options import Json

__all__: list[str] = []

CLASS = 'no-mac'
TEST = 'pkt4.hlen == 0'
HARDWARE_TYPE = 32

_MARK = 'twin-of'
# RFC 4361: the type 255 and an IAID of four octets come before the DUID.
_TYPE_DUID, _DUID_START = b'\xff', 5
_GUID_LENGTH = 8


def twin_id(subnet_id: int) -> int:
    """Kea takes the lowest id of the subnets that admit a client."""
    return subnet_id - 1


def original_id(subnet: Json) -> int | None:
    """Return the id of the subnet that this one is the twin of, if it is a twin."""
    return subnet.get('user-context', {}).get(_MARK)


def twin(subnet: Json, guard: Json | None = None) -> Json:
    """``guard`` takes the place of the setting that admits ``CLASS``."""
    network = ipaddress.ip_network(subnet['subnet'])
    entry: Json = subnet | {
        'id': twin_id(subnet['id']),
        # Kea refuses a prefix twice, but compares only how it is spelt.
        'subnet': f'{network[-1]}/{network.prefixlen}',
        'user-context': {_MARK: subnet['id']},
        'match-client-id': True,
        **(guard or {'client-class': CLASS}),
    }
    pools = [addresses.Pool.parse(each['pool']) for each in subnet.get('pools', ())]

    def matters(host: Json) -> bool:
        # A MAC's reservation is never used here, but keeps its address from others.
        address = ipaddress.ip_address(host.get('ip-address', 0))
        return 'hw-address' not in host or any(address in each for each in pools)

    if hosts := list(filter(matters, entry.pop('reservations', ()))):
        entry['reservations'] = hosts
    return entry


def can_have_twin(subnet: Json) -> bool:
    """A /32 has only one spelling."""
    return not subnet['subnet'].endswith('/32')


def add_to(daemon: Json) -> None:
    """Give each subnet of a kea-dhcp4 its twin, in place of any that it has."""
    known = daemon.setdefault('client-classes', [])
    if not is_served(daemon):
        known.append({'name': CLASS, 'test': TEST})
    for holder in (daemon, *daemon.get('shared-networks', ())):
        subnets = [each for each in holder.get('subnet4', ()) if not original_id(each)]
        holder['subnet4'] = [*subnets, *map(twin, filter(can_have_twin, subnets))]


def is_served(daemon: Json) -> bool:
    return any(each['name'] == CLASS for each in daemon.get('client-classes', ()))


def duid(client_id: bytes) -> bytes | None:
    """Return the part of a client id that Kea takes for a DUID."""
    return client_id[_DUID_START:] or None if client_id[:1] == _TYPE_DUID else None


def port_address(client_id: bytes) -> str | None:
    """Return the MAC that Ironic enrols for a client id: both ends of its GUID."""
    guid = (duid(client_id) or b'')[-_GUID_LENGTH:]
    return (guid[:3] + guid[5:]).hex(':') if len(guid) == _GUID_LENGTH else None
