"""Keeps one slow or dead conductor from holding up the requests for others."""

from collections.abc import Iterator
import contextlib
import threading
import time

from ironic_netboot.bulkhead import Bulkhead
from ironic_netboot.bulkhead import Busy
from ironic_netboot.compat.rpcapi import ConductorUnreachable
from ironic_netboot.conf import CONF

# Ironic's JSON-RPC server has 10 threads for all of its callers.
CALLS_PER_CONDUCTOR = 4
SKIP_SECONDS = 5


class ConductorLine:
    """A circuit breaker for one conductor.

    After a call got no answer, further calls fail at once. Every ``SKIP_SECONDS``
    one is let through as a trial, and its success ends the skipping.
    """

    def __init__(self, conductor: str) -> None:
        self._bulkhead = Bulkhead(f'conductor {conductor}', CALLS_PER_CONDUCTOR)
        self._lock = threading.Lock()
        self._failure: str | None = None
        self._failed_at = 0.0
        self._on_trial = False

    def _admit(self) -> bool:
        """Return whether this call is the trial, or raise if it is skipped."""
        with self._lock:
            if self._failure is None:
                return False
            age = time.monotonic() - self._failed_at
            if age >= SKIP_SECONDS and not self._on_trial:
                self._on_trial = True
                return True
            # A failure this old may be over, so it must not start a takeover.
            if age >= 2 * SKIP_SECONDS + CONF.netboot.rpc_timeout:
                raise Busy('it is being tried again after a failure')
            raise ConductorUnreachable(f'skipped since it failed: {self._failure}')

    @contextlib.contextmanager
    def call(self) -> Iterator[None]:
        is_trial = self._admit()
        try:
            with self._bulkhead.slot():
                if not is_trial:
                    # It may have failed while this call waited for its slot.
                    is_trial = self._admit()
                with self._watched():
                    yield
        finally:
            if is_trial:
                self._on_trial = False

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        failure = None
        try:
            yield
        except ConductorUnreachable as error:
            failure = str(error)
            raise
        finally:
            with self._lock:
                self._failure, self._failed_at = failure, time.monotonic()
