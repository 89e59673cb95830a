"""Two agents with the Kea driver, one of which is lost with its Kea."""

from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import process
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron.neutron_base import addresses


class TwoAgents(neutron_kea.KeaTestCase):
    """One agent of each Kea release, as during an upgrade."""

    def setUp(self):
        releases = {'one': kea_releases.V3_0, 'two': kea_releases.INSTALLED}
        for host, release in releases.items():
            settings = neutron_kea.settings(release)
            self.cloud.add_agent(host, neutron_kea.DRIVER, settings, wait=False)
        for agent in self.cloud.agents.values():
            agent.wait_started()
        self.network = self.cloud.create_network()
        for cidr in ('10.0.0.0/24', '2001:db8::/64'):
            self.cloud.create_subnet(self.network, cidr)

    def new_host(self):
        port = self.cloud.create_port(self.network)
        return port, self.plug_in(port, duid_kind='uuid')

    def assert_keeps(self, host, lease4, lease6):
        """It renews with the server that is there now."""
        again = host.v4.renew(lease4)
        self.assertEqual(('ack', lease4.address), (again.kind, again.address))
        self.assertEqual(lease6.addresses, host.v6.renew(lease6).addresses)


class ActiveActiveTest_matrix(TwoAgents):
    server_settings = {'DEFAULT': {'dhcp_agents_per_network': 2}}

    def server_of(self, agent):
        [port] = self.cloud.dhcp_ports(self.network, agent.host)
        return addresses(port, 4)[0], port['mac_address'].replace(':', '')

    def lease_from(self, host, agent):
        address, mac = self.server_of(agent)
        offers, advertised = host.v4.collect(window=1), host.v6.collect(window=1)
        self.assertEqual((2, 2), (len(offers), len(advertised)))
        self.assertEqual(offers[0].address, offers[1].address)
        self.assertEqual(advertised[0].addresses, advertised[1].addresses)
        [offer] = [each for each in offers if each.server == address]
        [advertise] = [each for each in advertised if each.server.hex().endswith(mac)]
        return host.v4.request(offer), host.v6.request(advertise)

    def test_either_agent_is_killed(self):
        one, two = self.cloud.agents.values()
        # With either driver, an agent sees the other's port only when it reads anew.
        self.cloud.update_network(self.network, name='read again')
        for lost, left in ((one, two), (two, one)):
            (port, host), (rebooting_port, rebooting) = self.new_host(), self.new_host()
            lease4, lease6 = self.lease_from(host, lost)
            self.assertEqual(addresses(port, 4), [lease4.address])
            self.assertEqual(addresses(port, 6), lease6.addresses)
            self.lease_from(rebooting, lost)
            # So that a client's resolver outlives either agent.
            both = self.cloud.dhcp_ports(self.network)
            for version, sent in ((4, lease4.options[6]), (6, lease6.options[23])):
                resolvers = sorted(addresses(each, version)[0] for each in both)
                self.assertEqual(neutron_kea.packed(*resolvers), sent)

            lost.kill_host()

            # At T2 a client asks any server.
            rebound4, rebound6 = host.v4.rebind(lease4), host.v6.rebind(lease6)
            self.assertEqual(self.server_of(left)[0], rebound4.server)
            self.assertEqual(
                (lease4.address, lease6.addresses),
                (rebound4.address, rebound6.addresses),
            )
            self.assert_keeps(host, rebound4, rebound6)
            [address] = addresses(rebooting_port, 4)
            answer = rebooting.v4.init_reboot(address)
            self.assertEqual(('ack', address), (answer.kind, answer.address))
            new_port, new_host = self.new_host()
            self.assert_leases(new_host, new_port)
            if lost is one:
                lost.start()


class ActivePassiveTest_matrix(TwoAgents):
    server_settings = {
        'DEFAULT': {
            'dhcp_agents_per_network': 1,
            'allow_automatic_dhcp_failover': True,
            'agent_down_time': 5,
        }
    }

    def test_the_active_agent_is_killed(self):
        port, host = self.new_host()
        lease4, lease6 = host.v4.lease(), host.v6.lease()
        [active] = self.cloud.api.hosts_of(self.network['id'])
        [passive] = [each for each in self.cloud.agents.values() if each.host != active]
        self.assertEqual({}, neutron_kea.servers(passive, self.network))

        self.cloud.agents[active].kill_host()
        process.wait_for(
            lambda: len(neutron_kea.servers(passive, self.network)) == 4, 'the failover'
        )

        # The DHCP port moved, so even a renewal with the old server's name works.
        self.assert_keeps(host, lease4, lease6)
        self.assert_leases(host, port)
        new_port, new_host = self.new_host()
        self.assert_leases(new_host, new_port)
