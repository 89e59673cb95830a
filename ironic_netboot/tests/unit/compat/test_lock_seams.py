"""A conductor that wakes up with a lock that was taken from it changes nothing."""

from unittest import mock

import ddt
from ironic.common import dhcp_factory
from ironic.common import exception
from ironic.conductor import deployments
from ironic.conductor import task_manager
from ironic.conductor import utils as conductor_utils
from ironic.db.sqlalchemy import models
from ironic.drivers.modules import agent_client
from ironic.drivers.modules import fake
import requests
import sqlalchemy as sa
import testtools

from ironic_netboot.compat import database
from ironic_netboot.compat import lock_seams
from ironic_netboot.tests.unit.conductor import agent_base


@ddt.ddt
class FenceTest(agent_base.AgentTestCase):
    def setUp(self):
        super().setUp()
        lock_seams.fence()
        self.addCleanup(lock_seams._HOLDS.clear)
        self.node = self.at_step('deploying', 'tear_down_agent')

    def row(self):
        return self.dbapi.get_node_by_id(self.node.id).as_dict()

    def take_lock_away(self, reservation='successor', seconds_ago=60):
        database.write(
            sa.update(models.Node).values(reservation=reservation, extra={'by': 'b'})
        )
        lock_seams._HOLDS[self.node.uuid]._seen_at -= seconds_ago
        self.after = self.row()

    def assert_stopped(self, work, **how):
        def run():
            with task_manager.acquire(self.context, self.node.uuid) as task:
                self.take_lock_away(**how)
                work(task)

        self.assertRaises(exception.NodeLocked, run)
        self.assertEqual(self.after, self.row())

    @ddt.data('successor', None)
    def test_no_write_even_if_the_lock_was_seen_just_now(self, reservation):
        self.assert_stopped(
            lambda task: task.process_event('fail'),
            reservation=reservation,
            seconds_ago=0,
        )

    def test_no_power_action(self):
        power = self.enterContext(mock.patch.object(fake.FakePower, 'get_power_state'))
        self.assert_stopped(
            lambda task: conductor_utils.node_power_action(task, 'power off')
        )
        power.assert_not_called()

    def test_no_change_of_networks_or_dhcp(self):
        self.assert_stopped(
            lambda task: task.driver.network.add_provisioning_network(task)
        )
        database.write(sa.update(models.Node).values(reservation=None))
        self.assert_stopped(dhcp_factory.DHCPFactory().clean_dhcp)

    def test_no_command_to_the_agent(self):
        client = agent_client.AgentClient()
        client.session = mock.Mock()
        self.assert_stopped(lambda task: client.power_off(task.node))
        client.session.post.assert_not_called()

    def test_no_second_try_of_a_command_that_timed_out_in_the_freeze(self):
        def freeze(*args, **kwargs):
            self.take_lock_away()
            raise requests.Timeout

        client = agent_client.AgentClient()
        client.session = mock.Mock(**{'post.side_effect': freeze})
        with (
            testtools.ExpectedException(exception.NodeLocked),
            task_manager.acquire(self.context, self.node.uuid) as task,
        ):
            client.power_off(task.node)
        client.session.post.assert_called_once()

    def test_no_removal_of_boot_files(self):
        self.write_script(self.node, '#!ipxe\n')
        self.assert_stopped(lambda task: task.driver.boot.clean_up_ramdisk(task))
        self.assertTrue(self.script_path(self.node).exists())

    def test_a_worker_stops_in_mid_step_and_fails_nothing(self):
        self.agent.power_off.side_effect = lambda node: self.take_lock_away()
        with task_manager.acquire(self.context, self.node.uuid) as task:
            task.spawn_after(
                self.manager._spawn_worker, deployments.do_next_deploy_step, task, 3
            )
        self.assertEqual(self.after, self.row())
        self.assertIsNone(task.node)
        self.assertEqual([], self.dbapi.get_node_history_by_node_id(self.node.id))
        self.assertIn('its lock was taken', self.log.output)

    def test_the_host_locks_the_node_again_only_when_the_old_task_has_ended(self):
        with task_manager.acquire(self.context, self.node.uuid):
            self.take_lock_away(reservation=None)
            self.assertRaises(
                exception.NodeLocked, task_manager.acquire, self.context, self.node.uuid
            )
        with task_manager.acquire(self.context, self.node.uuid) as task:
            self.assertFalse(task.shared)

    def test_a_lock_that_is_still_held_works_however_old(self):
        with task_manager.acquire(self.context, self.node.uuid, shared=True) as task:
            for _ in range(2):
                task.upgrade_lock()
                self.take_lock_away(reservation='conductor-a')
                conductor_utils.node_power_action(task, 'power off')
                task.downgrade_lock()
        self.assertEqual(
            ('power off', None), (self.row()['power_state'], self.row()['reservation'])
        )
