"""Queues the listener's requests for the boot application, within bounds."""

import asyncio
from concurrent import futures
import contextlib
import socket
import ssl
import time
from typing import Any
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from oslo_log import log

from ironic_netboot.api import app
from ironic_netboot.common import metrics
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.listener import connections
from ironic_netboot.listener import loader_files

LOG = log.getLogger(__name__)

QUEUE_SECONDS = 5
# More would only contend for the interpreter. No thread waits long: see isolation.py.
_THREADS = 16


def _call(application: WSGIApplication, environ: WSGIEnvironment) -> connections.Answer:
    head: list[Any] = []

    def start_response(status: str, headers: Any, exc_info: Any = None) -> Any:
        head[:] = status, headers

    body = b''.join(application(environ, start_response))
    return head[0], head[1], body


class BootServer:
    def __init__(self, listening: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._socket = listening
        self._tls = tls
        self._app = app.BootApplication()
        thread_count = min(_THREADS, CONF.netboot.max_requests)
        self._capacity = thread_count + CONF.netboot.max_queued_requests
        self._threads = futures.ThreadPoolExecutor(thread_count, 'boot')
        self._health_thread = futures.ThreadPoolExecutor(1, 'health')
        # Firmware asks for these only once, so they never wait for the database.
        self._file_thread = futures.ThreadPoolExecutor(1, 'files')
        self._pending = {self._threads: 0, self._health_thread: 0, self._file_thread: 0}
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()

    def run(self) -> None:
        """Serve until ``stop``, and then answer the requests under way."""
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._serve())

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    async def _serve(self) -> None:
        server = connections.Server(self._on_request, self._tls)
        server.add_socket(self._socket)
        await self._stopping.wait()
        server.stop()
        deadline = time.monotonic() + QUEUE_SECONDS + 3 * CONF.netboot.rpc_timeout
        while time.monotonic() < deadline:
            # First: a client that has just connected has yet to send its request.
            await asyncio.sleep(0.25)
            if not any(self._pending.values()):
                break
        await server.close_all_connections()
        for threads in self._pending:
            threads.shutdown(wait=False, cancel_futures=True)

    def _on_request(self, request: connections.Request) -> None:
        environ = request.environ
        environ[app.ARRIVAL] = time.monotonic()
        path = environ['PATH_INFO']
        is_loader = loader_files.is_for_us(environ)
        if is_loader or path == urls.GRUB_ROOT_PATH:
            threads = self._file_thread
        else:
            # A load balancer must not take a long queue for a dead host.
            threads = self._health_thread if path == urls.HEALTH_PATH else self._threads
        is_full = (
            threads is not self._file_thread
            and self._pending[threads] >= self._capacity
        )
        if is_full or not (is_loader or app.is_worth_a_thread(environ)):
            request.answer(_call(self._app.shed, environ))
            return
        self._pending[threads] += 1

        def finish(answer: connections.Answer | None) -> None:
            self._pending[threads] -= 1
            request.answer(answer)

        threads.submit(
            lambda: self._loop.call_soon_threadsafe(
                finish, self._work(request, is_loader)
            )
        )

    def _work(
        self, request: connections.Request, is_loader: bool
    ) -> connections.Answer | None:
        waited = time.monotonic() - request.environ[app.ARRIVAL]
        if request.abandoned:
            metrics.count_request('abandoned', '', waited)
            return None
        try:
            if is_loader:
                return _call(loader_files.serve, request.environ)
            late = waited > QUEUE_SECONDS
            return _call(self._app.shed if late else self._app, request.environ)
        except Exception:
            LOG.exception('Closing a connection without an answer')
            return None
