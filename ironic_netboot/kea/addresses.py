"""Addresses, pools and subnets, checked as they are made."""

from collections.abc import Iterable
import dataclasses
import ipaddress
import itertools
from typing import Generic
from typing import Self
from typing import TypeVar

from ironic_netboot.common import exception

T = TypeVar('T')

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def parse_address(text: str) -> Address:
    bare = text.strip()
    if bare.startswith('[') and bare.endswith(']'):
        bare = bare[1:-1]
    # A zone, as in fe80::1%eth0, means nothing to another machine.
    if '%' not in bare:
        try:
            return ipaddress.ip_address(bare)
        except ValueError:
            pass
    raise exception.InvalidConfiguration(f'{text!r} is not an IP address')


def parse_network(text: str) -> Network:
    try:
        if '/' not in text or '%' in text:
            raise ValueError(text)
        interface = ipaddress.ip_interface(text.strip())
    except ValueError:
        raise exception.InvalidConfiguration(
            f'{text!r} is not a subnet such as 192.0.2.0/24 or 2001:db8::/64'
        ) from None
    if interface.ip != interface.network.network_address:
        raise exception.InvalidConfiguration(
            f'{text!r} has host bits set: its subnet is {interface.network}'
        )
    return interface.network


def check_reachable(address: Address, version: int) -> None:
    """Refuse an address at which a client of this IP version finds no server."""
    if address.version != version:
        raise exception.InvalidConfiguration(
            f'{address} is an IPv{address.version} address, '
            f'but the subnet is IPv{version}'
        )
    if address.is_loopback or address.is_unspecified or address.is_multicast:
        raise exception.InvalidConfiguration(
            f'{address} is not an address that another machine can reach'
        )


@dataclasses.dataclass(frozen=True)
class Pool:
    first: Address
    last: Address

    def __post_init__(self) -> None:
        if self.first.version != self.last.version:
            raise exception.InvalidConfiguration(f'pool {self} mixes IPv4 and IPv6')
        if int(self.first) > int(self.last):
            raise exception.InvalidConfiguration(f'pool {self} ends before it begins')

    @classmethod
    def parse(cls, text: str) -> Self:
        ends = text.split('-')
        if len(ends) != 2:
            raise exception.InvalidConfiguration(
                f'{text!r} is not a pool such as 192.0.2.100-192.0.2.200'
            )
        return cls(*map(parse_address, ends))

    @classmethod
    def from_kea(cls, text: str) -> Self:
        """Kea gives a pool as a prefix where it can."""
        if '/' not in text:
            return cls.parse(text)
        network = ipaddress.ip_network(text, strict=False)
        return cls(network[0], network[-1])

    def __str__(self) -> str:
        return f'{self.first}-{self.last}'

    def __contains__(self, address: Address) -> bool:
        in_range = int(self.first) <= int(address) <= int(self.last)
        return address.version == self.first.version and in_range


@dataclasses.dataclass(frozen=True)
class Subnet:
    network: Network
    pools: tuple[Pool, ...]
    routers: tuple[Address, ...] = ()
    relayed: bool = False

    def __post_init__(self) -> None:
        for pool in self.pools:
            self._check_pool(pool)
        for one, other in itertools.combinations(self.pools, 2):
            if one.first in other or other.first in one:
                raise exception.InvalidConfiguration(f'pools {one} and {other} overlap')
        for router in self.routers:
            self._check_router(router)

    def _check_pool(self, pool: Pool) -> None:
        if pool.first not in self.network or pool.last not in self.network:
            raise exception.InvalidConfiguration(
                f'pool {pool} is not inside subnet {self.network}'
            )
        # Kea would lease these like any other address.
        for address in self._unusable():
            if address in pool:
                raise exception.InvalidConfiguration(
                    f'pool {pool} holds {address}, which no host of subnet '
                    f'{self.network} can have'
                )

    def _check_router(self, router: Address) -> None:
        if self.network.version == 6:
            raise exception.InvalidConfiguration(
                f'subnet {self.network} cannot have router {router}: IPv6 clients '
                'learn their routers from router advertisements, not from DHCP'
            )
        if router not in self.network or router in self._unusable():
            raise exception.InvalidConfiguration(
                f'router {router} is not a host of subnet {self.network}'
            )

    def _unusable(self) -> list[Address]:
        if self.network.num_addresses <= 2:
            return []
        if self.network.version == 6:
            return [self.network[0]]
        return [self.network[0], self.network[-1]]


class Index(Generic[T]):
    """Finds the network that holds an address, without going through them all."""

    def __init__(self, values: Iterable[tuple[Network, T]]) -> None:
        self._by_mask: dict[tuple[int, int], dict[int, T]] = {}
        for network, value in values:
            alike = self._by_mask.setdefault(
                (network.version, int(network.netmask)), {}
            )
            alike[int(network.network_address)] = value

    def get(self, address: Address) -> T | None:
        for (version, mask), values in self._by_mask.items():
            if version == address.version and int(address) & mask in values:
                return values[int(address) & mask]
        return None


def relayed_subnet(network: str, pool: str, routers: list[str]) -> Subnet:
    subnet = Subnet(
        parse_network(network),
        (Pool.parse(pool),),
        tuple(map(parse_address, routers)),
        relayed=True,
    )
    if subnet.network.version == 4 and not routers:
        text = f'{network},{pool}'
        raise exception.InvalidConfiguration(
            f'{text!r} names no router, so its clients could not leave the subnet'
        )
    return subnet
