"""A whole configuration for kea-dhcp4 or kea-dhcp6, from 2.2 to 3.0."""

import dataclasses
import itertools
import pathlib
import re
import zlib

from ironic_netboot import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import classes
from ironic_netboot.kea import options
from ironic_netboot.kea.options import Json

# Linux allows 15 bytes. To Kea, "*" is every interface and "/" starts an address.
_INTERFACE = re.compile(r'[A-Za-z0-9_][A-Za-z0-9_.:+@-]{0,14}')
_MAX_SOCKET_PATH = 107


def control_socket(state_dir: pathlib.PurePath, version: int) -> pathlib.PurePath:
    return state_dir / f'kea{version}.sock'


def subnet_id(network: addresses.Network) -> int:
    """Leases refer to the id, so it must not change when other subnets do."""
    return zlib.crc32(str(network).encode()) % (2**31 - 1) + 1


@dataclasses.dataclass(frozen=True)
class Server:
    """One Kea daemon. Its first subnet decides the IP version."""

    interface: str
    subnets: tuple[addresses.Subnet, ...]
    plan: boot.Plan
    dns_servers: tuple[addresses.Address, ...] = ()
    listen_address: addresses.Address | None = None
    state_dir: pathlib.PurePath | None = None

    def __post_init__(self) -> None:
        if not _INTERFACE.fullmatch(self.interface):
            raise exception.InvalidConfiguration(
                f'{self.interface!r} is not the name of a network interface'
            )
        self._check_subnets()
        self.plan.check(self.version)
        self._check_fixed_addresses()
        self._check_state_dir()

    @property
    def version(self) -> int:
        return self.subnets[0].network.version

    def _check_subnets(self) -> None:
        networks = [subnet.network for subnet in self.subnets]
        for one, other in itertools.combinations(networks, 2):
            if one.version != other.version:
                fault = 'mix IPv4 and IPv6, which need a configuration each'
            elif one.overlaps(other):
                fault = 'overlap'
            elif subnet_id(one) == subnet_id(other):
                fault = 'would get the same id in Kea: change the size of one'
            else:
                continue
            raise exception.InvalidConfiguration(f'subnets {one} and {other} {fault}')

    def _check_fixed_addresses(self) -> None:
        fixed = [*self.plan.servers(), *self.dns_servers]
        fixed += [router for subnet in self.subnets for router in subnet.routers]
        fixed += [self.listen_address] if self.listen_address else []
        pools = [pool for subnet in self.subnets for pool in subnet.pools]
        for address in fixed:
            addresses.check_reachable(address, self.version)
            for pool in pools:
                if address in pool:
                    raise exception.InvalidConfiguration(
                        f'pool {pool} holds {address}, the address of a server or '
                        'router: Kea would lease it to a client'
                    )

    def _check_state_dir(self) -> None:
        if self.state_dir is None:
            return
        path = str(control_socket(self.state_dir, self.version))
        # Kea's JSON parser refuses most \u escapes.
        if not (self.state_dir.is_absolute() and path.isascii() and path.isprintable()):
            raise exception.InvalidConfiguration(
                f'the state directory {str(self.state_dir)!r} must be an absolute '
                'path in printable ASCII'
            )
        if len(path) > _MAX_SOCKET_PATH:
            raise exception.InvalidConfiguration(
                f'the state directory is too long: {path} has {len(path)} '
                f"characters, but a unix socket's path holds {_MAX_SOCKET_PATH}"
            )


def build(server: Server) -> Json:
    version = server.version
    daemon = {
        'interfaces-config': _interfaces(server),
        **_state(server),
        **_identities(version),
        'option-data': _dns(server),
        'client-classes': classes.build(server.plan, version),
        f'subnet{version}': [_subnet(server, subnet) for subnet in server.subnets],
    }
    return {f'Dhcp{version}': daemon}


def _interfaces(server: Server) -> Json:
    address = f'/{server.listen_address}' if server.listen_address else ''
    return {
        'interfaces': [server.interface + address],
        # Otherwise a Kea that starts before its interface is ready stays up, deaf.
        'service-sockets-require-all': True,
        'service-sockets-max-retries': 60,
        'service-sockets-retry-wait-time': 1000,
    }


def _state(server: Server) -> Json:
    leases = {'type': 'memfile'}
    if server.state_dir is None:
        return {'lease-database': leases}
    lease_file = server.state_dir / f'kea-leases{server.version}.csv'
    return {
        'lease-database': leases | {'name': str(lease_file)},
        'control-socket': {
            'socket-type': 'unix',
            'socket-name': str(control_socket(server.state_dir, server.version)),
        },
    }


def _identities(version: int) -> Json:
    if version == 4:
        # Firmware, iPXE and the ramdisk differ in client id, but are one machine.
        return {'match-client-id': False}
    # The default id needs a file, which Kea keeps outside the state directory.
    return {'server-id': {'type': 'LL', 'persist': False}}


def _dns(server: Server) -> list[Json]:
    name = 'domain-name-servers' if server.version == 4 else 'dns-servers'
    return [options.addresses(name, server.dns_servers)] if server.dns_servers else []


def _subnet(server: Server, subnet: addresses.Subnet) -> Json:
    entry: Json = {
        'id': subnet_id(subnet.network),
        'subnet': str(subnet.network),
        'pools': [{'pool': str(pool)} for pool in subnet.pools],
    }
    # Kea finds a relayed client's subnet from the relay's address in it.
    if not subnet.relayed:
        entry['interface'] = server.interface
    if subnet.routers:
        entry['option-data'] = [options.addresses('routers', subnet.routers)]
    return entry
