"""Which conductor to call for a node, and calling it safely."""

from collections.abc import Iterator
import contextlib
import threading

from ironic.common.context import RequestContext

from ironic_netboot import holder
from ironic_netboot.common import metrics
from ironic_netboot.compat import nodes
from ironic_netboot.compat import rpcapi
from ironic_netboot.serving import isolation
from ironic_netboot.serving import takeover_offers

NO_SUCCESSOR = 'no other conductor serves its hardware type and conductor group'

_MAX_TAKEOVER_CANDIDATES = 8
_CAUSES: dict[type[Exception], str] = {
    isolation.Busy: 'busy',
    rpcapi.ConductorUnreachable: 'unreachable',
    rpcapi.PluginMissing: 'no-plug-in',
}


class NoTakeover(Exception):
    """There is no conductor to offer the job to."""


class Conductors:
    """The conductors as one process sees them, each behind a ``ConductorLine``."""

    def __init__(self, api: rpcapi.BootConductorAPI | None = None) -> None:
        self._rpcapi = api or rpcapi.BootConductorAPI()
        self._lines: dict[str, isolation.ConductorLine] = {}
        self._lock = threading.Lock()
        self._offers = takeover_offers.Offers()

    def _line(self, conductor: str) -> isolation.ConductorLine:
        with self._lock:
            if conductor not in self._lines:
                self._lines[conductor] = isolation.ConductorLine(conductor)
            return self._lines[conductor]

    @contextlib.contextmanager
    def _calling(self, conductor: str) -> Iterator[str]:
        """Yield the conductor's topic, for one call."""
        try:
            with self._line(conductor).call():
                yield self._rpcapi.topic_of(conductor)
        except (isolation.Busy, rpcapi.ConductorError) as error:
            causes = (v for kind, v in _CAUSES.items() if isinstance(error, kind))
            metrics.count_rpc_failure(conductor, next(causes, 'error'))
            raise

    def owner_of(self, node: nodes.Node) -> str:
        return self._rpcapi.get_conductor_for(node)

    def get_boot_config(
        self, context: RequestContext, conductor: str, node: nodes.Node, name: str
    ) -> str:
        with self._calling(conductor) as topic:
            return self._rpcapi.get_boot_config(context, node.uuid, name, topic)

    def _candidates(self, node: nodes.Node, excluded: set[str]) -> list[str]:
        """In the order in which the ring would give the node to them."""
        ring = self._rpcapi.ring_manager.get_ring(node.driver, node.conductor_group)
        found: list[str] = []
        while len(found) < _MAX_TAKEOVER_CANDIDATES and (
            following := ring.get_nodes(node.uuid.encode(), excluded.union(found))
        ):
            found += following
        return found

    def successors(
        self, node: nodes.Node, record: holder.Record, excluded: set[str]
    ) -> list[str]:
        """In the order in which they are asked to take over."""
        candidates = self._candidates(node, excluded)
        # After a failure, let the next one try: the fault may be the conductor's.
        turn = record.failed_takeovers % max(len(candidates), 1)
        return candidates[turn:] + candidates[:turn]

    def start_takeover(
        self,
        context: RequestContext,
        node: nodes.Node,
        record: holder.Record,
        excluded: set[str],
    ) -> str:
        """Return the conductor that is asked first to rebuild the node's files."""
        successors = self.successors(node, record, excluded)
        if not successors:
            metrics.count_takeover(None)
            raise NoTakeover(NO_SUCCESSOR)

        def offer(conductor: str) -> None:
            with self._calling(conductor) as topic:
                self._rpcapi.take_over_boot(context, node.uuid, record.stamp, topic)

        self._offers.make(node.uuid, successors, offer)
        return successors[0]
