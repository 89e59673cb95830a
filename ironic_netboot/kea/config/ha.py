"""Two Kea servers that share their leases, through Kea's own HA hook."""

from collections.abc import Iterable
from collections.abc import Sequence
import dataclasses
import pathlib
import re
from typing import Self

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea.config import http_sockets
from ironic_netboot.kea.options import Json

HOOK = 'libdhcp_ha.so'

HOT_STANDBY = 'hot-standby'
LOAD_BALANCING = 'load-balancing'
MODES = (HOT_STANDBY, LOAD_BALANCING)

# PXE firmware gives up after about 30 s.
DEFAULT_FAILOVER_AFTER = 10
# Kea keeps the delay as 16 bits of milliseconds.
_FAILOVER_RANGE = range(2, 66)
_HEARTBEATS_TO_MISS = 4

_NAME = re.compile(r'[A-Za-z0-9][A-Za-z0-9._-]{0,62}')


@dataclasses.dataclass(frozen=True)
class Peer:
    name: str
    listener: http_sockets.Listener

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise exception.InvalidConfiguration(
                "a server's name must be 1 to 63 letters, digits, dots, hyphens or "
                'underscores, and begin with a letter or digit'
            )
        if self.listener.address.is_unspecified or self.listener.address.is_multicast:
            raise exception.InvalidConfiguration(
                f'its partner cannot reach {self.name} at {self.listener}'
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        name, equals, url = text.partition('=')
        if not equals:
            raise exception.InvalidConfiguration(
                'a peer must look like kea1=http://192.0.2.2:8004'
            )
        return cls(name, http_sockets.Listener.parse(url))


@dataclasses.dataclass(frozen=True)
class Pair:
    """The pair as the server called ``this`` sees it. The primary comes first."""

    mode: str
    peers: tuple[Peer, ...]
    this: str
    failover_after: int = DEFAULT_FAILOVER_AFTER
    tls: http_sockets.Tls | None = None

    def __post_init__(self) -> None:
        if fault := self._fault():
            raise exception.InvalidConfiguration(fault)

    def _fault(self) -> str | None:
        if self.mode not in MODES:
            return f"a pair's mode is {' or '.join(MODES)}, not {self.mode!r}"
        if len(self.peers) != 2:
            return f'a pair has 2 peers, not {len(self.peers)}'
        one, other = self.peers
        if one.name == other.name:
            return f'both peers are called {one.name}'
        if one.listener.secure != other.listener.secure:
            return 'one peer has https and the other http'
        if one.listener == other.listener:
            return f'both peers are at {one.listener}'
        if self.this not in (one.name, other.name):
            return f'{self.this!r} is neither of the peers {one.name} and {other.name}'
        if self.failover_after not in _FAILOVER_RANGE:
            return (
                f'the time to fail over must be {_FAILOVER_RANGE[0]} to '
                f'{_FAILOVER_RANGE[-1]} seconds, not {self.failover_after}'
            )
        return None

    @property
    def pool_owners(self) -> list[str]:
        return [peer.name for peer in self.peers] if self.mode == LOAD_BALANCING else []

    def parameters(self) -> Json:
        """Return the hook's parameters."""
        roles = ('primary', 'standby' if self.mode == HOT_STANDBY else 'secondary')
        delay = self.failover_after * 1000
        relationship = {
            'this-server-name': self.this,
            'mode': self.mode,
            'heartbeat-delay': delay // _HEARTBEATS_TO_MISS,
            'max-response-delay': delay,
            # Kea's default waits for 10 unanswered clients, and a provisioning
            # network often has only one.
            'max-unacked-clients': 0,
            # The partners talk directly, so no control agent is needed.
            'multi-threading': {
                'enable-multi-threading': True,
                'http-dedicated-listener': True,
            },
            # Otherwise that listener would take config-set from anyone.
            'restrict-commands': True,
            **http_sockets.tls_entries(self.peers[0].listener, self.tls),
            'peers': [
                {'name': peer.name, 'url': str(peer.listener), 'role': role}
                for peer, role in zip(self.peers, roles, strict=True)
            ],
        }
        return {'high-availability': [relationship]}


def pools(ranges: Iterable[addresses.Pool], owners: Sequence[str] = ()) -> list[Json]:
    """Return Kea's ``pools``, halved if two servers lease at once.

    From one pool, both could offer the same address before either hears of it.
    """
    if not owners:
        return [{'pool': str(pool)} for pool in ranges]
    return [
        {'pool': str(half), 'client-class': f'HA_{owner}'}
        for pool in ranges
        for half, owner in zip(_halves(pool), owners, strict=True)
    ]


def _halves(pool: addresses.Pool) -> tuple[addresses.Pool, addresses.Pool]:
    if pool.first == pool.last:
        raise exception.InvalidConfiguration(
            f'pool {pool} has one address, which a load-balancing pair cannot share'
        )
    middle = pool.first + (int(pool.last) - int(pool.first)) // 2
    return addresses.Pool(pool.first, middle), addresses.Pool(middle + 1, pool.last)


def relationships_of(config: Json) -> list[Json]:
    return [
        relationship
        for hook in config.get('hooks-libraries', [])
        if pathlib.PurePath(hook['library']).name == HOOK
        for relationship in hook['parameters']['high-availability']
    ]


@dataclasses.dataclass(frozen=True)
class Membership:
    """A running server's place in a pair, whoever wrote its configuration."""

    this: str
    names: tuple[str, ...]
    pool_owners: tuple[str, ...]

    @classmethod
    def of(cls, config: Json) -> Self | None:
        relationships = relationships_of(config)
        if not relationships:
            return None
        if len(relationships) > 1:
            raise exception.InvalidConfiguration(
                'the server is the hub of several pairs, so a subnet has to name '
                "its pair: add it to Kea's files by hand"
            )
        [found] = relationships
        by_role = {peer['role']: peer['name'] for peer in found['peers']}
        shared = found['mode'] == LOAD_BALANCING
        return cls(
            found['this-server-name'],
            tuple(peer['name'] for peer in found['peers']),
            (by_role['primary'], by_role['secondary']) if shared else (),
        )
