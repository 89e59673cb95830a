"""Ironic's API has TLS with a private certificate, which firmware cannot use."""

import requests

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base


class CombinedListenerTest(base.ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = cls.make_cluster('none').add_host()
        cls.cert, key = cls.make_certificate(cls.host.api.host)
        site.add_fallback(cls.host)
        cls.host.configure(
            {
                'api': {
                    'enable_ssl_api': True,
                    'cert_file': cls.cert,
                    'key_file': key,
                    'middleware': None,
                },
                'netboot': {'listen_in_combined': True},
                'pxe': {'ipxe_config_api_root_url': cls.host.listener.url},
            }
        )
        cls.cluster.start(host.COMBINED)

    @classmethod
    def api(cls):
        return client.Client(f'https://{cls.host.api}', ca_file=cls.cert)

    def test_firmware_boots_over_plain_http(self):
        node = self.waiting_node()
        url = f'{self.host.listener.url}/v1/boot/boot.ipxe'
        with machine.Machine('vm', self.cluster.folder, [node.mac], url) as vm:
            self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))
        self.assertIn('outcome="served"', client.fetch(self.host.metrics.url).text)

    def test_the_admin_api_is_not_exposed_there(self):
        self.assertIn('nodes', self.api().request('GET', 'nodes'))
        self.assertRaises(
            requests.exceptions.SSLError, client.fetch, f'{self.api().url}/v1/nodes'
        )
        for path in ('/', '/v1', '/v1/nodes', '/v1/lookup', '/v1/boot/%2e%2e/nodes'):
            answer = client.fetch(self.host.listener.url + path)
            self.assertEqual((404, 'Not Found\n'), (answer.status_code, answer.text))
