"""Each phase and cause, from made-up evidence. ``full/test_stuck`` has real faults."""

import dataclasses
import datetime

import ddt

from ironic_netboot import trail
from ironic_netboot.compat import fleet_rows
from ironic_netboot.diagnostics.fleet import standing
from ironic_netboot.tests.unit import base

NOW = 1_800_000_000
DAY = 86400
WRITE = {'interface': 'deploy', 'step': 'write_image'}
BIOS = {'interface': 'bios', 'step': 'apply_configuration'}


def ago(seconds):
    return datetime.datetime.fromtimestamp(NOW - seconds, datetime.UTC).replace(
        tzinfo=None
    )


def judge(age, info=(), events=(), heard=None, lease=None, seen=(), **fields):
    """All times are seconds ago. An event has its first and its last."""
    info = {'last_power_state_change': ago(age).isoformat()} | dict(info)
    if heard is not None:
        info['agent_last_heartbeat'] = ago(heard).isoformat()
    blank = {each.name: None for each in dataclasses.fields(fleet_rows.Node)}
    usual = {
        'provision_state': 'wait call-back',
        'provision_updated_at': ago(age),
        'power_state': 'power on',
        'boot_interface': 'ipxe',
        'driver_internal_info': info,
        'instance_info': {},
    }
    trail_events = {
        trail.Kind[kind]: trail.Event(kind, 'why', NOW - first, NOW - last)
        for kind, (first, last) in dict(events).items()
    }
    leases = {'sees_leases': True, 'leased_at': NOW - lease if lease else 0}
    found = standing.judge(
        fleet_rows.Node(**blank | usual | fields),
        standing.Evidence(NOW, trail_events, **leases | dict(seen)),
    )
    return str(found.phase), found.cause and found.cause.word


BLIND = {'sees_leases': False}


@ddt.ddt
class StandingTest(base.TestCase):
    def setUp(self):
        super().setUp()
        self.config(group='netboot', stall_timeout=10)

    @ddt.data(
        ('no DHCP yet', {'age': 590}),
        ('powered on', {'age': 890, 'seen': BLIND}),
        ('leased', {'age': 800, 'lease': 290}),
        ('has its script', {'age': 900, 'events': {'SERVED': (290, 290)}}),
        ('refused its script', {'age': 900, 'events': {'REFUSED': (50, 1)}}),
        # It was told to wait, and then served.
        (
            'has its script',
            {'age': 900, 'events': {'REFUSED': (200, 9), 'SERVED': (8, 8)}},
        ),
        # One download failed with its host, and a successor has served it.
        (
            'has its script',
            {'age': 900, 'events': {'SERVED': (400, 400), 'SERVED_AGAIN': (9, 9)}},
        ),
        ('agent running', {'age': 900, 'events': {'AGENT': (290, 290)}}),
        ('agent running', {'age': DAY, 'heard': 290}),
        ('writing the image', {'age': DAY, 'heard': 290, 'deploy_step': WRITE}),
        # Fast track: the machine has run since long before this operation.
        ('agent running', {'age': DAY, 'heard': 900, 'provision_updated_at': ago(9)}),
        (
            'agent running',
            {'age': DAY, 'heard': 3000, 'info': {'agent_status': 'start'}},
        ),
        ('out-of-band step', {'age': DAY, 'clean_step': BIOS}),
        (
            'out-of-band step',
            {'age': DAY, 'heard': 900, 'info': {'deployment_polling': True}},
        ),
        ('powered on', {'age': 590, 'seen': BLIND | {'kea_is_down': True}}),
        (
            'has its script',
            {
                'age': 900,
                'events': {'SERVED': (590, 590)},
                'provision_state': 'inspect wait',
            },
        ),
        ('on hold', {'age': DAY, 'provision_state': 'deploy hold'}),
        (
            'conductor at work',
            {'age': DAY, 'provision_state': 'cleaning', 'reservation': 'a'},
        ),
        ('conductor at work', {'age': 9, 'provision_state': 'cleaning'}),
        ('leased', {'age': 900, 'lease': 590, 'boot_interface': 'pxe'}),
    )
    @ddt.unpack
    def test_a_healthy_machine(self, phase, facts):
        self.assertEqual((phase, None), judge(**facts))

    @ddt.data(
        ('no-lease', {'age': 610}),
        ('powered-off', {'age': 310, 'power_state': 'power off'}),
        ('kea-unreachable', {'age': 610, 'seen': BLIND | {'kea_is_down': True}}),
        ('no-request', {'age': 800, 'lease': 310}),
        ('no-request', {'age': 910, 'seen': BLIND}),
        ('refused', {'age': 900, 'events': {'REFUSED': (70, 1)}}),
        ('download-fails', {'age': 90, 'events': {'SERVED_AGAIN': (30, 9)}}),
        # iPXE has given up, and the machine is in its self-test again.
        ('download-fails', {'age': 900, 'events': {'SERVED_AGAIN': (400, 100)}}),
        ('kernel-silent', {'age': 900, 'events': {'SERVED': (310, 310)}}),
        # It panics and reboots, over and over.
        ('kernel-silent', {'age': 900, 'events': {'SERVED': (310, 9)}}),
        ('no-agent', {'age': 900, 'lease': 610, 'boot_interface': 'pxe'}),
        ('agent-silent', {'age': 900, 'heard': 310}),
        ('agent-silent', {'age': 900, 'events': {'AGENT': (310, 1)}}),
        # That heartbeat was of the boot before.
        ('no-lease', {'age': 610, 'heard': 620}),
        # Earlier operations left these behind.
        ('agent-silent', {'age': 900, 'heard': 310, 'info': {'agent_status': 'end'}}),
        ('no-lease', {'age': 610, 'info': {'service_disable_ramdisk': True}}),
        ('maintenance', {'age': 900, 'heard': 9, 'maintenance': True}),
        (
            'image-unreachable',
            {'age': 90, 'heard': 9, 'seen': {'image_problem': '404'}},
        ),
        ('lock-holder-gone', {'age': 900, 'seen': {'lock_is_orphaned': True}}),
        ('abandoned', {'age': 310, 'provision_state': 'servicing'}),
    )
    @ddt.unpack
    def test_a_stuck_machine(self, cause, facts):
        self.assertEqual(cause, judge(**facts)[1])

    def test_with_no_stall_timeout_a_download_cannot_be_told_from_a_kernel(self):
        self.config(group='netboot', stall_timeout=0)
        self.assertEqual('no-agent', judge(900, events={'SERVED': (310, 310)})[1])

    def test_with_no_history_a_missing_request_proves_nothing(self):
        self.config(group='conductor', node_history=False)
        self.assertEqual(('leased', None), judge(900, lease=590))
        self.assertEqual(('leased', 'no-agent'), judge(900, lease=610))
