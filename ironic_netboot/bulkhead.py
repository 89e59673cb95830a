"""Keeps a back end that hangs from taking all of a server's threads."""

from collections.abc import Iterator
import contextlib
import threading
import time

from ironic_netboot.conf import CONF

__all__: list[str] = []

STALL_SECONDS = 0.5


class Busy(Exception):
    """The back end's slots are taken, and it is not known to be dead."""


class Bulkhead:
    """Limits how many threads call one back end at once.

    A further thread waits for a slot, but gives up as soon as no slot has been
    handed out for ``STALL_SECONDS``. So a back end that hangs ties up only as many
    threads as there are slots.
    """

    def __init__(self, name: str, slots: int) -> None:
        self._name = name
        self._free = slots
        self._changed = threading.Condition()
        self._last_progress = 0.0

    @contextlib.contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            give_up = time.monotonic() + CONF.netboot.rpc_timeout
            while not self._free:
                deadline = min(give_up, self._last_progress + STALL_SECONDS)
                if (patience := deadline - time.monotonic()) <= 0:
                    raise Busy(f'{self._name} is slow to answer')
                self._changed.wait(patience)
            self._free -= 1
            self._last_progress = time.monotonic()
        try:
            yield
        finally:
            with self._changed:
                self._free += 1
                self._changed.notify()

    def stalled_for(self) -> float:
        """Return for how many seconds all slots have been held, with no change."""
        with self._changed:
            return 0 if self._free else time.monotonic() - self._last_progress
