"""Real operations that lose their host, at every moment and in every way.

A case is mostly waiting. Each is a class, so that the workers run them side by side.
"""

import functools
import re
import unittest

from ironic_netboot.lab import guest
from ironic_netboot.lab.deploy import faults
from ironic_netboot.lab.deploy import files
from ironic_netboot.lab.deploy import image
from ironic_netboot.lab.deploy import operations
from ironic_netboot.lab.deploy.faults import Fault
from ironic_netboot.lab.deploy.faults import Loss
from ironic_netboot.lab.deploy.faults import Moment
from ironic_netboot.lab.deploy.operations import Operation
from ironic_netboot.tests.firmware import deploy_base
from ironic_netboot.tests.firmware import test_lab

# Time for a thawed conductor to run through all the steps that it had left.
_AFTER_THAW = 20
# Not the lock, nor who is in charge: a host that comes back gets its nodes back.
_SETTLED_FIELDS = (
    'provision_state',
    'provision_updated_at',
    'target_provision_state',
    'power_state',
    'target_power_state',
    'last_error',
    'maintenance',
    'deploy_step',
    'instance_info',
    'properties',
)


def ends_well(self, operation, fault):
    self.start_site()
    self.assert_survives(operation, fault)


def thaw_changes_nothing(self, moment, transport):
    self.start_site(transport=transport)
    where, operation = self.site, operations.operation_for(moment)

    def facts():
        node = where.api.show(where.node)
        return {
            **{field: node[field] for field in _SETTLED_FIELDS},
            'deploy_steps': node['driver_internal_info'].get('deploy_steps'),
            'transitions': self.operator.transitions(),
            'power': where.server.power_requests(),
            'boots': where.server.console().count(image.MARKER),
        }

    self.assert_survives(operation, Fault(moment, Loss.FROZEN))
    with self.explained():
        before = facts()
        faults.thaw(where)
        self.operator.watch(_AFTER_THAW)
        self.maxDiff = None
        self.assertEqual(before, facts())
        # It has really come back, and so has had its chance to do harm.
        where.cluster.client(where.owner).show(where.node)
        if operation is Operation.DEPLOYMENT:
            ends = [new for _, new in before['transitions'] if new == 'active']
            self.assertEqual(['active'], ends)
            self.assertTrue(where.server.read_disk(image.SIZE) == where.image.content)


def add_case(title, test, *arguments):
    name = re.sub(r'\W', '', title.title()) + 'Test'
    body = {
        '__module__': __name__,
        f'test_{test.__name__}': functools.partialmethod(test, *arguments),
    }
    globals()[name] = type(name, (deploy_base.DeployTestCase,), body)


for moment in Moment:
    for loss in (Loss.KILLED, Loss.DARK):
        fault = Fault(moment, loss)
        add_case(
            f'{loss} at {moment}', ends_well, operations.operation_for(moment), fault
        )
    add_case(f'frozen at {moment}', thaw_changes_nothing, moment, 'json-rpc')
    add_case(f'frozen at {moment} on rabbit', thaw_changes_nothing, moment, 'oslo')

for operation in (Operation.CLEANING, Operation.RESCUE, Operation.RAMDISK_DEPLOYMENT):
    for loss in (Loss.KILLED, Loss.DARK):
        fault = Fault(Moment.KERNEL, loss)
        add_case(f'{loss} in {operation}', ends_well, operation, fault)


class ImagePasswordTest(deploy_base.DeployTestCase):
    def test_the_successor_serves_the_image_to_the_same_user(self):
        self.start_site(image_auth=True)
        self.assert_survives(Operation.DEPLOYMENT, Fault(Moment.IMAGE))
        [successor] = set(self.site.hosts) - {self.site.owner}
        self.assertEqual(
            [(files.USER, image.SIZE)], self.site.files[successor].image_downloads()
        )


class SecureBootTest(deploy_base.DeployTestCase):
    def check(self, operation):
        self.start_site(secure_boot=True)
        self.assert_survives(operation, Fault(Moment.SCRIPT))
        events = self.site.api.takeovers(self.site.node)
        self.assertEqual(1, sum('the boot files' in each for each in events), events)
        self.assertIn(guest.SECURE_BOOT, self.site.server.console())

    def test_inspection(self):
        self.check(Operation.INSPECTION)

    def test_deployment(self):
        self.check(Operation.DEPLOYMENT)


class DarkAfterHttpBootTest(deploy_base.DeployTestCase):
    def test_ironic_restarts_a_grub_that_waits_for_ever(self):
        retry = {'boot_retry_timeout': 120, 'boot_retry_check_interval': 10}
        self.start_site(secure_boot=True, http_boot=True, settings={'pxe': retry})
        with self.explained():
            self.operator.perform(Operation.DEPLOYMENT, Fault(Moment.KERNEL, Loss.DARK))
            logs = ''.join(each.ironic.log() for each in self.site.hosts)
            self.assertIn('retrying boot', logs)


class CommandTest(unittest.TestCase):
    """``ironic-netboot lab --deploy`` as a user runs it."""

    start = test_lab.LabTest.start
    assert_ends_clean = test_lab.LabTest.assert_ends_clean

    def test_three_operations_and_a_dark_host(self):
        lab = self.start(
            '--deploy', '--conductors', '2', '--kill-at', 'script', '--dark'
        )
        self.assert_ends_clean(lab, 0)
        self.assertRegex(
            lab.log(),
            '(?s)The inspection took.*The cleaning took.*is dark.*byte for byte',
        )
