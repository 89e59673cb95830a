"""Many DHCP clients on one wire, each with its own MAC and link-local address.

perfdhcp has one source address for all its clients, and both of Neutron's drivers
find a DHCPv6 client's MAC by neighbour discovery.
"""

from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import dataclasses
import ipaddress
import socket
import statistics
import struct
import time

from benchmarks import dhcp_load
from benchmarks import neutron_frames as frames
from ironic_netboot.common import exception
from ironic_netboot.lab.neutron import wire

# From Linux's headers.
_ETH_P_ALL, _SO_RCVBUFFORCE, _SOL_PACKET, _PACKET_STATISTICS = 3, 33, 263, 6
_BUFFER_BYTES = 2**25
# To wake for each frame would take a good part of a core from the server.
_NAP_SECONDS = 0.001


@dataclasses.dataclass(frozen=True)
class Trial(dhcp_load.Trial):
    """Its ``rate`` is the one at which the clients really began."""

    asked_rate: int
    #: The part of a core that the generator used.
    effort: float
    #: Frames that came while the generator's own socket was full.
    unread: int

    @property
    def generator_kept_up(self) -> bool:
        return self.rate >= 0.95 * self.asked_rate and not self.unread

    @property
    def dropped(self) -> int:
        return self.clients - self.leases


class _Exchanges:
    """The clients of one trial. None asks twice, and none takes a late answer."""

    def __init__(self, link: socket.socket, clients: Sequence[frames.Client]) -> None:
        self._link = link
        self._by_number = {each.number: each for each in clients}
        self._by_link_local = {
            each.link_local.packed: each for each in clients if each.version == 6
        }
        self._began: dict[int, float] = {}
        # By the client's number, and whether it waits for the final answer.
        self._asked: dict[tuple[int, bool], float] = {}
        self.last_question = 0.0
        self.server_id: bytes | None = None
        self.waits: list[float] = []

    @property
    def over(self) -> bool:
        waited = time.monotonic() - self.last_question
        return not self._asked or waited > dhcp_load.DROP_SECONDS

    def ask(self, client: frames.Client, server_id: bytes | None = None) -> None:
        self.last_question = time.monotonic()
        self._began.setdefault(client.number, self.last_question)
        self._asked[client.number, server_id is not None] = self.last_question
        self._link.send(frames.question(client, server_id))

    def take(self, frame: bytes) -> None:
        heard = frames.read(frame)
        if isinstance(heard, frames.Answer):
            self._take_answer(heard, frame)
        elif heard and (client := self._by_link_local.get(heard.target)):
            self._link.send(frames.advertisement(client, heard))

    def _take_answer(self, answer: frames.Answer, frame: bytes) -> None:
        now = time.monotonic()
        asked = self._asked.pop((answer.number, answer.final), None)
        if asked is None or now - asked > dhcp_load.DROP_SECONDS or not answer.address:
            return
        client = self._by_number[answer.number]
        if answer.address != client.address:
            given, own = map(ipaddress.ip_address, (answer.address, client.address))
            raise exception.LabError(f'{client.mac} got {given}, not its own {own}')
        if not answer.final:
            self.server_id = answer.server_id
            self.ask(client, answer.server_id)
        elif client.boot_file in frame:
            self.waits.append(now - self._began[client.number])
        else:
            raise exception.LabError(
                f'the lease of {client.mac} does not name {client.boot_file.decode()}'
            )


class Generator:
    def __init__(self, station: wire.Station) -> None:
        self._link = station.open_socket(socket.AF_PACKET, socket.SOCK_RAW)
        self._link.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
        self._link.bind(('eth0', _ETH_P_ALL))
        self._server_ids: dict[int, bytes | None] = {}

    def _received(self) -> Iterator[bytes]:
        with contextlib.suppress(BlockingIOError):
            while True:
                yield self._link.recv(2048, socket.MSG_DONTWAIT)

    def _unread(self) -> int:
        """Return how many frames the socket lost since the last call."""
        counts = self._link.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        return struct.unpack('II', counts)[1]

    def prepare(self, clients: Sequence[frames.Client]) -> None:
        """Make their frames. Requests name the server that an earlier trial heard."""
        for client in clients:
            frames.question(client, None)
            frames.question(client, self._server_ids.get(client.version))

    def trial(self, rate: int, clients: Sequence[frames.Client]) -> Trial:
        """Let each client ask for a lease, once. All must be of one IP version."""
        exchanges = _Exchanges(self._link, clients)
        for _stale in self._received():
            pass
        self._unread()

        started, cpu = time.monotonic(), time.thread_time()
        begun, sending = 0, 0.0
        while begun < len(clients) or not exchanges.over:
            time.sleep(_NAP_SECONDS if begun else 0)
            due = int((time.monotonic() - started) * rate) + 1
            for client in clients[begun:due]:
                exchanges.ask(client)
                begun, sending = begun + 1, exchanges.last_question - started
            for frame in self._received():
                exchanges.take(frame)
        effort = (time.thread_time() - cpu) / (time.monotonic() - started)

        if exchanges.server_id:
            self._server_ids[clients[0].version] = exchanges.server_id
        waits = exchanges.waits or [0.0]
        return Trial(
            rate=min(rate, round(len(clients) / sending)),
            clients=len(clients),
            leases=len(exchanges.waits),
            wait=statistics.fmean(waits),
            queued=statistics.fmean(waits) - min(waits),
            clashes=0,
            late=False,
            asked_rate=rate,
            effort=effort,
            unread=self._unread(),
        )
