"""Ironic's stock API with our middleware, and conductors in other processes."""

import bcrypt

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.tests.functional import base

SECRET = 'iscsi-hunter2'


class TransportTests:
    transport = 'json-rpc'

    @classmethod
    def secure(cls):
        pass

    @classmethod
    def setUpClass(cls):
        cls.make_cluster(cls.transport, {'DEFAULT': {'debug': True}})
        cls.front, *cls.conductors, cls.stock = (
            cls.cluster.add_host() for _ in range(4)
        )
        cls.secure()
        cls.cluster.start(
            host.STOCK_API, host.CONDUCTOR, host.CONDUCTOR, host.STOCK_CONDUCTOR
        )
        cls.wait_for_ring(*cls.cluster.hosts[1:])

    def test_each_node_gets_the_script_of_its_own_conductor(self):
        for conductor in self.conductors:
            for operation in ('inspect', 'clean', 'deploy'):
                node = self.waiting_node(conductor, operation)
                self.assert_boots(node, self.ask(node), conductor)

    def test_a_conductor_without_the_plug_in(self):
        line = self.assert_refused(
            self.waiting_node(self.stock), 'conductor', retry=True
        )
        self.assertIn(f'{self.stock.name}: it runs without the plug-in', line)

    def test_the_conductors_reason_reaches_the_apis_log(self):
        node = self.waiting_node(self.conductors[0])
        path = self.conductors[0].script_path(node.uuid)
        path.write_text('#!ipxeset x 1\n')
        self.assertIn(str(path), self.assert_refused(node, 'invalid-script'))

    def test_no_script_is_logged_even_when_debugging(self):
        node = self.waiting_node(self.conductors[0])
        self.conductors[0].script_path(node.uuid).write_text(f'#!ipxe\necho {SECRET}\n')
        self.assertIn(SECRET, self.ask(node).text)
        for member in self.cluster.hosts:
            self.assertNotIn(SECRET, member.ironic.log())


class JsonRpcTest(TransportTests, base.ClusterTestCase):
    pass


class RabbitMQTest(TransportTests, base.ClusterTestCase):
    transport = 'oslo'

    def test_an_api_with_no_database_of_its_own(self):
        node = self.waiting_node(self.conductors[1])
        front = self.cluster.add_host({'DEFAULT': {'use_rpc_for_database': True}})
        self.addCleanup(front.kill)
        front.start(host.STOCK_API)
        front.wait()
        self.assert_boots(node, self.ask(node, front), self.conductors[1])


class JsonRpcWithBasicAuthAndTlsTest(TransportTests, base.ClusterTestCase):
    @classmethod
    def secure(cls):
        folder = cls.cluster.folder
        cert, key = cls.make_certificate(*(each.rpc.host for each in cls.cluster.hosts))
        hashed = bcrypt.hashpw(b'rpc-hunter2', bcrypt.gensalt(4)).decode()
        (folder / 'users').write_text(f'ironic:{hashed}\n')
        for member in cls.cluster.hosts:
            member.configure(
                {
                    'DEFAULT': {
                        'auth_strategy': 'http_basic',
                        'http_basic_auth_user_file': folder / 'users',
                    },
                    'json_rpc': {
                        'http_basic_auth_user_file': folder / 'users',
                        'auth_type': 'http_basic',
                        'username': 'ironic',
                        'password': 'rpc-hunter2',
                        'use_ssl': True,
                        'cert_file': cert,
                        'key_file': key,
                        'cafile': cert,
                        'tls_min_version': '1.3',
                    },
                }
            )

    @classmethod
    def api(cls):
        return client.Client(cls.front.api.url, auth=('ironic', 'rpc-hunter2'))

    def test_other_routes_keep_their_authentication(self):
        self.assertEqual(
            401, client.fetch(f'{self.front.api.url}/v1/nodes').status_code
        )

    def test_an_untrusted_certificate_is_refused(self):
        node = self.waiting_node(self.conductors[0])
        front = self.cluster.add_host(
            host.merge(
                {'json_rpc': self.front.settings['json_rpc']},
                {'json_rpc': {'cafile': None}},
            )
        )
        self.addCleanup(front.kill)
        front.start(host.STOCK_API)
        front.wait()
        self.assertIn(
            'CERTIFICATE_VERIFY_FAILED',
            self.assert_refused(node, 'takeover', front, retry=True),
        )
