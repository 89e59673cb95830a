"""The commands that use the host database, with real Kea reading it."""

import contextlib
import ipaddress

import sqlalchemy as sa

from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import servers
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import kea_control_base as base

NODE = '1be26c0b-03f2-4d2e-ae87-c02d7f33c123'
IN_FILE = '02:00:00:00:f1:1e'
FIXED = {4: '192.0.2.30', 6: '2001:db8::30'}


@kea_base.on_each_combination
class TestWithHostDatabase(base.ControlTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        database = cls.start_database()
        cls.options = {
            'hosts_connection': database.url,
            'readonly_hosts_connection': database.reader_url,
        }
        cls.servers, cls.subnet_ids = {}, {}
        for version in (4, 6):
            configuration = cls.configuration(version, **cls.options)
            [subnet] = control.subnets_of(configuration[f'Dhcp{version}'])
            subnet['reservations'] = [{'hw-address': IN_FILE, 'hostname': 'filed'}]
            cls.subnet_ids[version] = subnet['id']
            cls.servers[version] = cls.start_kea(configuration)
        cls.options['urls'] = ','.join(each.url for each in cls.servers.values())
        cls.hosts = cls.enterClassContext(
            contextlib.closing(hosts.HostDatabase(database.url))
        )
        cls.host = cls.plug_in_client()

    def command(self, *words):
        return kea_command.run(*words, **self.options)

    def reserve(self, node=None):
        boot = reservations.Boot('own.efi', 'http://192.0.2.5/own.ipxe', '192.0.2.5')
        reservation = reservations.Reservation(dhcp_client.new_mac(), node, v4=boot)
        self.hosts.apply([reservation])
        return reservation.mac

    def test_reservations(self):
        mac, silenced = self.reserve(NODE), dhcp_client.new_mac()
        self.hosts.apply([reservations.Reservation(silenced, silenced=True)])

        [row] = self.command('reservations', '--node', NODE.upper(), '--json').json()
        self.assertEqual(
            [mac, 'boot', 4, 'own.efi'],
            [row[key] for key in ('mac', 'state', 'ip_version', 'loader')],
        )
        table = self.command('reservations').out
        self.assertRegex(table, rf'{silenced} \| +\| silenced')
        self.assertIn('own.ipxe', table)
        self.assertNotIn(mac, self.command('reservations', '--mac', silenced).out)

    def test_what_the_servers_have(self):
        mac, ours = dhcp_client.new_mac(), self.reserve()
        self.add_fixed_addresses(mac)
        rows = self.command(
            *('reservations', '--servers', '--json', '--mac', mac, '--mac', IN_FILE)
        ).json()
        self.assertEqual(
            [
                (version, self.subnet_ids[version], *details)
                for version in (4, 6)
                for details in (([FIXED[version]], 'fixed'), ([], 'filed'))
            ],
            [
                (row['ip_version'], row['subnet_id'], row['addresses'], row['hostname'])
                for row in rows
            ],
        )
        words = ('reservations', '--servers', '--json', '-4', '--mac', ours)
        [row] = self.command(*words).json()
        self.assertEqual(0, row['subnet_id'])
        self.assertIn('netboot-script', row['classes'])

    def add_fixed_addresses(self, mac):
        """As an operator does, in SQL."""
        octets = mac.replace(':', '')
        on_mariadb = self.database_kind == kea_database.MARIADB
        identifier = f"x'{octets}'" if on_mariadb else f"decode('{octets}', 'hex')"
        address = f"'{FIXED[6]}'"
        if on_mariadb and self.release is not kea_releases.INSTALLED:
            address = f'inet6_aton({address})'
        engine = sa.create_engine(self.database.url, poolclass=sa.NullPool)
        with engine.begin() as connection:
            connection.exec_driver_sql(
                'INSERT INTO hosts (dhcp_identifier, dhcp_identifier_type, hostname, '
                'dhcp4_subnet_id, dhcp6_subnet_id, ipv4_address) '
                f"VALUES ({identifier}, 0, 'fixed', {self.subnet_ids[4]}, "
                f'{self.subnet_ids[6]}, {int(ipaddress.ip_address(FIXED[4]))})'
            )
            connection.exec_driver_sql(
                'INSERT INTO ipv6_reservations (address, host_id) '
                f"SELECT {address}, host_id FROM hosts WHERE hostname = 'fixed'"
            )

    def add_subnet(self, number):
        subnet = ipaddress.ip_network(f'10.0.{number}.0/24')
        return self.command(
            *('subnet', 'add', subnet, '--pool', f'{subnet[10]}-{subnet[20]}'),
            *('--router', subnet[1], '--json'),
        )

    def restart(self, version):
        self.servers[version].kill()
        self.servers[version].start()

    def assert_served(self, mac):
        self.assertEqual(b'own.efi', self.host.lease(mac=mac).options['boot-file-name'])

    def test_reservations_outlast_a_new_subnet_and_a_restart(self):
        mac = self.reserve()
        self.assertEqual('added', self.add_subnet(0).json()[0]['result'])
        self.restart(4)
        self.assertEqual('present', self.add_subnet(0).json()[0]['result'])
        self.assert_served(mac)
        self.assertEqual(1, len(self.command('leases', '--mac', mac, '--json').json()))

    def test_a_subnet_while_the_database_is_down_does_not_stop_dhcp(self):
        mac = self.reserve()
        # It has had no packet to make it reconnect.
        self.addCleanup(self.restart, 6)
        self.database.server.stop()
        result = self.add_subnet(1)
        self.database.server.start()
        if self.release.version >= '3':
            self.assertEqual('added', result.json()[0]['result'])
        else:
            self.assertIn("Kea's host database kea at", result.error())
        self.assert_served(mac)


class TestInitDb(kea_base.KeaTestCase):
    def test_an_empty_database_and_then_a_prepared_one(self):
        server = self.enterContext(servers.MariaDB(self.folder))
        url = kea_database.Database(server).url
        words = ('init-db', '--kea-admin', kea_releases.V3_0.program('kea-admin'))
        refusal = kea_command.run('reservations', hosts_connection=url).error()
        self.assertIn('kea init-db', refusal)

        first = kea_command.run(*words, hosts_connection=url)
        self.assertIn('now has the schema of Kea 3.0', first.out)
        second = kea_command.run(*words, '--json', hosts_connection=url)
        self.assertIn('already has', second.json()['result'])
