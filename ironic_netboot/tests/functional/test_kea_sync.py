"""The provider and the pass in this process, on a real host database."""

import pathlib
import tempfile
from unittest import mock

from ironic import objects
import sqlalchemy as sa

from ironic_netboot import exception
from ironic_netboot.dhcp import inventory
from ironic_netboot.dhcp import kea
from ironic_netboot.dhcp import settings
from ironic_netboot.kea import host_switch
from ironic_netboot.lab import kea_database
from ironic_netboot.tests.unit.dhcp import base

OTHER_MAC = '52:54:00:ab:cd:02'


def boot_file(value, version=4):
    code = '67' if version == 4 else '59'
    return [{'opt_name': code, 'opt_value': value, 'ip_version': version}]


class SyncTest(base.ProviderTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.database = cls.enterClassContext(kea_database.host_database(folder))

    def setUp(self):
        super().setUp()
        self.config(group='kea', hosts_connection=self.database.url, timeout=30)
        self.rows = settings.host_database()
        self.addCleanup(self.rows.close)
        self.rows.remove(self.rows.listing())
        self.rows.set_answers_unknown(True)
        # No Kea runs here.
        self.enterContext(mock.patch.object(host_switch, 'push'))

    def row(self, mac=base.MAC):
        stored = self.rows.listing().get(mac)
        return stored and stored.reservation

    def sync(self, owns=lambda node: True, meanwhile=None):
        """``meanwhile`` happens when the pass has read both databases."""
        read = inventory.every_node

        def read_and_fall_behind():
            nodes = read()
            if meanwhile:
                meanwhile()
            return nodes

        with mock.patch.object(inventory, 'every_node', read_and_fall_behind):
            kea.sync_all(owns)

    def process(self, node, event):
        with self.task(node) as task:
            task.process_event(event)

    def test_a_ports_own_options(self):
        node = self.make_node('wait call-back')
        self.add_port(node, OTHER_MAC)
        self.update(node)
        port = objects.Port.get(self.context, base.MAC)
        port.internal_info = {'tenant_vif_port_id': 'vif-1'}
        port.save()

        self.provider.update_port_dhcp_opts('vif-1', boot_file('own.efi'))
        self.update(node)
        self.sync()
        self.assertEqual('own.efi', self.row().v4.loader)
        self.assertEqual('snponly.efi', self.row(OTHER_MAC).v4.loader)

        self.provider.update_port_dhcp_opts(port.uuid, boot_file(None))
        self.assertEqual('snponly.efi', self.row().v4.loader)

        self.provider.update_port_dhcp_opts(port.uuid, boot_file('own.efi'))
        with self.task(node) as task:
            self.provider.clean_dhcp_opts(task)
        self.assertEqual({}, self.rows.listing())
        self.sync()
        self.assertEqual({}, self.rows.listing())
        port.refresh()
        self.assertEqual({'tenant_vif_port_id': 'vif-1'}, port.internal_info)

    def test_each_ip_version_in_a_call_of_its_own(self):
        node = self.make_node()
        self.update(node, boot_file('a.efi'))
        self.update(node, boot_file('tftp://b/c', 6))
        self.assertEqual('a.efi', self.row().v4.loader)
        self.assertEqual('tftp://b/c', self.row().v6.loader)

    def test_a_pass_writes_only_its_own_nodes_and_only_what_differs(self):
        self.update(self.make_node())
        before = self.rows.listing()
        self.sync()
        self.config(group='kea', tftp_server='192.0.2.6')
        self.sync(owns=lambda node: False)
        self.assertEqual(before, self.rows.listing())
        self.sync()
        self.assertEqual('192.0.2.6', self.row().v4.next_server)

    def test_a_pass_never_silences_a_node_that_has_just_started_cleaning(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node('manageable', target_provision_state=None)
        self.make_node('available', mac=OTHER_MAC)
        self.sync(meanwhile=lambda: self.process(node, 'clean'))
        self.assertFalse(self.row().silenced)
        self.assertTrue(self.row(OTHER_MAC).silenced)

    def test_an_inspection_does_not_wait_for_a_pass(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node(
            'manageable', target_provision_state=None, inspect_interface='fake'
        )
        self.config(group='pxe_filter', supported_inspect_interfaces=['fake'])
        self.sync()
        self.assertEqual((True, False), (self.row().silenced, self.is_open()))
        self.process(node, 'inspect')
        self.assertEqual((False, True), (self.row().silenced, self.is_open()))

    def is_open(self):
        return self.rows.answers_unknown()

    def test_the_filter_closes_only_when_active_nodes_have_their_rows(self):
        self.config(group='kea', inspection_filter=True)
        self.make_node('active')
        self.sync(owns=lambda node: False)
        self.assertTrue(self.is_open())
        self.sync()
        self.assertFalse(self.is_open())

        self.config(group='kea', inspection_filter=False)
        self.sync()
        self.assertEqual((None, True), (self.row(), self.is_open()))

    def test_a_wrong_password_or_database_stops_start_up(self):
        url = sa.make_url(self.database.url)
        empty = kea_database.Database(self.database.server, 'unprepared')
        for wrong in (url.set(password='secret'), url.set(database='none'), empty.url):
            text = sa.make_url(wrong).render_as_string(hide_password=False)
            self.config(group='kea', hosts_connection=text)
            error = self.assertRaises(exception.InvalidConfiguration, kea.check_set_up)
            self.assertIn('[kea]hosts_connection', str(error))
            self.assertNotIn('secret', str(error))
