"""Kea's database hangs, and Ironic goes on with all that needs no DHCP."""

from concurrent import futures

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional.kea import kea_base


class FrozenDatabaseTest(kea_base.KeaTestCase, base.ClusterTestCase):
    def test_aborts_leave_rpc_threads_for_other_calls(self):
        database = self.start_database()
        settings = {
            'dhcp': {'dhcp_provider': 'kea'},
            'kea': {
                'urls': f'unix://{self.folder}/no-kea',
                'hosts_connection': database.url,
                'tftp_server': '192.0.2.5',
                # Whatever waits for the database then outlasts the call below.
                'timeout': 60,
            },
        }
        self.make_cluster(settings=settings, net=self.bridge).start(host.COMBINED)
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
