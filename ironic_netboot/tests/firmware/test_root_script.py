"""How real iPXE takes the root script's paths, when things go wrong."""

import pathlib

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base


class RootScriptTestCase(base.ClusterTestCase):
    def power_on(self, mac, url=None):
        url = url or f'{self.host.files.url}/boot.ipxe'
        name = 'vm-' + mac.replace(':', '')
        return self.enterContext(machine.Machine(name, self.cluster.folder, [mac], url))


class OutageTest(RootScriptTestCase):
    """The API is at a path prefix of a proxy, which each test starts or not."""

    @classmethod
    def setUpClass(cls):
        cls.proxy = network.Endpoint('127.0.0.1')
        settings = {
            'pxe': {'ipxe_config_api_root_url': f'{cls.proxy.url}/baremetal'},
            'netboot': {'fetch_timeout': 3, 'retry_period': 12},
        }
        cls.host = cls.make_cluster('none', settings).add_host()
        site.add_fallback(cls.host)
        cls.cluster.start(host.COMBINED)

    def start_proxy(self):
        server = f'listen {self.proxy}; '
        server += f'location /baremetal/ {{ proxy_pass {self.host.api.url}/; }}'
        proxy = self.enterContext(servers.nginx('proxy', self.cluster.folder, server))
        proxy.wait_until(self.proxy.accepts, 'it listened')

    def test_it_boots_once_the_api_is_back(self):
        node = self.waiting_node()
        vm = self.power_on(node.mac)
        vm.wait_for_console('is unreachable or failing')
        self.start_proxy()
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))
        self.assertIn(f'{self.proxy.url}/baremetal/v1/boot/52-54-', vm.log())

    def test_it_backs_off_and_reboots_instead_of_falling_back(self):
        vm = self.power_on(client.random_mac())
        process.wait_for(lambda: not vm.running, 'the reboot')
        pauses = [line for line in vm.log().splitlines() if line.startswith('Trying')]
        self.assertEqual([f'Trying again in {n} s.' for n in (1, 2, 4, 8)], pauses)
        self.assertIn('Rebooting.', vm.log())
        self.assertIsNone(guest.report(vm.log()))

    def test_a_hanging_api_is_timed_out(self):
        node = self.waiting_node()
        self.start_proxy()
        self.host.freeze()
        self.addCleanup(self.host.thaw)
        vm = self.power_on(node.mac)
        vm.wait_for_console('gave no script within 3 s')
        self.host.thaw()
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))

    def test_a_failing_script_is_retried_and_never_leads_to_the_fallback(self):
        node = self.enrol()
        # Its kernel fails with the very error that means "unknown machine".
        kernel = pathlib.Path(node.images.kernel.removeprefix('file://'))
        kernel.write_text(f'#!ipxe\nchain {self.host.files.url}/missing\n')
        self.api().begin(node, 'inspect')
        self.start_proxy()
        vm = self.power_on(node.mac)
        vm.wait_for_console("This machine's own script failed")
        (self.host.http_root / 'missing').write_text(guest.announcing_script(node.name))
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))


class NoFallbackTest(RootScriptTestCase):
    """Neither a fallback script nor the API's URL is configured."""

    @classmethod
    def setUpClass(cls):
        settings = {
            'pxe': {'ipxe_config_api_root_url': None, 'ipxe_use_boot_config_api': False}
        }
        cls.host = cls.make_cluster('json-rpc', settings).add_host()
        cls.front = cls.cluster.add_host(
            {'service_catalog': {'endpoint_override': None}}
        )
        cls.cluster.start(host.COMBINED, host.STOCK_API)
        cls.url = f'{cls.front.api.url}/v1/boot/boot.ipxe'

    def test_the_root_script_finds_the_host_that_served_it(self):
        node = self.waiting_node()
        vm = self.power_on(node.mac, self.url)
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))
        self.assertIn('Asking ../../v1/boot', vm.log())

    def test_an_unknown_machine_goes_on_to_the_next_boot_device(self):
        vm = self.power_on(client.random_mac(), self.url)
        vm.wait_for_console('No bootable device')
        self.assertIn('has no script for this machine', vm.log())
