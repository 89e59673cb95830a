"""A hardware type whose power interface makes the same moves as Ironic's Redfish one.

That one derives a key from the BMC's password on every call, which takes most of a
second of CPU. A run makes thousands of calls.
"""

from ironic.common import states
from ironic.conductor import task_manager
from ironic.conductor import utils as conductor_utils
from ironic.drivers import base
from ironic.drivers import generic
from ironic.drivers.modules import noop_mgmt

from ironic_netboot.lab import client


class Power(base.PowerInterface):
    def get_properties(self):
        return {'bmc_url': 'Required.'}

    def validate(self, task):
        pass

    def get_power_state(self, task):
        return client.fetch(task.node.driver_info['bmc_url']).text

    def _press(self, task, state, timeout):
        client.fetch(task.node.driver_info['bmc_url'], 'PUT', data=state)
        conductor_utils.node_wait_for_power_state(task, state, timeout)

    @task_manager.require_exclusive_lock
    def set_power_state(self, task, power_state, timeout=None):
        self._press(task, power_state, timeout)

    @task_manager.require_exclusive_lock
    def reboot(self, task, timeout=None):
        if self.get_power_state(task) == states.POWER_ON:
            self._press(task, states.POWER_OFF, timeout)
        self._press(task, states.POWER_ON, timeout)


class Management(noop_mgmt.NoopManagement):
    def set_boot_device(self, task, device, persistent=False):
        url = task.node.driver_info['bmc_url']
        client.fetch(f'{url}/boot-device', 'PUT', data=device)


class Hardware(generic.ManualManagementHardware):
    supported_management_interfaces = [Management]
    supported_power_interfaces = [Power]
