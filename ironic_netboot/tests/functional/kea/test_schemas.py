"""Host databases of the releases of Kea that Debian does not have."""

import contextlib

import ddt

from ironic_netboot.kea.hostdb import admin
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import hosts_base
from ironic_netboot.tests.functional.kea import kea_base


def target(script):
    return script.stem.rpartition('_')[2]


@ddt.ddt
class TestSchemas(kea_base.KeaTestCase):
    @ddt.data(kea_database.MARIADB, kea_database.POSTGRESQL)
    def test_rows_outlast_keas_own_upgrades(self, kind):
        self.check_upgrades(kind, 'kea-3.0', {'022': '2.6'})

    def test_each_schema_of_2_6_matrix(self):
        stops = dict.fromkeys(('022', '022.1', '022.2'), '2.6')
        for kind in kea_base.DATABASES.values():
            self.check_upgrades(kind, 'kea-2.6', stops)

    def check_upgrades(self, kind, scripts_of, stops):
        """``stops`` has Kea's series, by the version that a script ends at."""
        stops = {'019' if kind == kea_database.MARIADB else '018': '2.4'} | stops
        folder = self.folder / f'{kind}-{scripts_of}'
        folder.mkdir()
        database = self.enterContext(kea_database.host_database(folder, kind))
        rows = self.enterContext(
            contextlib.closing(hosts.HostDatabase(database.url, 60))
        )
        written, seen = [], {}
        scripts = kea_releases.unpacked(scripts_of, f'usr/share/kea/scripts/{kind}')
        for script in sorted(
            scripts.glob('upgrade_*.sh'), key=lambda e: float(target(e))
        ):
            if 14 <= float(name := target(script)) < 23:
                self.upgrade(database, script)
            if name in stops:
                seen[name] = rows.series()
                written.append(hosts_base.ipxe_reservation(dhcp_client.new_mac()))
                rows.apply(written[-1:])
                self.assertEqual(
                    [(each, True) for each in written],
                    [
                        (each.reservation, each.intact)
                        for each in rows.listing().values()
                    ],
                )
        self.assertEqual(stops, seen)

    def upgrade(self, database, script):
        """Each script does nothing to a schema that it does not start from."""
        endpoint, password = (
            database.server.endpoint,
            database.passwords[database.writer],
        )
        if database.kind == kea_database.MARIADB:
            words = [
                f'--host={endpoint.host}',
                f'--user={database.writer}',
                f'--password={password}',
                database.name,
            ]
        else:
            words = ['-h', endpoint.host, '-U', database.writer, '-d', database.name]
        env = database.admin_env | {
            'PGPORT': str(endpoint.port),
            'PGPASSWORD': password,
        }
        process.run('sh', script, *words, env=env)

    def test_init_db_with_a_binary_log(self):
        server = servers.MariaDB(self.folder)
        server.command += ['--log-bin', '--server-id=1']
        url = kea_database.Database(self.enterContext(server)).url
        kea_admin = kea_releases.V3_0.program('kea-admin')
        statement = 'SET GLOBAL log_bin_trust_function_creators = 1'
        for program in ('kea-admin', kea_admin):
            with self.assertRaisesRegex(hosts.DatabaseError, statement):
                admin.init_db(url, kea_admin=program)
        with server.connect() as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            self.assertIn('now has the schema', admin.init_db(url, kea_admin=kea_admin))
            cursor.execute('SET GLOBAL log_bin_trust_function_creators = 0')
        with contextlib.closing(hosts.HostDatabase(url, 60)) as rows:
            mac = dhcp_client.new_mac()
            rows.apply([hosts_base.ipxe_reservation(mac)])
            self.assertEqual([mac], list(rows.listing()))
            rows.remove([mac])
            self.assertEqual({}, rows.listing())
