"""One combined process on SQLite, with in-process RPC."""

import os
import subprocess

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base


class CombinedTest(base.ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        cls.host = cls.make_cluster('none').add_host()
        cls.host.ironic.env['OS_NETBOOT__EXTRA_STATES'] = 'active'
        cls.cluster.start(host.COMBINED)

    def test_every_operation_gets_its_script(self):
        for operation in client.WAIT_STATE_OF:
            with self.subTest(operation):
                node = self.waiting_node(operation=operation)
                self.assert_boots(node, self.ask(node), self.host)

    def test_http_ipxe(self):
        node = self.waiting_node(boot_interface='http-ipxe')
        self.assert_boots(node, self.ask(node), self.host)

    def test_an_active_node_that_boots_from_the_network(self):
        node = self.enrol()
        self.api().deploy_ramdisk(node)
        self.assert_boots(node, self.ask(node), self.host)

    def test_the_gate_follows_the_node(self):
        node = self.enrol()
        self.assert_refused(node, 'state')
        self.api().begin(node, 'inspect')
        self.assertEqual(200, self.ask(node).status_code)
        self.api().abort(node, 'inspect failed')
        self.assert_refused(node, 'state')

    def test_plain_pxe_is_not_served(self):
        self.assert_refused(self.waiting_node(boot_interface='pxe'), 'no-script')

    def test_both_root_scripts_lead_to_the_api(self):
        from_api = client.fetch(f'{self.host.api.url}/v1/boot/boot.ipxe').text
        self.assertIn(f'{self.host.api.url}/v1/boot', from_api)
        self.assertEqual(
            from_api, client.fetch(f'{self.host.files.url}/boot.ipxe').text
        )

    def test_a_wrong_option_stops_start_up(self):
        done = subprocess.run(
            [
                process.find_program(host.COMBINED),
                '--config-file',
                self.host.config_path,
            ],
            env=os.environ | {'OS_NETBOOT__ALLOWED_NETWORKS': 'everywhere'},
            capture_output=True,
            text=True,
            timeout=120,
        )
        self.assertEqual(1, done.returncode)
        self.assertIn('[netboot]allowed_networks is invalid', done.stderr)
        self.assertNotIn('Traceback', done.stderr)
