"""Real firmware, from DHCP to the node's own kernel."""

import pathlib

import ironic

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import site
from ironic_netboot.lab.machine import Firmware
from ironic_netboot.tests.firmware import base

STOCK_TEMPLATE = (
    pathlib.Path(ironic.__file__).parent / 'drivers/modules/ipxe_config.template'
)


class TwoConductors:
    ipv6 = False

    @classmethod
    def customize(cls):
        pass

    @classmethod
    def setUpClass(cls):
        cls.make_site(ipv6=cls.ipv6)
        cls.customize()
        cls.cluster.start(host.COMBINED, host.COMBINED)
        site.start_network_services(cls.cluster)
        cls.wait_for_ring(*cls.cluster.hosts)

    def boot_one_on_each_conductor(self, firmware, operation):
        nodes = [self.waiting_node(each, operation) for each in self.cluster.hosts]
        vms = [self.power_on([node.mac], firmware) for node in nodes]
        for vm, node, holder in zip(vms, nodes, self.cluster.hosts, strict=True):
            self.assert_runs_its_kernel(vm, node, holder)
        return vms[0].log()


class IPv4Test(TwoConductors, base.KeaSiteTestCase):
    @classmethod
    def customize(cls):
        # The second conductor's template is as an editor on Windows saves it,
        # and loads a file by a relative URL.
        second = cls.cluster.hosts[1]
        text = STOCK_TEMPLATE.read_text().replace(
            '\nboot\n', '\ninitrd ../ca-bundle /extra\nboot\n', 1
        )
        template = second.folder / 'custom.template'
        template.write_text('\n' + text, encoding='utf-8-sig', newline='\r\n')
        (second.http_root / 'ca-bundle').write_text('the-second-bundle')
        second.configure({'pxe': {'ipxe_config_template': template}})

    def test_bios(self):
        self.boot_one_on_each_conductor(Firmware.BIOS, 'inspect')

    def test_uefi_pxe(self):
        console = self.boot_one_on_each_conductor(Firmware.UEFI_PXE, 'clean')
        self.assertIn('Start PXE over IPv4', console)

    def test_uefi_http(self):
        console = self.boot_one_on_each_conductor(Firmware.UEFI_HTTP, 'deploy')
        self.assertIn('Start HTTP Boot over IPv4', console)

    def test_second_nic_and_a_custom_template(self):
        holder = self.cluster.hosts[1]
        node = self.waiting_node(holder)
        vm = self.power_on([client.random_mac(), node.mac])
        self.assertIn(
            'the-second-bundle', self.assert_runs_its_kernel(vm, node, holder)
        )

    def test_unknown_machines_reach_a_relative_fallback(self):
        kinds = (Firmware.BIOS, Firmware.UEFI_HTTP)
        for vm in [self.power_on([client.random_mac()], kind) for kind in kinds]:
            self.assertEqual(site.FALLBACK, guest.node_name(vm.wait_for_guest()))


class IPv6Test_matrix(TwoConductors, base.KeaSiteTestCase):
    ipv6 = True

    def test_uefi_pxe(self):
        console = self.boot_one_on_each_conductor(Firmware.UEFI_PXE, 'inspect')
        self.assertIn('Start PXE over IPv6', console)
        self.assertIn('Asking http://[2001:db8::b]:', console)
