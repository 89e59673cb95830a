"""What one Kea daemon is to serve, in neither Neutron's terms nor Kea's."""

import dataclasses
import uuid

from ironic_netboot.kea import addresses
from ironic_netboot.neutron.option_text import Option


@dataclasses.dataclass(frozen=True, eq=False)
class Subnet:
    id: str
    network: addresses.Network
    #: The DHCP port's. A subnet of another segment, behind a relay, has none.
    own_address: addresses.Address | None
    stateless: bool
    options: tuple[Option, ...]

    @property
    def kea_id(self) -> int:
        """Leases refer to it, so it must not change when other subnets do."""
        return uuid.UUID(self.id).int % (2**31 - 1) + 1


@dataclasses.dataclass(frozen=True)
class Host:
    port_id: str
    mac: str
    client_id: bytes | None
    subnet: Subnet
    addresses: tuple[str, ...]
    name: str
    options: tuple[Option, ...]


@dataclasses.dataclass(frozen=True)
class Plan:
    version: int
    interface: str
    lease_seconds: int
    renew_seconds: int
    rebind_seconds: int
    subnets: tuple[Subnet, ...]
    hosts: tuple[Host, ...]
    #: The codes of the options that go even to a client that does not ask for them.
    forced: frozenset[int] = frozenset()

    @property
    def own_addresses(self) -> list[addresses.Address]:
        return [each.own_address for each in self.subnets if each.own_address]
