"""Move a site's leases from dnsmasq's file to Kea's, and back."""

import collections
from collections.abc import Iterator
from collections.abc import Mapping
import contextlib
import dataclasses
import enum
import ipaddress
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import lease_file
from ironic_netboot.kea import addresses
from ironic_netboot.kea import control
from ironic_netboot.kea import duid
from ironic_netboot.kea import memfile
from ironic_netboot.kea.config import saved
from ironic_netboot.kea.memfile import Lease
from ironic_netboot.kea.options import Json

__all__: list[str] = []


class Result(enum.Enum):
    IMPORTED = 'imported'
    PRESENT = 'present'
    EXPIRED = 'expired'
    #: The address is kept from others, but its client will not renew it.
    HELD = 'held'
    UNUSABLE = 'unusable'


@dataclasses.dataclass(frozen=True, slots=True)
class Outcome:
    line: int
    result: Result
    address: addresses.Address | None = None
    reason: str = ''


class Server:
    """A Kea daemon, as its configuration file describes it."""

    def __init__(self, path: pathlib.Path) -> None:
        self._path = path
        self.version, self._daemon = saved.read(path)
        with self._reading():
            self.lease_path = memfile.path_of(self._daemon, self.version)
            self.duid = duid.of_server_id(self._daemon.get('server-id', {}))

    def layout(self) -> '_Layout':
        with self._reading():
            return _Layout(self._daemon)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (exception.NetbootError, LookupError, TypeError, ValueError) as error:
            cause = f'it lacks {error}' if isinstance(error, KeyError) else error
            raise exception.InvalidConfiguration(f'{self._path}: {cause}') from None


class _Layout:
    """A daemon's subnets, pools and fixed addresses."""

    def __init__(self, daemon: Json) -> None:
        self._twins = control.twins_of(daemon)
        subnets = control.subnets_of(daemon)
        self._subnets = addresses.Index(
            (ipaddress.ip_network(each['subnet'], strict=False), _Subnet(each))
            for each in subnets
        )
        self._hosts: dict[addresses.Address, list[Json]] = collections.defaultdict(list)
        for holder in (daemon, *subnets):
            for host in holder.get('reservations', ()):
                fixed = [host.get('ip-address'), *host.get('ip-addresses', ())]
                for address in filter(None, fixed):
                    self._hosts[ipaddress.ip_address(address)].append(host)
        self._has_database = bool({'hosts-database', 'hosts-databases'} & {*daemon})

    def place(self, lease: Lease) -> Lease | None:
        """Return the lease as this Kea would keep it, or None if it has no subnet."""
        if not (subnet := self._subnets.get(lease.address)):
            return None
        if lease.mac:
            return dataclasses.replace(lease, subnet_id=subnet.id, client_id=b'')
        return dataclasses.replace(
            lease, subnet_id=self._twins.get(subnet.id, subnet.id)
        )

    def renewal_fault(self, lease: Lease) -> str:
        if hosts := self._hosts.get(lease.address):
            is_its_own = any(_may_name(each, lease) for each in hosts)
            return '' if is_its_own else 'it is the fixed address of another client'
        subnet = self._subnets.get(lease.address)
        if subnet and any(lease.address in each for each in subnet.pools):
            return ''
        unless = ', unless the host database fixes it' if self._has_database else ''
        return f'it is in no pool, so its client will be given another{unless}'


class _Subnet:
    def __init__(self, entry: Json) -> None:
        self.id: int = entry['id']
        self.pools = [
            addresses.Pool.from_kea(p['pool']) for p in entry.get('pools', ())
        ]


def _may_name(host: Json, lease: Lease) -> bool:
    """True also for a kind of identifier that the lease does not tell."""
    if lease.address.version == 4:
        own = {'hw-address': lease.mac, 'client-id': lease.client_id}
    else:
        own = {'duid': lease.client_id}
    return all(
        host[key].lower() == own[key].hex(':') for key in own.keys() & host.keys()
    )


def live_versions(contents: lease_file.Contents, now: int) -> set[int]:
    return {e.address.version for e in contents.leases.values() if e.seconds_left(now)}


def to_kea(
    contents: lease_file.Contents, servers: Mapping[int, Server], now: int
) -> list[Outcome]:
    """Add the leases that Kea lacks. Return what became of each line, in order."""
    mergers = {
        version: _Merger(servers[version], now)
        for version in live_versions(contents, now) & servers.keys()
    }
    outcomes = [
        Outcome(n, Result.UNUSABLE, None, e) for n, e in contents.faults.items()
    ]
    # Of two lines for one client or address, the one that lasts longer comes first.
    for line, lease in sorted(
        contents.leases.items(), key=lambda each: -each[1].seconds_left(now)
    ):
        if not lease.seconds_left(now):
            outcomes.append(Outcome(line, Result.EXPIRED, lease.address))
        elif merger := mergers.get(lease.address.version):
            result, reason = merger.add(lease)
            outcomes.append(Outcome(line, result, lease.address, reason))
        else:
            reason = f'no configuration of kea-dhcp{lease.address.version} is given'
            outcomes.append(Outcome(line, Result.UNUSABLE, lease.address, reason))
    for version, merger in mergers.items():
        memfile.append(servers[version].lease_path, version, merger.new, now)
    return sorted(outcomes, key=lambda each: each.line)


class _Merger:
    """Holds dnsmasq's leases against those that one Kea has."""

    def __init__(self, server: Server, now: int) -> None:
        memfile.check_closed(server.lease_path)
        self._layout, self._now = server.layout(), now
        self._held = memfile.read(server.lease_path, now)
        self._clients = {(each.subnet_id, each.client) for each in self._held.values()}
        self.new: list[Lease] = []

    def add(self, found: Lease) -> tuple[Result, str]:
        if not (lease := self._layout.place(found)):
            return Result.UNUSABLE, "it is in none of Kea's subnets"
        old = self._held.get(lease.address)
        is_own = old is not None and old.client == lease.client
        if old and not (is_own or old.declined):
            return Result.UNUSABLE, 'another client has its address'
        key = (lease.subnet_id, lease.client)
        fault = self._layout.renewal_fault(found)
        if lease.address.version == 4 and key in self._clients and not is_own:
            fault = 'its client has another lease, and Kea keeps one a MAC'
            lease = dataclasses.replace(lease, mac=b'', client_id=b'', declined=True)
        self._clients.add(key)
        is_new = not old or old.declined != lease.declined
        if is_new or (
            old and old.seconds_left(self._now) < lease.seconds_left(self._now)
        ):
            self._keep(lease)
            return Result.HELD if fault else Result.IMPORTED, fault
        return Result.HELD if fault else Result.PRESENT, fault

    def _keep(self, lease: Lease) -> None:
        self._held[lease.address] = lease
        self.new.append(lease)


def to_dnsmasq(servers: Mapping[int, Server], now: int) -> Iterator[str]:
    """Yield the lines of dnsmasq's lease file."""
    for _, server in sorted(servers.items()):
        held = memfile.read(server.lease_path, now)
        leases = (_for_dnsmasq(held[each]) for each in sorted(held, key=int))
        yield from lease_file.lines(leases, server.duid)


def _for_dnsmasq(lease: Lease) -> Lease:
    """dnsmasq cannot hold an address for nobody, so invent a client."""
    if not lease.declined:
        return lease
    return Lease(lease.address, lease.expires, client_id=b'held' + lease.address.packed)
