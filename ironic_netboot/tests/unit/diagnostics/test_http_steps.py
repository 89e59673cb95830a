import contextlib
from http import server
import threading

from ironic_netboot.diagnostics import http_steps
from ironic_netboot.tests.unit import base


class Handler(server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == '/kernel':
            self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\nk')
            return
        self.wfile.write(b'HTTP/1.0 302 Found\r\nLocation: /kernel\r\n')
        self.wfile.write(b'\r\n' if self.path == '/endless-body' else b'Endless: ')
        with contextlib.suppress(OSError):
            while not self.server.done.wait(0.05):
                self.wfile.write(b'x')


class EndlessAnswerTest(base.TestCase):
    def files(self, path, seconds):
        self.config(group='netboot', fetch_timeout=seconds)
        web = server.ThreadingHTTPServer(('127.0.0.1', 0), Handler)
        web.done = threading.Event()
        threading.Thread(target=web.serve_forever, daemon=True).start()
        for cleanup in (web.server_close, web.shutdown, web.done.set):
            self.addCleanup(cleanup)
        return http_steps.files(f'kernel http://127.0.0.1:{web.server_port}{path}')

    def test_a_redirects_body_is_not_read(self):
        self.assertEqual('ok', self.files('/endless-body', 60).status)

    def test_headers_that_trickle_are_given_up(self):
        finding = self.files('/endless-header', 1)
        self.assertEqual('url-unreachable', finding.cause)
        self.assertIn('no answer in 1 s', finding.detail)
