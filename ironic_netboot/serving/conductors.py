"""Which conductor to call for a node, and calling it safely."""

from collections.abc import Iterator
import contextlib
import threading

from ironic.common.context import RequestContext

from ironic_netboot import holder
from ironic_netboot.common import metrics
from ironic_netboot.compat import nodes
from ironic_netboot.compat import rpcapi
from ironic_netboot.compat import seams
from ironic_netboot.conductor import verdicts
from ironic_netboot.conf import CONF
from ironic_netboot.serving import isolation
from ironic_netboot.serving import takeover_offers

NO_SUCCESSOR = 'no other conductor serves its hardware type and conductor group'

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
                try:
                    yield self._rpcapi.topic_of(conductor)
                except rpcapi.ConductorUnreachable:
                    verdicts.doubt(conductor)
                    raise
        except (isolation.Busy, rpcapi.ConductorError) as error:
            causes = (v for kind, v in _CAUSES.items() if isinstance(error, kind))
            metrics.count_rpc_failure(conductor, next(causes, 'error'))
            raise

    def verdict(self, conductor: str, answers: bool) -> verdicts.Finding | None:
        """Return None if it is not known yet. No request waits for a silent one."""
        return verdicts.latest(conductor, CONF.netboot.rpc_timeout if answers else 0)

    def owner_of(self, node: nodes.Node) -> str:
        return self._rpcapi.get_conductor_for(node)

    def get_boot_config(
        self, context: RequestContext, conductor: str, node: nodes.Node, name: str
    ) -> str:
        with self._calling(conductor) as topic:
            return self._rpcapi.get_boot_config(context, node.uuid, name, topic)

    def _candidates(self, node: nodes.Node, excluded: set[str]) -> list[str]:
        """In the order in which the ring would give the node to them."""
        return seams.ring_order(self._rpcapi, node, excluded)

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
        only_if_gone: bool = False,
    ) -> str:
        """Return the conductor that is asked first to rebuild the node's files.

        With ``only_if_gone`` nobody is asked unless that is the verdict on the holder.
        """
        successors = self.successors(node, record, excluded)
        if not successors:
            metrics.count_takeover(None)
            raise NoTakeover(NO_SUCCESSOR)

        def is_unfit(conductor: str) -> bool:
            finding = self.verdict(conductor, answers=True)
            return finding is not None and not finding.takes_work

        def arrange(candidates: list[str]) -> list[str]:
            if only_if_gone and not verdicts.settled(str(record.conductor)).is_gone:
                return []
            return sorted(candidates, key=is_unfit)

        def offer(conductor: str) -> None:
            with self._calling(conductor) as topic:
                self._rpcapi.take_over_boot(context, node.uuid, record.stamp, topic)

        self._offers.make(node.uuid, successors, offer, arrange)
        return successors[0]
