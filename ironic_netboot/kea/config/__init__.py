"""A whole configuration for kea-dhcp4 or kea-dhcp6, from 2.2 to 3.2."""

from collections.abc import Sequence
import dataclasses
import itertools
import pathlib
import re
import zlib

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import classes
from ironic_netboot.kea import hooks
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import options
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.config import packaged
from ironic_netboot.kea.config import site_options
from ironic_netboot.kea.options import Json

# Linux allows 15 bytes. To Kea, "*" is every interface and "/" starts an address.
_INTERFACE = re.compile(r'[A-Za-z0-9_][A-Za-z0-9_.:+@-]{0,14}')
_MAX_SOCKET_PATH = 107

_OPTIONAL_HOOKS = (hooks.SUBNET_COMMANDS, hooks.HOST_COMMANDS)


def control_socket(state_dir: pathlib.PurePath, version: int) -> pathlib.PurePath:
    if state_dir == packaged.STATE_DIR:
        return packaged.control_socket(version)
    return state_dir / f'kea{version}.sock'


def subnet_id(network: addresses.Network) -> int:
    """Leases refer to the id, so it must not change when other subnets do."""
    return zlib.crc32(str(network).encode()) % (2**31 - 1) + 1


def check_interface(name: str) -> None:
    if not _INTERFACE.fullmatch(name):
        raise exception.InvalidConfiguration(
            f'{name!r} is not the name of a network interface'
        )


def check_fixed(
    servers: Sequence[addresses.Address], subnets: Sequence[addresses.Subnet]
) -> None:
    """Refuse servers and routers that clients cannot reach, or could displace."""
    routers = [router for subnet in subnets for router in subnet.routers]
    for address in (*servers, *routers):
        addresses.check_reachable(address, subnets[0].network.version)
        _check_not_leased(address, subnets)


def _check_not_leased(
    address: addresses.Address, subnets: Sequence[addresses.Subnet]
) -> None:
    for pool in (pool for subnet in subnets for pool in subnet.pools):
        if address in pool:
            raise exception.InvalidConfiguration(
                f'pool {pool} holds {address}, the address of a server or '
                'router: Kea would lease it to a client'
            )


@dataclasses.dataclass(frozen=True)
class Server:
    """One Kea daemon. Its first subnet decides the IP version."""

    interface: str
    subnets: tuple[addresses.Subnet, ...]
    plan: boot.Plan
    dns_servers: tuple[addresses.Address, ...] = ()
    listen_address: addresses.Address | None = None
    state_dir: pathlib.PurePath | None = None
    pair: ha.Pair | None = None
    #: Where Kea's hooks are. Without it the daemon loads none.
    hooks_dir: pathlib.Path | None = None
    site: site_options.SiteOptions = site_options.NONE

    def __post_init__(self) -> None:
        check_interface(self.interface)
        self._check_subnets()
        self.plan.check(self.version)
        self.site.check(self.version)
        self._check_fixed_addresses()
        _check_state_dir(self.state_dir, self.version)
        if self.pair and not self.hooks_dir:
            raise exception.InvalidConfiguration("a pair needs Kea's hooks")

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
            elif abs(subnet_id(one) - subnet_id(other)) <= 1:
                fault = 'would get the same id in Kea: change the size of one'
            else:
                continue
            raise exception.InvalidConfiguration(f'subnets {one} and {other} {fault}')

    def own_addresses(self) -> list[addresses.Address]:
        """Return those of the servers and routers that the configuration names."""
        return [
            *(*self.plan.servers(), *self.dns_servers, *self.site.ntp_servers),
            *([self.listen_address] if self.listen_address else []),
            *(router for subnet in self.subnets for router in subnet.routers),
        ]

    def _check_fixed_addresses(self) -> None:
        check_fixed(self.own_addresses(), self.subnets)
        for peer in self.pair.peers if self.pair else ():
            _check_not_leased(peer.listener.address, self.subnets)


def _check_state_dir(state_dir: pathlib.PurePath | None, version: int) -> None:
    if state_dir is None:
        return
    path = str(control_socket(state_dir, version))
    # Kea's JSON parser refuses most \u escapes.
    if not (state_dir.is_absolute() and path.isascii() and path.isprintable()):
        raise exception.InvalidConfiguration(
            f'the state directory {str(state_dir)!r} must be an absolute '
            'path in printable ASCII'
        )
    if len(path) > _MAX_SOCKET_PATH:
        raise exception.InvalidConfiguration(
            f'the state directory is too long: {path} has {len(path)} '
            f"characters, but a unix socket's path holds {_MAX_SOCKET_PATH}"
        )


def build(server: Server) -> Json:
    version = server.version
    address = f'/{server.listen_address}' if server.listen_address else ''
    daemon = {
        **frame(version, [server.interface + address], server.state_dir),
        **server.site.lifetimes(version),
        'option-data': _dns(server.dns_servers) + server.site.option_data(version),
        'client-classes': classes.build(server.plan, version) + server.site.classes(),
        f'subnet{version}': [_subnet(server, subnet) for subnet in server.subnets],
        **_hooks(server.hooks_dir, server.pair),
    }
    if version == 4:
        daemon['option-def'] = [classes.IPXE_FEATURES]
        infiniband.add_to(daemon)
    return {f'Dhcp{version}': daemon}


def frame(
    version: int,
    interfaces: list[str],
    state_dir: pathlib.PurePath | None,
    hooks_dir: pathlib.Path | None = None,
) -> Json:
    """Return the settings of a daemon that do not depend on what it serves."""
    _check_state_dir(state_dir, version)
    return {
        'interfaces-config': _interfaces(interfaces),
        **_state(state_dir, version),
        **_identities(version),
        **_hooks(hooks_dir, None),
    }


def _interfaces(interfaces: list[str]) -> Json:
    return {
        'interfaces': interfaces,
        # Otherwise a Kea that starts before its interface is ready keeps running with
        # no DHCP socket. After a power cut, a switch may take any time to come back.
        'service-sockets-require-all': True,
        'service-sockets-max-retries': 2**31 - 1,
        'service-sockets-retry-wait-time': 1000,
    }


def _state(state_dir: pathlib.PurePath | None, version: int) -> Json:
    leases = {'type': 'memfile'}
    if state_dir is None:
        return {'lease-database': leases}
    lease_file = state_dir / f'kea-leases{version}.csv'
    return {
        'lease-database': leases | {'name': str(lease_file)},
        'control-socket': {
            'socket-type': 'unix',
            'socket-name': str(control_socket(state_dir, version)),
        },
    }


def _identities(version: int) -> Json:
    if version == 4:
        # Firmware, iPXE and the ramdisk differ in client id, but are one machine.
        return {'match-client-id': False}
    # The default id needs a file, which Kea keeps outside the state directory.
    return {'server-id': {'type': 'LL', 'persist': False}}


def _hooks(folder: pathlib.Path | None, pair: ha.Pair | None) -> Json:
    if folder is None:
        return {}
    names = [
        hooks.LEASE_COMMANDS,
        *(name for name in _OPTIONAL_HOOKS if (folder / name).exists()),
    ]
    libraries: list[Json] = [{'library': str(folder / name)} for name in names]
    if pair is None:
        return {'hooks-libraries': libraries}
    libraries.append(
        {'library': str(folder / ha.HOOK), 'parameters': pair.parameters()}
    )
    # The listener for the partner needs threads, which Kea 2.2 has off by default.
    return {
        'hooks-libraries': libraries,
        'multi-threading': {'enable-multi-threading': True},
    }


def _dns(servers: Sequence[addresses.Address]) -> list[Json]:
    if not servers:
        return []
    name = 'domain-name-servers' if servers[0].version == 4 else 'dns-servers'
    return [options.addresses(name, servers)]


def _subnet(server: Server, subnet: addresses.Subnet) -> Json:
    return subnet_entry(
        subnet,
        None if subnet.relayed else server.interface,
        server.pair.pool_owners if server.pair else (),
    )


def subnet_entry(
    subnet: addresses.Subnet,
    interface: str | None,
    pool_owners: Sequence[str] = (),
    dns_servers: Sequence[addresses.Address] = (),
) -> Json:
    entry: Json = {
        'id': subnet_id(subnet.network),
        'subnet': str(subnet.network),
        'pools': ha.pools(subnet.pools, pool_owners),
    }
    # Kea finds a relayed client's subnet from the relay's address in it.
    if interface:
        entry['interface'] = interface
    routers = [options.addresses('routers', subnet.routers)] if subnet.routers else []
    if option_data := routers + _dns(dns_servers):
        entry['option-data'] = option_data
    return entry
