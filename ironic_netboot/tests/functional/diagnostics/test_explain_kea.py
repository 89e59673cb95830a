"""``explain`` on one combined process without RPC, with Kea as its provider."""

import contextlib
import json
import shutil
import sqlite3

import sqlalchemy as sa

from ironic_netboot.kea import config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import kea
from ironic_netboot.lab import process
from ironic_netboot.tests.functional.diagnostics import explain_base
from ironic_netboot.tests.functional.kea import kea_base

LONG_AGO = '2020-01-01T00:00:00'


class ExplainKeaTest(kea_base.KeaTestCase, explain_base.ExplainTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        database = cls.start_database()
        settings = {
            'dhcp': {'dhcp_provider': 'kea'},
            'pxe': {'tftp_server': cls.bridge.gateway},
            'kea': {
                'urls': f'unix://{config.control_socket(cls.state_dir(), 4)}',
                'hosts_connection': database.url,
                'readonly_hosts_connection': database.reader_url,
                'tftp_server': cls.bridge.gateway,
                'inspection_filter': True,
                'timeout': 60,
                'retries': 0,
                # No pass mends what a test breaks.
                'sync_interval': 3600,
            },
        }
        cls.make_cluster('none', host.merge(explain_base.PATIENT, settings), cls.bridge)
        cls.host = cls.cluster.add_host()
        cls.kea = cls.start_kea(
            kea.generate_config(
                *(cls.folder / 'server', cls.bridge, cls.host.config_path),
                *('--hooks-dir', cls.release.hooks_dir),
            )
        )
        cls.cluster.start(host.COMBINED)
        cls.dhcp = cls.plug_in_client()
        cls.rows = hosts.HostDatabase(database.url, timeout=60)
        cls.addClassCleanup(cls.rows.close)
        cls.node = cls.waiting_node()

    def set_info(self, node, key, value):
        path = self.cluster.folder / 'ironic.sqlite'
        with (
            contextlib.closing(sqlite3.connect(path, timeout=60)) as database,
            database,
        ):
            database.execute(
                'UPDATE nodes SET driver_internal_info = '
                'json_set(driver_internal_info, ?, ?) WHERE uuid = ?',
                (f'$.{key}', value, node.uuid),
            )

    def test_a_missing_lease_before_and_after_power_on(self):
        node = self.waiting_node()
        self.assert_step(self.over_http(node.mac), 'lease', 'warning', 'self-test')
        self.set_info(node, 'last_power_state_change', LONG_AGO)
        self.assert_broken(self.over_http(node.mac), 'lease', 'no-lease')

        self.api().request(
            'PUT', f'nodes/{node.uuid}/states/power', {'target': 'power off'}
        )
        process.wait_for(
            lambda: self.api().show(node)['power_state'] == 'power off', 'the power'
        )
        report = self.over_http(node.mac)
        self.assert_step(report, 'lease', 'skipped', 'power off')
        self.assertTrue(report['ok'])

    def test_one_lease_among_several_ports_is_enough(self):
        node, other = self.enrol(), client.random_mac()
        self.api().add_port(node, other)
        self.api().begin(node, 'inspect')
        self.set_info(node, 'last_power_state_change', LONG_AGO)
        address = self.dhcp.lease(mac=other).address

        report = self.by_command(node.name)
        self.assertCountEqual([node.mac, other], report['macs'])
        self.assert_step(report, 'reservation', 'ok', node.mac, other)
        self.assert_step(report, 'lease', 'ok', f'{other} has {address}')
        self.assert_step(self.over_http(node.mac), 'lease', 'warning', 'another port')
        self.set_info(node, 'last_power_state_change', '2100-01-01T00:00:00')
        self.assert_step(self.over_http(other), 'lease', 'warning', 'before the node')

    def test_the_reservation(self):
        node = self.waiting_node()
        engine = sa.create_engine(self.database.url)
        self.addCleanup(engine.dispose)
        with engine.begin() as connection:
            connection.execute(
                sa.text(
                    'DELETE FROM hosts WHERE dhcp_identifier = UNHEX(:mac) '
                    'AND dhcp4_subnet_id = 0'
                ),
                {'mac': node.mac.replace(':', '')},
            )
        report = self.over_http(node.mac)
        self.assert_broken(report, 'reservation', 'stale-reservation', 'someone else')
        self.rows.remove([node.mac])
        self.assert_broken(self.over_http(node.mac), 'reservation', 'no-reservation')
        self.assertEqual({}, self.rows.listing([node.mac]))
        self.rows.apply([reservations.Reservation(node.mac, node.uuid, silenced=True)])
        self.assert_broken(self.over_http(node.mac), 'reservation', 'stale-reservation')
        self.set_info(node, 'netboot_dhcp.format', 99)
        self.assert_broken(self.over_http(node.mac), 'reservation', 'bad-reservation')

    def test_the_filter_silences_an_idle_node(self):
        node = self.waiting_node()
        self.api().abort(node, 'inspect failed')
        self.assert_broken(self.over_http(node.mac), 'reservation', 'silenced')

    def test_an_unknown_machine_with_a_lease(self):
        mac = client.random_mac()
        address = self.dhcp.lease(mac=mac).address
        report = self.over_http(mac)
        self.assert_step(report, 'lease', 'ok', str(address))
        self.assert_broken(report, 'port', 'unknown-mac')

    def test_an_old_kea_answers_unknown_machines_that_are_shut_out(self):
        self.rows.set_answers_unknown(False)
        self.addCleanup(self.rows.set_answers_unknown, True)
        mac = client.random_mac()
        address = self.dhcp.lease(mac=mac).address
        report = self.over_http(mac)
        self.assert_step(report, 'reservation', 'ok', 'all the same')
        self.assert_step(report, 'lease', 'ok', str(address))

    def test_kea_is_down(self):
        self.kea.kill()
        self.addCleanup(self.kea.start)
        self.assert_broken(self.over_http(self.node.mac), 'lease', 'kea-unreachable')

    def test_keas_database_refuses(self):
        url = self.database.url.replace('@', 'hunter2@')
        report = self.by_command(self.node.mac, KEA__HOSTS_CONNECTION=url)
        self.assert_broken(report, 'reservation', 'kea-database')
        self.assertNotIn('hunter2', json.dumps(report))

    def test_without_rpc_the_command_reads_the_conductors_disk(self):
        node = self.waiting_node()
        self.assert_step(self.over_http(node.mac), 'rpc', 'ok')
        report = self.by_command(node.mac)
        self.assert_step(report, 'rpc', 'unchecked', '/v1/netboot_status')
        self.assert_step(report, 'script', 'ok', 'disk')
        self.assert_step(report, 'files', 'ok', 'deploy_ramdisk')
        self.assertEqual((True, False), (report['ok'], report['complete']))

        shutil.rmtree(self.host.http_root / node.uuid)
        self.assert_broken(self.by_command(node.mac), 'script', 'files-missing')
        self.assertFalse((self.host.http_root / node.uuid).exists())

    def test_without_rpc_a_boot_interface_without_scripts(self):
        node = self.waiting_node(boot_interface='pxe')
        report = self.by_command(node.mac)
        self.assertTrue(report['ok'], report)
        self.assert_step(report, 'reservation', 'ok', 'is reserved')
        self.assert_step(report, 'script', 'skipped', 'pxe')

    def test_without_rpc_on_another_host_it_claims_nothing(self):
        done = self.command(
            self.node.mac,
            DEFAULT__HOST='elsewhere',
            KEA__URLS=f'unix://{self.folder}/absent/kea4',
        )
        self.assertEqual(0, done.returncode, done)
        self.assertIn('Could not check: lease, rpc, script, files.', done.stdout)

    def test_without_rpc_a_dead_service_is_still_named(self):
        self.host.ironic.kill()
        self.addCleanup(self.host.wait)
        self.addCleanup(self.host.start)
        report = self.by_command(self.node.mac)
        self.assert_broken(report, 'endpoint', 'endpoint', 'Connection refused')

    def test_bad_input_gets_one_line(self):
        absent = self.folder / 'absent.sqlite'
        for subject, overrides, words in (
            ('52:54:00:zz', {}, 'is not a MAC address'),
            ('a', {'DATABASE__CONNECTION': f'sqlite:///{absent}'}, 'is not here'),
            ('a', {'DATABASE__CONNECTION': 'me:hunter2'}, '[database]connection'),
        ):
            done = self.command(subject, **overrides)
            self.assertEqual((1, ''), (done.returncode, done.stdout))
            [line] = done.stderr.splitlines()
            self.assertIn(words, line)
            self.assertNotIn('hunter2', line)
        self.assertFalse(absent.exists())
