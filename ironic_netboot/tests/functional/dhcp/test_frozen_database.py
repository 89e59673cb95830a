"""Kea's database hangs, or Ironic's."""

from concurrent import futures
import time

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional.kea import kea_base


class SiteTestCase(kea_base.KeaTestCase, base.ClusterTestCase):
    def start_site(self, **kea_options):
        database = self.start_database()
        settings = {
            'dhcp': {'dhcp_provider': 'kea'},
            'kea': {
                'urls': f'unix://{self.folder}/no-kea',
                'hosts_connection': database.url,
                'tftp_server': '192.0.2.5',
                **kea_options,
            },
        }
        self.make_cluster(settings=settings, net=self.bridge).start(host.COMBINED)
        return database


class IronicsDatabaseTest(SiteTestCase):
    def test_the_passes_warn_once(self):
        self.start_site(sync_interval=1)
        log = self.cluster.hosts[0].ironic.log
        self.cluster.database.freeze()
        try:
            process.wait_for(lambda: 'Cannot bring Kea' in log(), 'a failed pass', 60)
            # Long enough for two more.
            time.sleep(16)
        finally:
            self.cluster.database.thaw()
        process.wait_for(lambda: 'Kea is up to date again' in log(), 'a good pass')
        [warning] = (each for each in log().splitlines() if 'Cannot bring Kea' in each)
        self.assertRegex(warning, "WARNING.*Ironic's database does not answer")
        self.assertNotRegex(log(), 'ERROR.*sync_kea')


class KeasDatabaseTest(SiteTestCase):
    def test_aborts_leave_rpc_threads_for_other_calls(self):
        # Whatever waits for the database then outlasts the call below.
        database = self.start_site(timeout=60)
        idle, nodes = self.enrol(), self.waiting_nodes(14)
        api, log = self.api(), self.cluster.hosts[0].ironic.log

        def abort(node):
            api.request(
                'PUT', f'nodes/{node.uuid}/states/provision', {'target': 'abort'}
            )

        def failed():
            listing = api.request('GET', 'nodes?provision_state=inspect%20failed')
            return len(listing['nodes'])

        with futures.ThreadPoolExecutor(len(nodes)) as pool:
            database.server.freeze()
            try:
                aborts = [pool.submit(abort, node) for node in nodes]
                # JSON-RPC has ten threads, so more than ten shows that they came free.
                process.wait_for(lambda: failed() == len(nodes), 'the aborts', 25)
                url = f'{api.url}/v1/nodes/{idle.uuid}/validate'
                self.assertEqual(200, client.fetch(url, timeout=20).status_code)
            finally:
                database.server.thaw()
            for each in aborts:
                each.result()
        self.assertIn("Kea's database is slow to answer", log())
