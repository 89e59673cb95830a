"""The provider and the pass in this process, on a real host database."""

import pathlib
import socket
import tempfile
from unittest import mock

from ironic import objects
from oslo_utils import uuidutils
import sqlalchemy as sa

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import kea
from ironic_netboot.dhcp import settings
from ironic_netboot.dhcp import sync
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb.reservations import Reservation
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

    def row(self, mac=base.MAC):
        stored = self.rows.listing().get(mac)
        return stored and stored.reservation

    def sync(self, owns=lambda node: True, meanwhile=None):
        """``meanwhile`` happens when the pass has read both databases."""
        read, events = inventory.every_node, [meanwhile] if meanwhile else []

        def read_and_fall_behind():
            nodes = read()
            while events:
                events.pop()()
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

    def test_an_inspection_waits_for_neither_a_pass_nor_kea(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node(
            'manageable', target_provision_state=None, inspect_interface='fake'
        )
        self.config(group='pxe_filter', supported_inspect_interfaces=['fake'])
        self.sync()
        self.assertEqual((True, False), (self.row().silenced, self.is_open()))
        hung = self.enterContext(socket.socket(socket.AF_UNIX))
        hung.bind(f'{self.folder}/kea.sock')
        hung.listen()
        hung.setblocking(False)
        self.process(node, 'inspect')
        self.assertRaises(BlockingIOError, hung.accept)
        self.assertEqual((False, True), (self.row().silenced, self.is_open()))

    def is_open(self):
        return self.rows.answers_unknown()

    def switch_at_each_write(self, **arguments):
        """Make a pass, and return whether the switch was open as it wrote."""
        write, found = hosts.HostDatabase.compare_and_set, []

        def look_and_write(*args):
            found.append(self.is_open())
            return write(*args)

        with mock.patch.object(hosts.HostDatabase, 'compare_and_set', look_and_write):
            self.sync(**arguments)
        return found

    def in_kea_database(self, statement):
        engine = sa.create_engine(self.database.url, poolclass=sa.NullPool)
        with engine.begin() as connection:
            connection.execute(sa.text(statement))

    def test_the_switch_opens_before_rows_go(self):
        self.config(group='kea', inspection_filter=True)
        self.make_node('active')
        self.sync()
        self.assertFalse(self.is_open())
        self.config(group='kea', inspection_filter=False)
        self.assertEqual([True], self.switch_at_each_write())
        self.assertEqual((None, True), (self.row(), self.is_open()))

    def test_any_conductor_restores_a_node_in_use_with_the_switch_open(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node('active')
        self.make_node('available', mac=OTHER_MAC)
        self.update(node)
        proper = self.row()
        self.rows.set_answers_unknown(False)
        for harm in (
            lambda: self.rows.remove([base.MAC]),
            lambda: self.rows.apply([Reservation(base.MAC, node.uuid, silenced=True)]),
            lambda: self.in_kea_database('DELETE FROM hosts WHERE dhcp4_subnet_id = 0'),
        ):
            harm()
            self.assertEqual([True], self.switch_at_each_write(owns=lambda _: False))
            [stored] = self.rows.listing().values()
            self.assertEqual((proper, True), (stored.reservation, stored.intact))
            self.assertFalse(self.is_open())

    def test_the_switch_stays_open_while_a_node_in_use_lacks_its_row(self):
        self.config(group='kea', inspection_filter=True)
        self.make_node('active')
        self.rows.set_answers_unknown(False)
        with mock.patch.object(sync.Synchronizer, '_write', return_value=[]):
            self.sync()
        self.assertTrue(self.is_open())

    def test_the_switch_reopens_for_a_row_that_went_as_it_shut(self):
        self.config(group='kea', inspection_filter=True)
        self.make_node('active')
        turn = hosts.HostDatabase.set_answers_unknown

        def lose_and_turn(database, answer):
            if not answer:
                self.rows.remove([base.MAC])
            turn(database, answer)

        with mock.patch.object(
            hosts.HostDatabase, 'set_answers_unknown', lose_and_turn
        ):
            self.sync()
        self.assertEqual((None, True), (self.row(), self.is_open()))

    def test_a_bad_port_does_not_keep_a_node_in_use_silenced(self):
        self.config(group='kea', inspection_filter=True)
        node = self.make_node('manageable', target_provision_state=None)
        self.add_port(node, OTHER_MAC)
        port = objects.Port.get(self.context, OTHER_MAC)
        port.internal_info = {'netboot_dhcp': {'format': 1, 'options': {'4/150': 'a'}}}
        port.save()
        self.sync()
        silenced = self.row()
        self.assertTrue(silenced.silenced)
        plain = [Reservation(mac, node.uuid) for mac in (base.MAC, OTHER_MAC)]

        self.process(node, 'clean')
        self.assertEqual(plain, [self.row(), self.row(OTHER_MAC)])
        self.assertIn(port.uuid, self.log.output)

        self.rows.apply([silenced], remove=[OTHER_MAC])
        self.sync()
        self.assertEqual(plain, [self.row(), self.row(OTHER_MAC)])

        self.config(group='kea', inspection_filter=False)
        self.rows.apply([silenced])
        self.sync()
        self.assertFalse(self.row().silenced)

    def test_a_live_machine_that_awaits_adoption_is_not_silenced(self):
        self.config(group='kea', inspection_filter=True)
        self.make_node('enroll', instance_uuid=uuidutils.generate_uuid())
        self.make_node('enroll', mac=OTHER_MAC, instance_uuid=None)
        self.sync()
        self.assertFalse(self.row().silenced)
        self.assertTrue(self.row(OTHER_MAC).silenced)

    def test_a_wrong_password_or_database_stops_start_up(self):
        url = sa.make_url(self.database.url)
        empty = kea_database.Database(self.database.server, 'unprepared')
        for wrong in (url.set(password='secret'), url.set(database='none'), empty.url):
            text = sa.make_url(wrong).render_as_string(hide_password=False)
            self.config(group='kea', hosts_connection=text)
            error = self.assertRaises(exception.InvalidConfiguration, kea.check_set_up)
            self.assertIn('[kea]hosts_connection', str(error))
            self.assertNotIn('secret', str(error))
