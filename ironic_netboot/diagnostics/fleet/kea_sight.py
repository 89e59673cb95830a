"""What the site's Kea servers show: their health, their pools and their leases."""

from concurrent import futures
import dataclasses
import enum
import functools
import itertools
from typing import Any

from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import settings
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics import local_kea
from ironic_netboot.kea import control
from ironic_netboot.kea.control import health
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.control import pools
from ironic_netboot.kea.control.pools import Usage


class State(enum.StrEnum):
    UP = 'up'
    DOWN = 'down'
    UNCHECKED = 'unchecked'


@dataclasses.dataclass(frozen=True)
class Server:
    #: Its control channel, or else its configuration file.
    name: str
    state: State
    problem: str | None = None
    pools: tuple[Usage, ...] = ()


@dataclasses.dataclass(frozen=True)
class _Answer:
    status: health.Status
    pools: list[Usage]
    caches_leases: bool


@dataclasses.dataclass
class Sight:
    servers: list[Server] = dataclasses.field(default_factory=list)
    newest_lease: dict[str, leases.Lease] = dataclasses.field(default_factory=dict)
    #: Would any machine's lease be in ``newest_lease``?
    has_all_leases: bool = False
    #: Kea may then give a lease out again, and leave its time as it was.
    caches_leases: bool = False

    @property
    def is_down(self) -> bool:
        return {each.state for each in self.servers} == {State.DOWN}

    def lease_since(self, macs: list[str], moment: float) -> tuple[bool, float]:
        """Return whether such a lease would show, and its time or 0."""
        found = [self.newest_lease[mac] for mac in macs if mac in self.newest_lease]
        renewed = max((each.renewed for each in found), default=0)
        if renewed and renewed >= int(moment):
            return True, renewed
        may_hide = self.caches_leases and any(each.active for each in found)
        return bool(macs) and self.has_all_leases and not may_hide, 0


def _read_leases(daemon: control.Daemon) -> list[leases.Lease]:
    return [leases.Lease.from_kea(each) for each in leases.scan(daemon)]


def _ask(daemon: control.Daemon) -> _Answer:
    status, config = health.of_daemon(daemon), daemon.config_get()
    caches = any(
        each.get('cache-threshold') or each.get('cache-max-age')
        for each in (config, *control.subnets_of(config))
    )
    return _Answer(status, pools.of(daemon, config), caches)


class Inquiry:
    """Asks all daemons at once. ``result`` takes what has come in by then."""

    def __init__(self, with_leases: bool) -> None:
        self._settled: list[Server] = []
        self._asked: dict[str, list[futures.Future[_Answer]]] = {}
        # Apart, so that a long table of leases does not make its server look silent.
        self._scans: dict[
            tuple[str, int | None], futures.Future[list[leases.Lease]]
        ] = {}
        urls = [url for url in CONF.kea.urls if url]
        if not urls:
            for path, runs in local_kea.survey().items():
                problem = None if runs else 'no Kea runs with this file'
                self._settled.append(
                    Server(path, State.UP if runs else State.DOWN, problem)
                )
            return
        try:
            client = settings.control_client()
        except exception.InvalidConfiguration as error:
            self._settled = [
                Server('[kea]urls', State.UNCHECKED, redact.summary(error))
            ]
            return
        for daemons in zip(*map(client.daemons, control.VERSIONS), strict=True):
            if local_kea.is_socket_elsewhere(url := daemons[0].url):
                problem = (
                    "the socket's folder is out of sight: Kea is stopped, or elsewhere"
                )
                self._settled.append(Server(url, State.UNCHECKED, problem))
            else:
                self._asked[url] = [
                    deadline.start(functools.partial(_ask, each)) for each in daemons
                ]
                for each in daemons if with_leases else ():
                    scan = functools.partial(_read_leases, each)
                    self._scans[url, each.version] = deadline.start(scan)

    @property
    def pending(self) -> list[futures.Future[Any]]:
        return [*itertools.chain(*self._asked.values()), *self._scans.values()]

    def result(self) -> Sight:
        sight, answers = Sight(list(self._settled)), []
        for url, asked in self._asked.items():
            done = [each for each in asked if each.done()]
            own = [each.result() for each in done if not each.exception()]
            errors = [error for each in done if (error := each.exception())]
            sight.servers.append(_server(url, own, errors))
            answers += own
        read = {
            daemon: each.result()
            for daemon, each in self._scans.items()
            if each.done() and not each.exception()
        }
        found = itertools.chain(*read.values())
        for lease in sorted(found, key=lambda each: each.renewed):
            if lease.mac and lease.state != 'declined':
                sight.newest_lease[lease.mac] = lease
        sight.caches_leases = any(each.caches_leases for each in answers)
        # A server that was not read may have the lease, and DHCPv6 often hides the MAC.
        sight.has_all_leases = (
            bool(answers)
            and all(each.state is State.UP for each in sight.servers)
            and all(
                each.status.ip_version == 4 and (each.status.url, 4) in read
                for each in answers
            )
        )
        return sight


def _server(url: str, answers: list[_Answer], errors: list[BaseException]) -> Server:
    # A stock control agent offers both IP versions even where only one runs.
    if answers:
        is_deaf = any(isinstance(each.status, health.SocketsClosed) for each in answers)
        return Server(
            url,
            State.DOWN if is_deaf else State.UP,
            '; '.join(filter(None, (each.status.problem for each in answers))) or None,
            tuple(pool for each in answers for pool in each.pools),
        )
    faults = [each for each in errors if not isinstance(each, control.NotServed)]
    if not faults:
        return Server(url, State.DOWN, 'no daemon answers in time')
    # Kea may serve DHCP although it does not talk to us.
    state = (
        State.DOWN if isinstance(faults[0], control.Unreachable) else State.UNCHECKED
    )
    return Server(
        url, state, redact.summary(Exception(getattr(faults[0], 'cause', faults[0])))
    )
