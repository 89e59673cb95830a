"""What the pass's switch for unknown machines does to real Kea, and leaves alone."""

from unittest import mock

from scapy.layers import dhcp6

from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import rows
from ironic_netboot.dhcp import sync
from ironic_netboot.kea import addresses
from ironic_netboot.kea import control
from ironic_netboot.kea.control import subnets
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import hosts_base
from ironic_netboot.tests.functional.kea import kea_base


@kea_base.on_each_release
class TestFilter(hosts_base.HostsTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_site()

    def setUp(self):
        self.mac = dhcp_client.new_mac()
        ports = [inventory.Port('port-1', self.mac)]
        nodes = [inventory.Node(hosts_base.NODE, 'active', ports=ports)]
        self.enterContext(mock.patch.object(inventory, 'every_node', lambda: nodes))
        self.warning = self.enterContext(mock.patch.object(sync.LOG, 'warning'))
        self.control = control.Client(
            [server.url for server in self.servers.values()], timeout=30
        )
        self.synchronizer = sync.Synchronizer(self.hosts, self.control)

    def sync(self, inspection_filter):
        policy = rows.Policy(inspection_filter=inspection_filter)
        self.synchronizer.run(policy, lambda node: True)
        self.assertEqual(not inspection_filter, self.hosts.answers_unknown())

    def test_turning_it_reconfigures_no_server(self):
        """That would pause a pair, lose another's change, or fail and stop DHCP."""
        with mock.patch.object(
            control.Daemon, '_send', autospec=True, side_effect=control.Daemon._send
        ) as send:
            for inspection_filter in (True, False, True):
                self.sync(inspection_filter)
        sent = {call.args[1] for call in send.call_args_list}
        self.assertEqual({'config-get', 'version-get'}, sent)

    def test_one_warning_names_the_servers_that_ignore_it(self):
        self.sync(False)
        self.warning.assert_not_called()
        self.sync(True)
        self.sync(True)
        if self.release.version >= '3':
            self.warning.assert_not_called()
            return
        [call] = self.warning.call_args_list
        for part in ('needs Kea 3.0', *(each.url for each in self.servers.values())):
            self.assertIn(part, call.args[0] % call.args[1:])

    def test_a_subnet_added_while_it_is_shut_does_not_keep_it_shut(self):
        self.sync(True)
        subnet = addresses.Subnet(
            addresses.parse_network('198.51.100.0/24'),
            (addresses.Pool.parse('198.51.100.10-198.51.100.20'),),
        )
        subnets.add(self.control, subnets.Request(subnet))
        self.sync(False)
        self.servers[4].stop()
        self.servers[4].start()
        self.assertEqual({}, self.hosts.listing())
        self.assertIn(self.clients[4].lease(mac=self.mac).address, self.bridge.subnet)

    def test_a_dhcpv6_client_that_shows_no_mac_keeps_its_address(self):
        self.sync(True)
        duid = dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_UUID(uuid=hosts_base.NODE))
        advertise = self.clients[6]._send(
            dhcp6.DHCP6_Solicit,
            dhcp6.DHCP6_Advertise,
            [duid, dhcp6.DHCP6OptIA_NA(iaid=1), dhcp6.DHCP6OptOptReq(reqopts=[59])],
        )
        self.assertIn(dhcp6.DHCP6OptIAAddress, advertise)
        self.assertEqual(
            self.release.version < '3', dhcp6.DHCP6OptBootFileUrl in advertise
        )
