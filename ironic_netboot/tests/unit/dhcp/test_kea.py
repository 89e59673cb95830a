import ddt
from ironic.common import dhcp_factory
from ironic.common import exception as ironic_exception
from ironic.tests.unit.objects import utils as object_utils

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import kea
from ironic_netboot.tests.unit.dhcp import base


@ddt.ddt
class ProviderTest(base.ProviderTestCase):
    def assert_fails(self, kind, call, *parts):
        message = str(self.assertRaises(kind, call))
        for part in parts:
            self.assertIn(part, message)
        self.assertNotIn('secret', message)

    def test_ironic_loads_it_by_name(self):
        dhcp_factory.DHCPFactory._dhcp_provider = None
        self.assertIsInstance(dhcp_factory.DHCPFactory().provider, kea.KeaDHCPApi)

    def test_failures_are_ironics_own(self):
        node = self.make_node()
        self.assert_fails(
            ironic_exception.FailedToUpdateDHCPOptOnPort,
            lambda: self.update(node),
            *(node.uuid, self.server, 'refused'),
        )
        with self.task(node) as task:
            self.assert_fails(
                ironic_exception.FailedToCleanDHCPOpts,
                lambda: self.provider.clean_dhcp_opts(task),
                *(node.uuid, self.server),
            )
            self.assert_fails(
                ironic_exception.FailedToGetIPAddressOnPort,
                lambda: self.provider.get_ip_addresses(task),
                *(task.ports[0].uuid, 'kea.sock'),
            )
        self.assert_fails(
            ironic_exception.FailedToUpdateDHCPOptOnPort,
            lambda: self.provider.update_port_dhcp_opts(
                '%', [{'opt_name': '67', 'opt_value': 'a'}]
            ),
            'no port has this UUID or VIF',
        )

    def test_a_bad_option_is_not_saved(self):
        node = self.make_node()
        self.assert_fails(
            ironic_exception.FailedToUpdateDHCPOptOnPort,
            lambda: self.update(node, [{'opt_name': '150', 'opt_value': 'a'}]),
            base.MAC,
        )
        node.refresh()
        self.assertNotIn('netboot_dhcp', node.driver_internal_info)

    def test_a_change_of_state_outlives_a_database_outage(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node('manageable', target_provision_state=None)
        with self.task(node) as task:
            task.process_event('inspect')
        node.refresh()
        self.assertEqual('inspecting', node.provision_state)
        self.assertIn(f'update Kea for node {node.uuid}', self.log.output)

    def test_a_pass_reports_an_outage_once(self):
        for _ in range(2):
            kea.sync_all(lambda node: True)
        self.assertEqual(1, self.log.output.count(self.server))

    def test_the_inventory(self):
        node = self.make_node(driver_internal_info={'inspector_manage_boot': True})
        for number, address in enumerate((base.MAC, '52:54:00:00:00:02', None)):
            object_utils.create_test_portgroup(
                self.context,
                node_id=node.id,
                address=address,
                name=f'bond{number}',
                uuid=f'00000000-0000-0000-0000-00000000000{number}',
            )
        [found] = inventory.every_node()
        self.assertTrue(found.manages_inspection)
        self.assertEqual(
            [(base.MAC, True), ('52:54:00:00:00:02', False)],
            [(port.address, port.pxe_enabled) for port in found.ports],
        )

    @ddt.data(
        ('urls', []),
        ('urls', ['ftp://kea:secret@host']),
        ('hosts_connection', None),
        ('hosts_connection', 'sqlite:///secret'),
        ('hosts_connection', 'secret'),
        ('tftp_server', '2001:db8::5'),
        ('tftp_server', '127.0.0.1'),
        ('tftp_server_v6', 'tftp.example'),
        ('loader_url', 'loaders/efi'),
        ('loader_url', 'http://a:secret@loaders'),
    )
    @ddt.unpack
    def test_a_wrong_setting_stops_start_up(self, name, value):
        self.config(group='kea', **{name: value})
        self.assert_fails(
            exception.InvalidConfiguration, kea.check_set_up, f'[kea]{name}'
        )

    def test_the_filter_needs_the_provider(self):
        self.config(group='kea', inspection_filter=True)
        self.config(group='dhcp', dhcp_provider='dnsmasq')
        self.assert_fails(
            exception.InvalidConfiguration, kea.check_set_up, '[kea]inspection_filter'
        )

    def test_a_database_that_is_down_does_not(self):
        kea.check_set_up()
        self.assertIn('WARNING Starting without', self.log.output)
