"""Tornado's HTTP server in front of the boot application.

An event loop reads each request whole, so slow and idle clients hold no thread.
"""

import asyncio
from concurrent import futures
import contextlib
import socket
import ssl
import time
from typing import Any
from urllib import parse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from tornado import httpserver
from tornado import httputil
from tornado import iostream

from ironic_netboot import urls
from ironic_netboot.api import app
from ironic_netboot.conf import CONF

MAX_HEADER_BYTES = 8192
MAX_CONNECTIONS = 4096
HEADER_SECONDS = 5
CONNECTION_SECONDS = 30
QUEUE_SECONDS = 5
# More would only contend for the interpreter. No thread waits long: see isolation.py.
_THREADS = 16

Answer = tuple[str, list[tuple[str, str]], bytes]


def _environ(request: httputil.HTTPServerRequest) -> WSGIEnvironment:
    return {
        'REQUEST_METHOD': request.method,
        'PATH_INFO': parse.unquote(request.path, 'latin-1'),
        'REMOTE_ADDR': request.remote_ip,
        'HTTP_X_FORWARDED_FOR': request.headers.get('X-Forwarded-For', ''),
        app.ARRIVAL: time.monotonic(),
    }


def _call(application: WSGIApplication, environ: WSGIEnvironment) -> Answer:
    head: list[Any] = []

    def start_response(status: str, headers: Any, exc_info: Any = None) -> Any:
        head[:] = status, headers

    body = b''.join(application(environ, start_response))
    return head[0], head[1], body


def _send(request: httputil.HTTPServerRequest, answer: Answer) -> None:
    status, header_list, body = answer
    code, _, reason = status.partition(' ')
    headers = httputil.HTTPHeaders(header_list)
    headers['Connection'] = 'close'
    assert request.connection is not None
    line = httputil.ResponseStartLine('HTTP/1.1', int(code), reason)
    request.connection.write_headers(line, headers, body)
    request.connection.finish()


class _HTTPServer(httpserver.HTTPServer):
    """Bounds the number of connections, and the life of each."""

    def initialize(self, *args: Any, **kwargs: Any) -> None:
        super().initialize(*args, **kwargs)
        self._deadlines: dict[iostream.IOStream, asyncio.TimerHandle] = {}

    def handle_stream(self, stream: iostream.IOStream, address: Any) -> None:
        if len(self._deadlines) >= MAX_CONNECTIONS:
            # Turning newcomers away instead would let idle clients shut the port.
            oldest = next(iter(self._deadlines))
            self._deadlines.pop(oldest).cancel()
            oldest.close()
        loop = asyncio.get_running_loop()
        self._deadlines[stream] = loop.call_later(CONNECTION_SECONDS, stream.close)
        super().handle_stream(stream, address)

    def on_close(self, server_conn: Any) -> None:
        if deadline := self._deadlines.pop(server_conn.stream, None):
            deadline.cancel()
        super().on_close(server_conn)


class BootServer:
    def __init__(
        self, sockets: list[socket.socket], tls: ssl.SSLContext | None
    ) -> None:
        self._sockets = sockets
        self._tls = tls
        self._app = app.BootApplication()
        self._thread_count = min(_THREADS, CONF.netboot.max_requests)
        self._threads = futures.ThreadPoolExecutor(self._thread_count, 'boot')
        # A load balancer must not take a long queue for a dead host.
        self._health_thread = futures.ThreadPoolExecutor(1, 'health')
        self._pending: dict[futures.Executor, int] = {
            self._threads: 0,
            self._health_thread: 0,
        }
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()

    def run(self) -> None:
        """Serve until ``stop``, and then answer the requests under way."""
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._serve())

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)

    async def _serve(self) -> None:
        server = _HTTPServer(
            self._on_request,
            ssl_options=self._tls,
            no_keep_alive=True,
            max_header_size=MAX_HEADER_BYTES,
            max_body_size=0,
            max_buffer_size=4 * MAX_HEADER_BYTES,
            idle_connection_timeout=HEADER_SECONDS,
            body_timeout=HEADER_SECONDS,
        )
        server.add_sockets(self._sockets)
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

    def _on_request(self, request: httputil.HTTPServerRequest) -> None:
        environ = _environ(request)
        is_health = request.path == urls.HEALTH_PATH
        threads = self._health_thread if is_health else self._threads
        if (
            self._pending[threads]
            >= self._thread_count + CONF.netboot.max_queued_requests
        ):
            _send(request, _call(self._app.shed, environ))
            return
        self._pending[threads] += 1

        def finish(answer: Answer | None) -> None:
            self._pending[threads] -= 1
            if answer:
                _send(request, answer)

        def work() -> None:
            answer = None
            try:
                late = time.monotonic() - environ[app.ARRIVAL] > QUEUE_SECONDS
                answer = _call(self._app.shed if late else self._app, environ)
            finally:
                self._loop.call_soon_threadsafe(finish, answer)

        threads.submit(work)
