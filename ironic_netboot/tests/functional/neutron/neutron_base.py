"""Tests on real Neutron and its DHCP agents.

The tests of a class share one cloud, in a network namespace that their thread
stays in.
"""

import unittest

from ironic_netboot.lab import network
from ironic_netboot.lab.neutron import cloud
from ironic_netboot.tests.functional.neutron import neutron_client


def addresses(port, version):
    found = [each['ip_address'] for each in port['fixed_ips']]
    return [address for address in found if (':' in address) == (version == 6)]


class NeutronTestCase(unittest.TestCase):
    """Starts no agent by itself."""

    server_settings = {}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.enterClassContext(network.private_namespace())
        cls.cloud = cls.enterClassContext(cloud.Cloud(cls.server_settings))

    def create_network(self, *cidrs, **fields):
        """Return a network with these subnets, which ends with the test."""
        created = self.cloud.create_network(**fields)
        self.addCleanup(self._delete_network, created)
        for cidr in cidrs:
            self.cloud.create_subnet(created, cidr)
        return created

    def create_routed_network(self, *layout):
        """Return a network and its segments, one for each (hosts, CIDRs)."""
        created, segments = self.cloud.create_routed_network(*layout)
        self.addCleanup(self._delete_network, created)
        return created, segments

    def create_port_on(self, segment, **fields):
        """Return a port with an address in each subnet of a routed segment."""
        subnets = self.cloud.api.find('subnet', segment_id=segment['id'])
        fixed_ips = [{'subnet_id': subnet['id']} for subnet in subnets]
        return self.cloud.create_port(
            {'id': segment['network_id']}, fixed_ips=fixed_ips, **fields
        )

    def _delete_network(self, created):
        if self.cloud.api.find('network', id=created['id']):
            self.cloud.delete_network(created)

    def plug_in(self, port, segment=None, mac=None, **options):
        """Return a ``neutron_client.Host`` on a port's wire, until the test ends."""
        wire = self.cloud.wire({'id': port['network_id']}, segment)
        mac = mac or port['mac_address']
        return self.enterContext(neutron_client.Host(wire, mac, **options))

    def assert_leases(self, host, port):
        """Assert that a host gets its port's first address of each IP version."""
        if expected := addresses(port, 4):
            self.assertEqual(expected[0], host.v4.lease().address)
        if expected := addresses(port, 6):
            self.assertEqual(expected[:1], host.v6.lease().addresses)
