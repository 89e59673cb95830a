"""Kea's leases, from every server that answers."""

from collections.abc import Callable
from collections.abc import Collection
from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Sequence
import dataclasses
import ipaddress
import logging
import time
from typing import Self

from ironic_netboot.kea import addresses
from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.options import Json

LOG = logging.getLogger(__name__)

# Kea serves no client while it builds an answer, so keep each one small.
PAGE_SIZE = 500

_STATES = {0: 'active', 1: 'declined', 2: 'expired', 3: 'released', 4: 'registered'}
_FOR_EVER = 0xFFFFFFFF

OnGap = Callable[[control.ControlError], object]


@dataclasses.dataclass(frozen=True)
class Lease:
    address: addresses.Address
    #: None if Kea could not tell a DHCPv6 client's MAC. InfiniBand's is its port's.
    mac: str | None
    state: str
    subnet_id: int
    #: Seconds since the epoch. A lease that never expires has None.
    renewed: int
    expires: int | None
    hostname: str | None = None
    duid: str | None = None

    @classmethod
    def from_kea(cls, entry: Json) -> Self:
        lifetime = entry['valid-lft']
        expires = None if lifetime == _FOR_EVER else entry['cltt'] + lifetime
        state = _STATES.get(entry['state'], str(entry['state']))
        # Kea changes the state only when it gets round to reclaiming the lease.
        if state == 'active' and expires is not None and expires <= time.time():
            state = 'expired'
        client_id = bytes.fromhex(entry.get('client-id', '').replace(':', ''))
        return cls(
            address=ipaddress.ip_address(entry['ip-address']),
            mac=entry.get('hw-address') or infiniband.port_address(client_id),
            state=state,
            subnet_id=entry['subnet-id'],
            renewed=entry['cltt'],
            expires=expires,
            hostname=entry.get('hostname') or None,
            duid=entry.get('duid'),
        )

    @property
    def active(self) -> bool:
        return self.state == 'active'


def _log_gap(error: control.ControlError) -> None:
    LOG.warning('Some leases may be missing: %s', error)


def of_macs(
    client: control.Client,
    macs: Collection[str],
    versions: Sequence[int] = control.VERSIONS,
    *,
    active_only: bool = True,
    on_gap: OnGap = _log_gap,
    client_ids: Collection[str] = (),
) -> list[Lease]:
    """Return the MACs' leases: IPv4 first, and the newest first within a version.

    Pass all of a node's MACs at once, since IPv6 may take a scan of all leases. The
    leases of InfiniBand ports are found only by their ``client_ids``.
    """
    wanted = {mac.lower() for mac in macs}
    if not wanted:
        return []

    def read(daemon: control.Daemon) -> Iterator[Json]:
        yield from _by_mac(daemon, wanted)
        for each in client_ids if daemon.version == 4 else ():
            answer = _call(daemon, 'get-by-client-id', {'client-id': each})
            yield from answer.get('leases', [])

    found = _gather(client, versions, read, on_gap)
    return [lease for lease in found if lease.active or not active_only]


def of_address(client: control.Client, address: addresses.Address) -> Lease | None:
    def get(daemon: control.Daemon) -> list[Json]:
        entry = _call(daemon, 'get', {'ip-address': str(address)})
        return [entry] if entry else []

    return next(iter(_gather(client, [address.version], get, _log_gap)), None)


def every(
    client: control.Client,
    versions: Sequence[int] = control.VERSIONS,
    *,
    on_gap: OnGap = _log_gap,
) -> list[Lease]:
    """Return all leases, whatever their state."""
    return _gather(client, versions, scan, on_gap)


def select(
    client: control.Client,
    versions: Sequence[int],
    *,
    address: addresses.Address | None,
    macs: Collection[str],
    active_only: bool,
    on_gap: OnGap,
) -> list[Lease]:
    """Return the lease of the address, or of the MACs, or else all, by address."""
    if address:
        lease = of_address(client, address)
        found = [lease] if lease else []
    elif macs:
        found = of_macs(client, macs, versions, active_only=False, on_gap=on_gap)
    else:
        found = every(client, versions, on_gap=on_gap)
    found.sort(key=lambda lease: (lease.address.version, lease.address))
    return [lease for lease in found if lease.active or not active_only]


def _gather(
    client: control.Client,
    versions: Sequence[int],
    read: Callable[[control.Daemon], Iterable[Json]],
    on_gap: OnGap,
) -> list[Lease]:
    def of_version(version: int) -> list[Lease]:
        # Ask them all: a server that has just come back lags behind its partner.
        answers = client.ask_each(version, lambda daemon: list(read(daemon)))
        found = [
            Lease.from_kea(entry)
            for answer in answers
            for entry in answer
            if entry.get('type') != 'IA_PD'
        ]
        newest: dict[addresses.Address, Lease] = {}
        for lease in sorted(found, key=lambda each: -each.renewed):
            newest.setdefault(lease.address, lease)
        return list(newest.values())

    return control.for_versions(of_version, versions, on_gap)


def _by_mac(daemon: control.Daemon, macs: set[str]) -> list[Json]:
    try:
        answers = [
            _call(daemon, 'get-by-hw-address', {'hw-address': mac})
            for mac in sorted(macs)
        ]
    except control.Unsupported:
        # kea-dhcp6 has that command only from 3.1.1.
        return [entry for entry in scan(daemon) if entry.get('hw-address') in macs]
    return [entry for answer in answers for entry in answer.get('leases', [])]


def scan(daemon: control.Daemon) -> Iterator[Json]:
    last = 'start'
    while True:
        answer = _call(daemon, 'get-page', {'from': last, 'limit': PAGE_SIZE})
        page = answer.get('leases', [])
        yield from page
        if len(page) < PAGE_SIZE:
            return
        last = page[-1]['ip-address']


def _call(daemon: control.Daemon, verb: str, arguments: Json) -> Json:
    try:
        return daemon.call(f'lease{daemon.version}-{verb}', arguments)
    except control.Unsupported as error:
        raise control.Unsupported(
            f'{error}: load the hook libdhcp_lease_cmds.so'
        ) from None
