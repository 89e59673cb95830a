"""Asks conductors to take a node over, in the background: no request waits for it."""

from collections.abc import Callable
from concurrent import futures
import threading
import time

from oslo_log import log

from ironic_netboot.common import metrics
from ironic_netboot.common import redact

LOG = log.getLogger(__name__)

_MAX_NODES = 1000
# Long enough for a burst of requests for one node to make one offer.
_REPEAT_SECONDS = 1


class Offers:
    """One thread makes them all, so they cannot crowd out requests for scripts."""

    def __init__(self) -> None:
        self._thread = futures.ThreadPoolExecutor(1, 'takeover')
        self._lock = threading.Lock()
        self._waiting: set[str] = set()
        self._made_at: dict[str, float] = {}

    def make(
        self,
        node_uuid: str,
        candidates: list[str],
        offer: Callable[[str], None],
        arrange: Callable[[list[str]], list[str]] = list,
    ) -> None:
        """Call ``offer`` with each candidate until one accepts.

        ``arrange`` may first reorder them, or drop them all, and may take its time.
        An offer may be dropped: firmware asks again, which makes a new one.
        """
        with self._lock:
            recent = time.monotonic() - _REPEAT_SECONDS
            self._made_at = {
                key: at for key, at in self._made_at.items() if at > recent
            }
            known = node_uuid in self._waiting or node_uuid in self._made_at
            if known or len(self._waiting) >= _MAX_NODES:
                return
            self._waiting.add(node_uuid)

        def work() -> None:
            try:
                if arranged := arrange(candidates):
                    self._find_taker(node_uuid, arranged, offer)
            finally:
                with self._lock:
                    self._waiting.discard(node_uuid)
                    self._made_at[node_uuid] = time.monotonic()

        self._thread.submit(work)

    def _find_taker(
        self, node_uuid: str, candidates: list[str], offer: Callable[[str], None]
    ) -> None:
        taker, problems = None, []
        for conductor in candidates:
            try:
                offer(conductor)
            except Exception as error:
                problems.append(f'{conductor}: {redact.summary(error)}')
            else:
                taker = conductor
                break
        metrics.count_takeover(taker)
        if taker is None:
            LOG.warning('No conductor takes node %s over: %r', node_uuid, problems)
