"""What an earlier release stored, opened by this one."""

import json
import shutil
import subprocess

from ironic_netboot import holder
from ironic_netboot.dhcp import record
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import client
from ironic_netboot.lab import process
from ironic_netboot.tests.functional.released import ironic_site
from ironic_netboot.tests.functional.released import neutron_site


class Upgrade:
    written_by = 'be61bf0'

    def test_waiting_nodes_go_on(self):
        stored = self.restore()
        rows = hosts.HostDatabase(self.database.url, timeout=30)
        self.addCleanup(rows.close)
        self.assertEqual(
            dict.fromkeys(ironic_site.MACS.values(), True),
            {mac: each.intact for mac, each in rows.listing().items()},
        )
        self.cluster.start('ironic-netboot-combined')
        nodes = {
            row['name']: client.Node(
                row['uuid'], row['name'], ironic_site.MACS[row['name']], self.sources
            )
            for row in stored['ironic']['nodes']
        }
        for name, answers in stored['answers'].items():
            self.assertEqual(200, answers['status'])
            self.assertEqual(answers, self.answers(name))
        self.assert_refused(nodes['idle'], 'state')
        self.check_nothing_was_rewritten(stored, nodes)
        self.check_the_old_kea_configurations_fit()

        # The records alone are enough to make Kea's rows and the scripts again.
        rows.remove(ironic_site.MACS.values())
        process.wait_for(lambda: len(rows.listing()) == len(nodes), 'the rows')
        for name, answers in stored['answers'].items():
            shutil.rmtree(self.host.http_root / nodes[name].uuid)
            self.ask_patiently(nodes[name])
            self.assertEqual(answers, self.answers(name))

        # The ledger gives the operator's row back as it was.
        self.host.kill()
        rows.remove(ironic_site.MACS.values())
        [operators] = [
            row for row in self.kea_rows()['hosts'] if row.get('ipv4_address')
        ]
        self.assertEqual('operators.efi', operators['dhcp4_boot_file_name'])

    def check_nothing_was_rewritten(self, stored, nodes):
        self.assertEqual(stored['kea_rows'], self.kea_rows())
        for row in stored['ironic']['nodes']:
            before = json.loads(row['driver_internal_info'])
            now = self.api().show(nodes[row['name']])['driver_internal_info']
            for key in (holder.KEY, record.KEY):
                self.assertEqual(before[key], now[key])

    def check_the_old_kea_configurations_fit(self):
        command = process.require_program('ironic-netboot', 'ironic-netboot')
        done = subprocess.run(
            [command, 'check', '--config-file', self.host.config_path, '--json'],
            capture_output=True,
        )
        checks = json.loads(done.stdout)['checks']
        of_kea = [each for each in checks if each['check'].startswith('Kea')]
        self.assertEqual([0, 0], [each['result'] for each in of_kea], of_kea)


class Kea22MariaDBTest(Upgrade, ironic_site.OnKea22MariaDB):
    pass


class Kea30PostgreSQLTest_matrix(Upgrade, ironic_site.OnKea30PostgreSQL):
    pass


class NeutronTest(neutron_site.Site):
    written_by = 'be61bf0'

    def test_leases_and_the_servers_identity_are_kept(self):
        stored = self.restore()
        since = self.agent.mark()
        self.agent.start()

        leases = self.kea_leases(self.agent, self.network)
        self.assertEqual(
            dict.fromkeys(neutron_site.ADDRESSES, 'active'),
            {address: each.state for address, each in leases.items()},
        )
        host = self.plug_in(self.port)
        self.assert_leases(host, self.port)
        self.assertEqual(stored['server_duid'], host.v6.lease().server.hex())
        self.assertEqual(b'own.efi', host.v4.lease().options[67])
        self.assert_no_errors(self.agent, since)
