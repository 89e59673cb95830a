"""Faults that a real Kea cannot be made to show."""

from http import server
import json
import threading
from unittest import mock

import ddt
import fixtures
import testtools

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import control
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.control import subnets

MAC = '52:54:00:00:00:01'
CONFIG = {'interfaces-config': {'interfaces': ['eth0']}, 'subnet4': []}
REQUEST = subnets.Request(
    addresses.Subnet(
        addresses.parse_network('10.0.0.0/24'),
        (addresses.Pool.parse('10.0.0.10-10.0.0.20'),),
    )
)
HANG_UP = object()


def done(arguments):
    return {'result': 0, 'arguments': arguments}


class Handler(server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers['Content-Length'])))
        answer = self.server.answer(request['command'], request.get('arguments'))
        if answer is HANG_UP:
            return
        plain = isinstance(answer, tuple)
        status, body = answer if plain else (200, json.dumps([answer]))
        self.send_response(status)
        self.send_header('Location', '/elsewhere')
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


class Kea(server.HTTPServer):
    """Gives the answers in ``script`` first, and then behaves like Kea 2.2."""

    def __init__(self, script):
        super().__init__(('127.0.0.1', 0), Handler)
        self.url = f'http://127.0.0.1:{self.server_port}'
        self.script = {name.replace('_', '-'): each for name, each in script.items()}
        self.config = {'Dhcp4': CONFIG}
        self.heard = []

    def answer(self, command, arguments):
        self.heard.append(command)
        if self.script.get(command):
            return self.script[command].pop(0)
        if command == 'config-set':
            self.config = arguments
        if command == 'subnet4-add':
            return {'result': 2}
        return done(self.config if command == 'config-get' else {})


@ddt.ddt
class TestClient(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.useFixture(fixtures.MockPatch('tenacity.nap.time'))

    def kea(self, **script):
        kea = Kea(script)
        threading.Thread(target=kea.serve_forever, args=[0.01]).start()
        self.addCleanup(kea.server_close)
        self.addCleanup(kea.shutdown)
        return kea

    def refusal(self, kind, call, *arguments, **more):
        return str(self.assertRaises(kind, call, *arguments, **more))

    @ddt.data(
        '', 'kea:8000', 'ftp://kea', 'http://', 'http://kea:0', 'http://kea:99999',
        'http://::1:8000', 'unix://kea.sock', 'unix:///a\0', 'http://kea/?key=secret',
        'http://user:secret@kea', 'http://k\nea',
    )  # fmt: skip
    def test_bad_urls(self, url):
        text = self.refusal(exception.InvalidConfiguration, control.Client, [url])
        self.assertNotIn('secret', text)

    @ddt.data(
        ({'password': 'secret'}, 'needs a username'),
        ({'username': 'a:b'}, 'no colon'),
        ({'keyfile': __file__}, 'needs a certfile'),
        ({'cafile': '/none'}, 'cafile /none: No such file'),
        ({'certfile': __file__}, 'PEM'),
    )
    @ddt.unpack
    def test_bad_credentials(self, given, cause):
        text = self.refusal(
            exception.InvalidConfiguration, control.Client, ['https://kea'], **given
        )
        self.assertIn(cause, text)

    @ddt.data(
        ((200, '<html>'), "not Kea's"),
        ((200, '[]'), "not Kea's"),
        ((200, '{"result": "0"}'), "not Kea's"),
        ((503, ''), 'HTTP 503'),
        ((307, ''), 'HTTP 307'),
        (HANG_UP, 'closed connection'),
    )
    @ddt.unpack
    def test_retries_are_bounded_and_name_every_server(self, answer, cause):
        pair = [self.kea(status_get=[answer] * 9) for _ in range(2)]
        client = control.Client([each.url for each in pair], retries=2)
        text = self.refusal(control.Unreachable, client.call, 4, 'status-get')
        self.assertIn(cause, text)
        for each in pair:
            self.assertIn(each.url, text)
            self.assertEqual(3, each.heard.count('status-get'))

    def test_a_passing_failure_is_not_seen(self):
        kea = self.kea(status_get=[HANG_UP, done({'pid': 1})])
        self.assertEqual({'pid': 1}, control.Client([kea.url]).call(4, 'status-get'))

    @ddt.data((control.Rejected, {'result': 1}), (control.Denied, (401, '')))
    @ddt.unpack
    def test_a_refusal_is_not_retried(self, kind, answer):
        kea = self.kea(status_get=[answer])
        self.assertRaises(kind, control.Client([kea.url]).call, 4, 'status-get')

    def test_a_failed_server_rests_and_is_then_asked_again(self):
        failing, good = self.kea(status_get=[HANG_UP]), self.kea()
        client = control.Client([failing.url, good.url])

        def answering():
            return client.ask_each(4, lambda each: (each.call('status-get'), each.url))

        self.assertEqual([[({}, good.url)]] * 2, [answering(), answering()])
        with mock.patch.object(control, 'time') as clock:
            clock.monotonic.return_value = float('inf')
            self.assertEqual([({}, failing.url), ({}, good.url)], answering())

    def test_proxy_settings_are_ignored(self):
        proxy, kea = self.kea(), self.kea()
        self.useFixture(fixtures.EnvironmentVariable('http_proxy', proxy.url))
        for name in ('no_proxy', 'NO_PROXY'):
            self.useFixture(fixtures.EnvironmentVariable(name))
        control.Client([kea.url]).call(4, 'status-get')
        self.assertEqual([], proxy.heard)

    def test_a_quoted_password_is_hidden(self):
        kea = self.kea(config_test=[{'result': 1, 'text': 'bad:\npassword=secret'}])
        [daemon] = control.Client([kea.url]).daemons(4)
        config = {'hosts-databases': [{'password': 'secret'}]}
        text = self.refusal(control.Rejected, daemon.config_set, config)
        self.assertIn('bad: password=***', text)

    def test_the_newest_word_on_a_lease_counts(self):
        def knowing(cltt, state):
            entry = {'ip-address': '10.0.0.9', 'hw-address': MAC, 'subnet-id': 1}
            entry |= {'cltt': cltt, 'state': state, 'valid-lft': 0xFFFFFFFF}
            return self.kea(lease4_get_by_hw_address=[done({'leases': [entry]})]).url

        client = control.Client([knowing(1, 0), knowing(2, 3)])
        [lease] = leases.of_macs(client, [MAC], active_only=False)
        self.assertEqual(('released', None), (lease.state, lease.expires))

    def test_a_missing_hook_is_named(self):
        kea = self.kea(lease4_get_page=[{'result': 2}])
        text = self.refusal(
            control.Unsupported, leases.every, control.Client([kea.url])
        )
        self.assertIn('libdhcp_lease_cmds.so', text)

    def add_subnet(self, *servers):
        return subnets.add(control.Client([each.url for each in servers]), REQUEST)

    def test_no_server_gets_a_subnet_that_one_rejects(self):
        pair = self.kea(), self.kea(config_test=[{'result': 1}])
        self.assertRaises(control.Rejected, self.add_subnet, *pair)
        for each in pair:
            self.assertEqual({'config-get', 'config-test'}, set(each.heard))

    def test_a_failed_config_set_is_undone_and_a_second_run_finishes(self):
        first, second = self.kea(), self.kea(config_set=[{'result': 1, 'text': 'why'}])
        text = self.refusal(control.Rejected, self.add_subnet, first, second)
        self.assertIn(f'why; the subnet is on {first.url} already', text)
        self.assertEqual(2, second.heard.count('config-set'))
        self.assertEqual({'Dhcp4': CONFIG}, second.config)
        outcomes = self.add_subnet(first, second)
        self.assertEqual([None, 'config-set'], [each.command for each in outcomes])

    def test_a_subnet_that_another_writer_removes_is_reported(self):
        kea = self.kea(config_set=[done({})])
        text = self.refusal(control.Rejected, self.add_subnet, kea)
        self.assertIn('lost the subnet', text)
