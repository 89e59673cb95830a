"""What a conductor knows and shows of its own health. ``verdicts`` judges by it."""

from collections.abc import Iterator
import contextlib
from http import HTTPStatus
import threading
import time

from oslo_log import log
import requests

from ironic_netboot import bulkhead
from ironic_netboot.common import redact
from ironic_netboot.compat import heartbeats
from ironic_netboot.conf import CONF

__all__: list[str] = []

LOG = log.getLogger(__name__)

PULSE_SECONDS = 1
# A file server or a disk that is slow for less than this is only busy.
HANG_SECONDS = 5
_PROBE_SECONDS = 0.5
# Of Ironic's ten RPC threads, a disk that hangs may take this many.
_DISK_READERS = 4
_GATEWAY_ERRORS = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class Files:
    """Can machines get files from this conductor?"""

    def __init__(self) -> None:
        self.disk = bulkhead.Bulkhead('its disk', _DISK_READERS)
        self._probing = threading.Lock()
        self._next_probe = 0.0
        self._problem: str | None = None
        self._silent_since: float | None = None

    def problem(self) -> str | None:
        if self.disk.stalled_for() > HANG_SECONDS:
            return 'its disk hangs'
        if time.monotonic() >= self._next_probe and self._probing.acquire(False):
            try:
                self._probe()
            finally:
                self._next_probe = time.monotonic() + PULSE_SECONDS
                self._probing.release()
        return self._problem

    def _probe(self) -> None:
        if not (url := CONF.deploy.http_url):
            return
        started, fault = time.monotonic(), None
        # One long ago says nothing of the time in between.
        if started - self._next_probe > HANG_SECONDS:
            self._silent_since = None
        try:
            with requests.Session() as session:
                # Machines use no proxy of this host's.
                session.trust_env = False
                # Once it seems to hang, any answer at all is worth the wait.
                timeout = _PROBE_SECONDS * (2 if self._silent_since else 1)
                status = session.head(url, timeout=timeout).status_code
            # Any other answer shows that it runs, even 403 for the bare folder.
            if status in _GATEWAY_ERRORS:
                fault = f'answers {status}'
        except requests.exceptions.SSLError:
            pass  # It runs, with a certificate that only the machines trust.
        except requests.Timeout:
            self._silent_since = self._silent_since or started
            if started - self._silent_since >= HANG_SECONDS:
                self._note(f'its file server {redact.url(url)} does not answer')
            return
        except requests.RequestException:
            fault = 'refuses connections'
        self._silent_since = None
        self._note(fault and f'its file server {redact.url(url)} {fault}')

    def _note(self, problem: str | None) -> None:
        if problem and problem != self._problem:
            LOG.warning('This conductor cannot serve files: %s', problem)
        elif self._problem and not problem:
            LOG.info('The file server of this conductor answers again')
        self._problem = problem


class Pulse:
    """Shows that a conductor whose calls time out is busy, and not lost.

    It renews the conductor's heartbeat in Ironic's database each second, from a
    thread of its own. It does so only while the conductor is working on calls and can
    serve files. So one that has lost its message broker shows no pulse.
    """

    def __init__(self, conductor: str, files: Files) -> None:
        self._conductor = conductor
        self._files = files
        self._lock = threading.Lock()
        self._calls = 0
        self._had_calls = False
        self._stopping = threading.Event()

    @contextlib.contextmanager
    def serving_call(self) -> Iterator[None]:
        with self._lock:
            self._calls += 1
            self._had_calls = True
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1

    def start(self) -> None:
        threading.Thread(target=self._run, name='pulse', daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.wait(PULSE_SECONDS):
            try:
                self.beat()
            except Exception as error:
                # Ironic's own heartbeat warns when the database is down.
                LOG.debug('No pulse: %s', redact.summary(error))

    def beat(self) -> None:
        with self._lock:
            is_working, self._had_calls = self._had_calls, bool(self._calls)
        if is_working and not self._files.problem():
            heartbeats.renew(self._conductor)
