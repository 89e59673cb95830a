"""Networks of several segments under the Kea driver."""

from ironic_netboot.tests.functional.neutron import neutron_client
from ironic_netboot.tests.functional.neutron import neutron_dns
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron.neutron_base import addresses
from ironic_netboot.tests.functional.neutron.neutron_kea import packed


class SegmentsTest_matrix(neutron_kea.KeaTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.agent = cls.add_agent('node')

    def routed_network(self, local, remote=0, ipv6=True):
        """Segment n has 10.0.n.0/24 and 2001:db8:n::/64."""
        self.network, self.segments = self.create_routed_network(
            *(
                (
                    ['node'] * (n < local),
                    [f'10.0.{n}.0/24', f'2001:db8:{n}::/64'][: 1 + ipv6],
                )
                for n in range(local + remote)
            )
        )

    def subnets(self, number):
        return self.cloud.api.find('subnet', segment_id=self.segments[number]['id'])

    def assert_serves(self, number):
        port = self.create_port_on(self.segments[number])
        host = self.plug_in(port, self.segments[number])
        self.assert_leases(host, port)
        self.assert_resolves(host, port)
        return port

    def assert_resolves(self, host, port):
        neutron_dns.configure(host, port)
        [address] = addresses(port, 4)
        answer = neutron_dns.ask(host, host.v4.lease().server, address)
        self.assertEqual([f'host-{address.replace(".", "-")}.lab.example.'], answer[1])

    def running_for(self):
        servers = neutron_kea.servers(self.agent, self.network)
        return {name.split('/')[0] for name in servers}

    def vlans(self, *numbers):
        return {str(self.segments[each]['segmentation_id']) for each in numbers}

    def assert_gone(self):
        self.assertEqual(set(), self.running_for())
        self.assertNotIn(f'qdhcp-{self.network["id"]}', self.agent.namespaces())
        self.assertEqual(
            [], list(self.agent.dhcp_confs.glob(f'*/{self.network["id"]}'))
        )

    def test_one_agent_on_two_segments(self):
        since = self.agent.mark()
        self.routed_network(local=2)
        self.assertEqual(self.vlans(0, 1), self.running_for())
        # The agent forgets all but one segment after the first of these.
        ports = [self.assert_serves(number) for number in (0, 1, 0, 1)]

        host = self.plug_in(ports[0], self.segments[0])
        lease = host.v4.lease()
        self.assertEqual(packed('10.0.0.1'), lease.options[3])
        self.assertEqual(lease, host.v4.renew(lease))
        astray = self.plug_in(ports[0], self.segments[1])
        self.assertEqual([], astray.v4.collect() + astray.v6.collect())

        self.cloud.delete_network(self.network)
        self.assert_gone()
        self.assert_no_errors(self.agent, since)

    def test_a_segment_ends_and_the_other_goes_on(self):
        # Neutron cannot turn DHCP off on a stateful IPv6 subnet.
        self.routed_network(local=3, ipv6=False)
        for subnet in self.subnets(1):
            self.cloud.update_subnet(subnet, enable_dhcp=False)
        self.assert_serves(0)
        self.assert_serves(2)
        self.assertEqual(self.vlans(0, 2), self.running_for())

        for port in self.cloud.api.find('port', network_id=self.network['id']):
            if port['device_owner'] != 'network:dhcp':
                self.cloud.delete_port(port)
        for subnet in self.subnets(2):
            self.cloud.delete_subnet(subnet)
        self.assert_serves(0)
        self.assertEqual(self.vlans(0), self.running_for())
        self.assertEqual(1, len(self.cloud.dhcp_ports(self.network)))

    def test_dhcpv6_goes_on_when_the_relaying_segment_ends(self):
        self.routed_network(local=2)
        [relaying] = [
            name.split('/')[0]
            for name in neutron_kea.servers(self.agent, self.network)
            if name.endswith('relay.conf')
        ]
        ended, left = (0, 1) if {relaying} == self.vlans(0) else (1, 0)
        for subnet in self.subnets(ended):
            self.cloud.delete_subnet(subnet)
        self.assertIn(
            f'{self.vlans(left).pop()}/dns.conf',
            neutron_kea.servers(self.agent, self.network),
        )
        self.assert_serves(left)
        self.assertEqual(self.vlans(left), self.running_for())

    def test_a_network_deleted_while_the_agent_was_away(self):
        self.routed_network(local=2)
        self.agent.stop()
        self.addCleanup(lambda: self.agent.running or self.agent.start())
        self.cloud.delete_network(self.network)
        self.assertEqual(self.vlans(0, 1), self.running_for())
        self.agent.start()
        self.assert_gone()

    def test_a_segment_behind_a_relay(self):
        self.routed_network(local=1, remote=1)
        port = self.create_port_on(self.segments[1])
        [own] = self.cloud.dhcp_ports(self.network)

        relay = neutron_client.Relay('10.0.0.1/24', '10.0.1.1', *addresses(own, 4))
        lease = self.plug_in(port, mac='02:00:00:00:00:04', relay=relay).v4.lease(
            chaddr=port['mac_address']
        )
        self.assertEqual(addresses(port, 4), [lease.address])
        self.assertEqual(packed('10.0.1.1'), lease.options[3])

        relay = neutron_client.Relay(
            '2001:db8::/64', '2001:db8:1::', *addresses(own, 6), tells_mac=True
        )
        router = self.plug_in(port, mac='02:00:00:00:00:06', relay=relay)
        router.v6.mac = port['mac_address']
        self.assertEqual(addresses(port, 6), router.v6.lease().addresses)

    def test_vxlan_over_vlan(self):
        network = self.create_network('10.0.0.0/24', '2001:db8::/64', kind='vxlan')
        [own] = self.cloud.dhcp_ports(network)
        self.assertEqual(['vxlan', 'vlan'], self.cloud.binding_levels(own))
        port = self.cloud.create_port(network)
        host = self.plug_in(port)
        self.assert_leases(host, port)
        self.assertEqual(network['mtu'], int.from_bytes(host.v4.lease().options[26]))
