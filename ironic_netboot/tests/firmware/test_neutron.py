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

    def make_cluster(self, transport, cidr, first, last):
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
            'pxe': {'ip_version': self.wire.subnet.version},
        }
        self.ironic = self.enterContext(cluster.Cluster(transport, settings, self.wire))
        self.enterContext(servers.router_advertisements(self.ironic.folder, self.wire))

    def add_host(self):
        member = self.ironic.add_host()
        address = member.files.host
        member.configure(
            {'DEFAULT': {'my_ipv6' if ':' in address else 'my_ip': address}}
        )
        return member

    def serve_loaders(self, member):
        member.http_root.chmod(0o755)
        site.copy_loaders(member.http_root)
        self.enterContext(servers.tftp(member.http_root, member.files.host))

    def waiting_node(self, holder, firmware):
        self.since, api = self.agent.mark(), self.ironic.client()
        images = guest.linux_images(self.ironic.images, self.kernel)
        fields = site.reserved_node_fields(firmware)
        node = api.enrol_on(holder.name, 'node-1', images, **fields)
        api.begin(node, 'clean')
        self.agent.wait_idle(self.since)
        return node

    def boot(self, node, firmware):
        """Return the node's port, and its machine's console."""
        [port] = self.cloud.api.find('port', mac_address=node.mac)
        vm = machine.Machine('vm', self.ironic.folder, [node.mac], self.wire, firmware)
        self.enterContext(vm)
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()), vm.log())
        script_url = self.ironic.client().script_url(node.mac.replace(':', '-'))
        self.assertIn(script_url, vm.log())
        self.assertNotIn('Skipping', self.agent.log(self.since))
        self.assert_no_errors(self.agent, self.since)
        return port, vm.log()

    def test_ipxe_on_ipv4_after_its_holder_was_killed(self):
        self.make_cluster('json-rpc', '192.0.2.0/24', '192.0.2.100', '192.0.2.200')
        survivor, holder = self.add_host(), self.add_host()
        self.serve_loaders(survivor)
        for member in (survivor, holder):
            member.configure({'netboot': {'tftp_server': survivor.files.host}})
        self.ironic.start(host.COMBINED, host.CONDUCTOR)
        node = self.waiting_node(holder, machine.Firmware.BIOS)
        holder.kill()
        port, console = self.boot(node, machine.Firmware.BIOS)
        self.assertIn(f'net0: {addresses(port, 4)[0]}/255.255.255.0', console)
        self.assertIn(f'{survivor.files.url}/{node.uuid}/deploy_kernel', console)
        self.assertNotIn(holder.files.host, str(port['extra_dhcp_opts']))

    def test_uefi_and_then_ipxe_on_ipv6(self):
        """With no shared address, the loader comes from the conductor."""
        self.make_cluster('none', '2001:db8::/64', '2001:db8::100', '2001:db8::200')
        conductor = self.add_host()
        self.serve_loaders(conductor)
        self.ironic.start(host.COMBINED)
        node = self.waiting_node(conductor, machine.Firmware.UEFI_PXE)
        port, console = self.boot(node, machine.Firmware.UEFI_PXE)
        self.assertIn('snponly.efi', console)
        leases = self.kea_leases(self.agent, self.network)
        self.assertLessEqual(leases.keys(), set(addresses(port, 6)))
        self.assertEqual({port['mac_address']}, {each.mac for each in leases.values()})
