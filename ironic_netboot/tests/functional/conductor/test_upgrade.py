"""A cluster in which one conductor has no plug-in, and then gets it."""

from ironic_netboot import holder
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base


class UpgradeTest(base.ClusterTestCase):
    def restart(self, member, program):
        member.stop()
        member.start(program)
        member.wait()

    def clean_again(self, node, failed_state):
        self.api().abort(node, failed_state)
        arguments = f'netboot.node={node.name} second-run'
        self.api().update(node, {'driver_info/kernel_append_params': arguments})
        self.api().begin(node, 'clean')

    def recorded_holder(self, node):
        info = self.api().show(node)['driver_internal_info']
        return info.get(holder.KEY, {}).get('conductor')

    def test_no_outdated_script_is_ever_served(self):
        self.make_cluster(settings={'netboot': {'sweep_interval': 3600}})
        self.cluster.start(host.COMBINED, host.STOCK_CONDUCTOR)
        upgraded, stock = self.cluster.hosts
        self.wait_for_ring(stock)
        untouched = self.waiting_node(stock)
        other_kind, same_kind, left_alone, tombstoned = (
            self.enrol(stock) for _ in range(4)
        )

        # While the stock conductor is away, the other prepares its nodes.
        stock.stop()
        process.wait_for(
            lambda: self.api().show(same_kind)['conductor'] == upgraded.name, 'the ring'
        )
        self.api().begin(other_kind, 'inspect')
        for node in (same_kind, left_alone, tombstoned):
            self.api().begin(node, 'clean')
        self.api().abort(tombstoned, 'clean failed')

        # Back again, it begins new operations, and knows nothing of the records.
        stock.start(host.STOCK_CONDUCTOR)
        stock.wait()
        self.wait_for_ring(stock)
        self.clean_again(other_kind, 'inspect failed')
        self.clean_again(same_kind, 'clean failed')
        self.api().begin(tombstoned, 'clean')
        for node in (other_kind, same_kind):
            self.assertNotIn('second-run', upgraded.script_path(node.uuid).read_text())

        for node in (other_kind, tombstoned):
            self.assert_refused(node, 'conductor', retry=True)
        self.assertIn('second-run', self.ask_patiently(same_kind).text)
        self.assert_boots(left_alone, self.ask(left_alone), upgraded)

        self.restart(stock, host.CONDUCTOR)
        self.wait_for_ring(stock)
        for node in (untouched, other_kind, tombstoned):
            process.wait_for(
                lambda node=node: self.recorded_holder(node) == stock.name, 'its record'
            )
            self.assert_boots(node, self.ask_patiently(node), stock)
        for node in (other_kind, same_kind):
            self.assertIn('second-run', self.ask(node).text)

        # What was prepared without the plug-in is now as safe as the rest.
        stock.kill()
        self.assert_boots(untouched, self.ask_patiently(untouched), upgraded)
        self.assertIn('second-run', self.ask_patiently(other_kind).text)
