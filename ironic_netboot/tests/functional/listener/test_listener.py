"""``ironic-netboot-api``, and the same application under another WSGI server."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import subprocess

from prometheus_client import parser
import psutil

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.listener import connections
from ironic_netboot.tests.functional import base


def samples(member):
    text = client.fetch(f'{member.metrics.url}/metrics').text
    return [
        sample
        for family in parser.text_string_to_metric_families(text)
        for sample in family.samples
    ]


def total(member, name, **labels):
    return sum(
        sample.value
        for sample in samples(member)
        if sample.name == f'ironic_netboot_{name}'
        and labels.items() <= sample.labels.items()
    )


class ListenerTestCase(base.ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_cluster().start(host.COMBINED)
        cls.conductor = cls.cluster.hosts[0]
        cls.node = cls.waiting_node()
        cls.path = f'/v1/boot/{cls.node.mac}/boot.ipxe'

    def start_listener(self, **options):
        front = self.cluster.add_host({'netboot': {'workers': 1} | options})
        front.configure({'DEFAULT': {'tempdir': front.folder}})
        self.addCleanup(front.kill)
        front.start(host.LISTENER)
        front.wait()
        return front

    def connect(self, front):
        address = (front.listener.host, front.listener.port)
        return self.enterContext(socket.create_connection(address, timeout=30))

    def send_request(self, front):
        connection = self.connect(front)
        connection.sendall(f'GET {self.path} HTTP/1.0\r\n\r\n'.encode())
        self.wait_until_read(front)
        return connection

    def wait_until_read(self, front):
        """The one worker reads requests in order, and health has its own thread."""
        self.assertTrue(client.fetch(f'{front.listener.url}/v1/boot/health').ok)

    def assert_serves(self, url, **options):
        self.assert_boots(
            self.node, client.fetch(url + self.path, **options), self.conductor
        )


class ListenerTest(ListenerTestCase):
    def test_only_boot_routes_answer(self):
        front = self.start_listener(
            allowed_networks='127.0.0.1', trusted_proxies='127.0.0.1'
        )
        url = front.listener.url
        self.assert_serves(url)
        head = client.fetch(url + self.path, 'HEAD')
        self.assertEqual((200, b''), (head.status_code, head.content))
        self.assertEqual(200, client.fetch(f'{url}/v1/boot/boot.ipxe').status_code)
        elsewhere = {'X-Forwarded-For': '192.0.2.9'}
        self.assertEqual(
            404, client.fetch(url + self.path, headers=elsewhere).status_code
        )
        self.assertTrue(client.fetch(f'{url}/v1/boot/health', headers=elsewhere).ok)
        for path in (
            *('/', '/v1', '/v1/nodes', '/v1/drivers', '/healthcheck', '/metrics'),
            *(
                f'/v1/lookup?addresses={self.node.mac}',
                f'/v1/heartbeat/{self.node.uuid}',
            ),
            *('/v1/boot/%2e%2e/nodes', '/v1/boot%2f..%2fnodes', '/v1/boot/%ff'),
        ):
            for method in ('GET', 'POST'):
                answer = client.fetch(url + path, method)
                self.assertEqual(
                    (404, 'Not Found\n'), (answer.status_code, answer.text), path
                )

    def test_over_long_requests_are_refused_before_they_end(self):
        front = self.start_listener()
        start = f'GET {self.path} HTTP/1.1\r\nHost: a\r\n'
        for unfinished in (
            'GET /' + 'a' * connections.MAX_HEADER_BYTES,
            start + 'X-Long: ' + 'a' * connections.MAX_HEADER_BYTES,
            start + 'Content-Length: 1000000\r\n\r\n',
            start + 'Transfer-Encoding: chunked\r\n\r\nfffff\r\n',
        ):
            connection = self.connect(front)
            # Sooner than the server would drop a client for being slow.
            connection.settimeout(connections.HEADER_SECONDS - 1)
            connection.sendall(unfinished.encode())
            with contextlib.suppress(ConnectionResetError):
                self.assertIn(connection.recv(12), (b'', b'HTTP/1.1 400'))
        self.assert_serves(front.listener.url, headers={'Host': 'a:' + '1' * 5000})
        self.assertNotIn('Traceback', front.ironic.log())

    def test_slow_and_idle_clients_starve_nobody(self):
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        front = self.start_listener(rpc_timeout=60)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        self.conductor.freeze()
        self.addCleanup(self.conductor.thaw)
        early = self.send_request(front)
        crowd = min(connections.MAX_CONNECTIONS + 200, limits[1] - 200)
        idlers = [self.connect(front) for _ in range(crowd)]
        for slow in idlers[-200:]:
            slow.sendall(b'GET /v1/boot/')
        self.wait_until_read(front)
        self.conductor.thaw()

        self.assertEqual(b'HTTP/1.1 200', early.recv(12))
        self.assert_serves(front.listener.url)
        for child in psutil.Process(front.ironic.pid).children():
            self.assertLess(child.num_fds(), connections.MAX_CONNECTIONS + 100)
        self.assertEqual(b'', idlers[-1].recv(1))

    def test_past_its_capacity_it_sheds(self):
        front = self.start_listener(
            max_requests=1, max_queued_requests=1, rpc_timeout=60
        )
        self.assert_serves(front.listener.url)
        self.conductor.freeze()
        self.addCleanup(self.conductor.thaw)
        running, queued = self.send_request(front), self.send_request(front)

        shed = client.fetch(front.listener.url + self.path)

        self.assertEqual((404, 'Not Found\n'), (shed.status_code, shed.text))
        self.assertIn('Retry-After', shed.headers)
        self.assertEqual(1, total(front, 'requests_total', reason='overload'))
        queued.close()
        self.wait_until_read(front)
        self.conductor.thaw()
        self.assertEqual(b'HTTP/1.1 200', running.recv(12))
        process.wait_for(
            lambda: total(front, 'requests_total', outcome='abandoned'), 'its count'
        )
        self.assertEqual(2, total(front, 'requests_total', outcome='served'))

    def test_it_answers_what_is_under_way_before_it_stops(self):
        front = self.start_listener(rpc_timeout=60)
        self.assert_serves(front.listener.url)
        self.conductor.freeze()
        self.addCleanup(self.conductor.thaw)
        connection = self.send_request(front)

        os.kill(front.ironic.pid, signal.SIGTERM)
        process.wait_for(lambda: not front.metrics.accepts(), 'the stop to begin')
        self.conductor.thaw()

        self.assertEqual(b'HTTP/1.1 200', connection.recv(12))
        process.wait_for(lambda: not front.ironic.running, 'the listener to end')
        self.assertEqual(0, front.ironic.stop())
        self.assertEqual([], list(front.folder.glob('netboot-metrics-*')))

    def test_ipv6_and_tls(self):
        cert, key = self.make_certificate('::1')
        front = self.cluster.add_host()
        front.listener = network.Endpoint('::1')
        tls = {'use_ssl': True, 'cert_file': cert, 'key_file': key}
        front.configure(front.own_settings(), {'netboot': tls})
        self.addCleanup(front.kill)
        front.start(host.LISTENER)
        front.wait()
        self.assert_serves(f'https://{front.listener}', verify=cert)

    def test_by_default_it_serves_both_ip_versions(self):
        front = self.cluster.add_host({'netboot': {'host_ip': None, 'workers': 1}})
        self.addCleanup(front.kill)
        with network.private_namespace():
            front.start(host.LISTENER)
            front.wait()
            for address in ('127.0.0.1', '::1'):
                url = network.Endpoint(address, front.listener.port).url
                self.assertTrue(client.fetch(f'{url}/v1/boot/boot.ipxe').ok)
                # The database is outside this namespace.
                self.assertEqual(503, client.fetch(f'{url}/v1/boot/health').status_code)

    def test_under_gunicorn(self):
        endpoint = network.Endpoint('127.0.0.1')
        command = [process.require_program('gunicorn', 'gunicorn'), '--bind', endpoint]
        env = {
            'IRONIC_CONFIG_FILE': str(self.conductor.config_path),
            'HOME': str(self.cluster.folder),
        }
        command.append('ironic_netboot.wsgi:application')
        with process.Process('gunicorn', command, self.cluster.folder, env) as gunicorn:
            gunicorn.wait_until(endpoint.accepts, 'it listened')
            self.assert_serves(endpoint.url)
            self.assertEqual(404, client.fetch(f'{endpoint.url}/v1/nodes').status_code)

    def test_what_cannot_work_stops_start_up(self):
        front = self.cluster.add_host()
        for variable, value, message in (
            ('DEFAULT__RPC_TRANSPORT', 'none', '[netboot]listen_in_combined'),
            (
                'NETBOOT__PORT',
                self.conductor.api.port,
                '[netboot]port): Address already',
            ),
            ('NETBOOT__METRICS_PORT', front.listener.port, 'must differ'),
            ('NETBOOT__USE_SSL', 'true', '[netboot]cert_file'),
        ):
            done = subprocess.run(
                [
                    process.find_program(host.LISTENER),
                    '--config-file',
                    front.config_path,
                ],
                env=os.environ | {f'OS_{variable}': str(value)},
                capture_output=True,
                text=True,
                timeout=120,
            )
            self.assertEqual(1, done.returncode)
            self.assertIn(message, done.stderr)
            self.assertNotIn('Traceback', done.stderr)


class RenewalTest(ListenerTestCase):
    def new_pair(self, name):
        made = self.make_certificate('127.0.0.1')
        return [shutil.move(each, f'{each}-{name}') for each in made]

    def hang_up(self, member):
        """Send SIGHUP, wait for the new worker, and return what was logged."""
        before = len(member.ironic.log())
        os.kill(member.ironic.pid, signal.SIGHUP)
        member.ironic.wait_until(
            lambda: 'Serving /v1/boot' in member.ironic.log()[before:], 'it served', 60
        )
        return member.ironic.log()[before:]

    def check_renewals(self, program, **options):
        first, second, third = (self.new_pair(name) for name in 'abc')
        member = self.cluster.add_host()
        cert, key = member.folder / 'cert', member.folder / 'key'
        tls = {'use_ssl': True, 'cert_file': cert, 'key_file': key, 'workers': 1}
        member.configure({'netboot': tls | options})
        self.addCleanup(member.kill)
        url = f'https://{member.listener}/v1/boot/health'

        def install(pair):
            shutil.copy(pair[0], cert)
            shutil.copy(pair[1], key)

        install(first)
        member.start(program)
        member.wait()
        self.assertTrue(client.fetch(url, verify=first[0]).ok)
        install(second)
        self.hang_up(member)
        self.assertTrue(client.fetch(url, verify=second[0]).ok)

        install((third[0], second[1]))
        self.assertRegex(self.hang_up(member), 'Keeping the certificate.*MISMATCH')
        self.assertTrue(client.fetch(url, verify=second[0]).ok)
        return member, url, second[0]

    def test_a_bad_pair_leaves_the_last_good_one(self):
        member, url, good = self.check_renewals(host.LISTENER)
        (member.folder / 'key').unlink()
        self.assertRegex(self.hang_up(member), 'Keeping the certificate.*No such file')
        self.assertTrue(client.fetch(url, verify=good).ok)

    def test_also_in_the_conductors_process_matrix(self):
        self.check_renewals(host.COMBINED, listen_in_combined=True)


class MetricsTest(ListenerTestCase):
    def workers(self, front):
        children = psutil.Process(front.ironic.pid).children()
        port = front.metrics.port
        return [
            each
            for each in children
            if all(open_.laddr.port != port for open_ in each.net_connections('tcp'))
        ]

    def test_counts_add_up_across_workers_and_outlive_them(self):
        front = self.start_listener(workers=2)
        workers = process.wait_for(
            lambda: len(found := self.workers(front)) == 2 and found, 'both workers'
        )
        # With one worker stopped, the other must take the requests.
        for resting in workers:
            resting.suspend()
            process.wait_until_stopped(resting.pid)
            for _ in range(3):
                self.assert_serves(front.listener.url)
                client.fetch(
                    f'{front.listener.url}/v1/boot/{client.random_mac()}/boot.ipxe'
                )
            resting.resume()
        for worker in workers:
            worker.kill()
        psutil.wait_procs(workers, timeout=120)
        self.assert_serves(front.listener.url)

        self.assertEqual(7, total(front, 'requests_total', outcome='served'))
        self.assertEqual(6, total(front, 'requests_total', reason='unknown-mac'))
        self.assertEqual(13, total(front, 'request_seconds_count'))

    def test_boots_go_on_without_the_metrics_folder(self):
        front = self.start_listener()
        shutil.rmtree(next(front.folder.glob('netboot-metrics-*')))
        self.assert_serves(front.listener.url)
        self.assertIn('counts no more metrics', front.ironic.log())

    def test_failures_and_takeovers_by_conductor(self):
        victim = self.cluster.add_host()
        victim.start(host.CONDUCTOR)
        victim.wait()
        node = self.waiting_node(victim)
        front = self.start_listener()
        victim.kill()

        answer = client.fetch_patiently(
            f'{front.listener.url}/v1/boot/{node.mac}/boot.ipxe'
        )

        self.assert_boots(node, answer, self.conductor)
        self.assertTrue(total(front, 'rpc_failures_total', conductor=victim.name))
        self.assertTrue(
            total(front, 'takeover_requests_total', conductor=self.conductor.name)
        )
        self.assertTrue(
            total(front, 'requests_total', outcome='retry', reason='takeover')
        )
        for identifier in (node.uuid, node.mac, node.name):
            self.assertNotIn(identifier, str(samples(front)))
