"""Real firmware on a port that Ironic itself made in Neutron, served by Kea."""

from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron.neutron_base import addresses


class NeutronBootTest(neutron_kea.KeaTestCase):
    @classmethod
    def setUpClass(cls):
        cls.kernel = guest.debian_kernel()
        super().setUpClass()
        cls.agent = cls.add_agent('node')

    def start_ironic(self, cidr, first, last):
        """Ironic makes a port for each node, and fills in its DHCP options."""
        self.network = self.create_network()
        pools = [{'start': first, 'end': last}]
        self.cloud.create_subnet(self.network, cidr, allocation_pools=pools)
        self.wire = self.cloud.wire(self.network)
        settings = {
            'DEFAULT': {'enabled_network_interfaces': 'flat'},
            'dhcp': {'dhcp_provider': 'neutron'},
            'neutron': {
                'auth_type': 'none',
                'endpoint_override': self.cloud.api.url,
                'cleaning_network': self.network['id'],
            },
        }
        self.ironic = self.enterContext(cluster.Cluster('none', settings, self.wire))
        conductor = self.ironic.add_host()
        address = conductor.files.host
        conductor.configure(
            {'DEFAULT': {'my_ipv6' if ':' in address else 'my_ip': address}},
            {'pxe': {'ip_version': self.wire.subnet.version}},
        )
        conductor.http_root.chmod(0o755)
        site.copy_loaders(conductor.http_root)
        self.enterContext(servers.tftp(conductor.http_root, address))
        self.enterContext(servers.router_advertisements(conductor.folder, self.wire))
        self.ironic.start(host.COMBINED)

    def boot(self, firmware):
        """Return the node's port, and its machine's console."""
        since, api = self.agent.mark(), self.ironic.client()
        images = guest.linux_images(self.ironic.images, self.kernel)
        node = api.enrol('node-1', images, **site.reserved_node_fields(firmware))
        api.begin(node, 'clean')
        [port] = self.cloud.api.find('port', mac_address=node.mac)
        self.agent.wait_idle(since)
        vm = machine.Machine('vm', self.ironic.folder, [node.mac], self.wire, firmware)
        self.enterContext(vm)
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()), vm.log())
        self.assertIn(api.script_url(node.mac.replace(':', '-')), vm.log())
        self.assertNotIn('Skipping', self.agent.log(since))
        self.assert_no_errors(self.agent, since)
        return port, vm.log()

    def test_ipxe_on_ipv4(self):
        self.start_ironic('192.0.2.0/24', '192.0.2.100', '192.0.2.200')
        port, console = self.boot(machine.Firmware.BIOS)
        self.assertIn(f'net0: {addresses(port, 4)[0]}/255.255.255.0', console)

    def test_uefi_and_then_ipxe_on_ipv6(self):
        self.start_ironic('2001:db8::/64', '2001:db8::100', '2001:db8::200')
        port, console = self.boot(machine.Firmware.UEFI_PXE)
        self.assertIn('snponly.efi', console)
        leases = self.kea_leases(self.agent, self.network)
        self.assertLessEqual(leases.keys(), set(addresses(port, 6)))
        self.assertEqual({port['mac_address']}, {each.mac for each in leases.values()})
