"""A rolling upgrade: one host runs an earlier release, and one runs this code."""

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.tests import released
from ironic_netboot.tests.functional import base


class MixedCluster:
    release = 'be61bf0'

    def assert_boot_through_each_api(self, nodes, holder, members):
        for node in nodes:
            for member in members:
                url = self.cluster.client(member).script_url(node.mac)
                response = client.fetch_patiently(url, 60)
                self.assert_boots(node, response, holder, member is self.new)

    def test_each_api_serves_all_nodes_and_each_conductor_takes_over(self):
        self.make_cluster(self.transport)
        new, old = self.cluster.add_host(), self.cluster.add_host()
        # Only its API gives scripts a way back, whichever conductor holds them.
        self.new = new
        old.ironic.env |= self.enterContext(released.environment_of(self.release))
        self.cluster.start(host.COMBINED, host.COMBINED)
        self.wait_for_ring(new, old)
        nodes = {
            member: [self.waiting_node(member, each) for each in client.WAIT_STATE_OF]
            for member in (new, old)
        }
        for member, its_nodes in nodes.items():
            for node in its_nodes:
                for front in (new, old):
                    self.assert_boots(node, self.ask(node, front), member, front is new)

        old.kill()
        self.assert_boot_through_each_api(nodes[old], new, [new])
        old.start(host.COMBINED)
        old.wait()
        self.assert_boot_through_each_api(nodes[old], new, [new, old])
        new.kill()
        self.assert_boot_through_each_api(nodes[new] + nodes[old], old, [old])


class JsonRpcTest(MixedCluster, base.ClusterTestCase):
    transport = 'json-rpc'


class RabbitMQTest(MixedCluster, base.ClusterTestCase):
    transport = 'oslo'
