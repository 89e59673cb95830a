"""A node on Ironic's own ``direct`` interface, whose agent's answers a test chooses."""

from concurrent import futures
from unittest import mock

import futurist
from ironic import objects
from ironic.common import driver_factory
from ironic.common import hash_ring
from ironic.conductor import task_manager
from ironic.drivers.modules import agent_client
from ironic.drivers.modules import fake

from ironic_netboot.compat import lock_seams
from ironic_netboot.tests.unit.conductor import test_boot_files

STEPS = [
    {'interface': 'deploy', 'step': name, 'priority': priority}
    for name, priority in (
        ('deploy', 100),
        ('write_image', 80),
        ('prepare_instance_boot', 60),
        ('tear_down_agent', 40),
        ('switch_to_tenant_network', 30),
        ('boot_instance', 20),
    )
]


class AgentTestCase(test_boot_files.HolderTestCase):
    def setUp(self):
        super().setUp()
        self.config(enabled_deploy_interfaces=['fake', 'direct'])
        self.config(enabled_inspect_interfaces=['fake', 'agent'])
        self.config(enabled_rescue_interfaces=['fake', 'agent'])
        for kind in ('deploy', 'inspect', 'rescue'):
            driver_factory._INTERFACE_LOADERS[kind]._extension_manager = None
        self.config(
            group='agent',
            deploy_logs_collect='never',
            certificates_path=str(self.folder / 'certificates'),
            post_deploy_get_power_state_retries=0,
        )
        self.config(group='conductor', node_locked_retry_attempts=1)
        # What init_host would set, with workers that end before the call returns.
        self.manager._executor = futurist.SynchronousExecutor()
        self.manager._reserved_executor = None
        self.manager.ring_manager = hash_ring.HashRingManager(cache=False)
        self.manager.conductor = objects.Conductor.get_by_hostname(
            self.context, 'conductor-a'
        )
        self.enterContext(mock.patch.object(fake.FakeManagement, 'set_boot_device'))
        self.agent = mock.create_autospec(agent_client.AgentClient, instance=True)
        self.agent.get_partition_uuids.return_value = {}
        self.agent.install_bootloader.return_value = {'command_status': 'SUCCEEDED'}
        for method in (self.agent.execute_deploy_step, self.agent.execute_clean_step):
            method.return_value = {'command_status': 'RUNNING'}
        self.enterContext(
            mock.patch.object(agent_client, 'get_client', return_value=self.agent)
        )

    def make_agent_node(self, state, info=(), **fields):
        known = {'agent_url': 'http://agent:9999', 'is_whole_disk_image': True}
        defaults = {
            'deploy_interface': 'direct',
            'network_interface': 'noop',
            'power_state': 'power on',
            'target_power_state': None,
            'target_provision_state': 'active',
            'provision_updated_at': None,
            'instance_info': {'image_source': 'http://i/a', 'image_url': 'http://i/a'},
            'driver_internal_info': known | dict(info),
        }
        return self.make_node(state, script=None, **defaults | fields)

    def at_step(self, state, name, steps=STEPS, **fields):
        [index] = [n for n, each in enumerate(steps) if each['step'] == name]
        info = {
            'deploy_steps': steps,
            'deploy_step_index': index,
            'steps_validated': True,
            'agent_cached_deploy_steps': {'deploy': []},
        } | fields.pop('info', {})
        return self.make_agent_node(state, info, deploy_step=steps[index], **fields)

    def history(self, node):
        entries = objects.NodeHistory.list_by_node_id(self.context, node.id)
        return [each.event for each in entries if each.event_type == 'takeover']

    def cut_off(self, call, *args, **kwargs):
        """Make a call of the API's, and lose the conductor before its worker starts."""
        with (
            mock.patch.object(self.manager._executor, 'submit') as submit,
            mock.patch.object(task_manager.TaskManager, 'release_resources'),
        ):
            submit.return_value = futures.Future()
            call(self.context, *args, **kwargs)
        # A conductor that is lost takes its memory of the lock with it.
        lock_seams._HOLDS.clear()
