import datetime
import json
import types
import unittest

import ddt

from ironic_netboot import holder

NOON = datetime.datetime(2026, 1, 1, 12)
# As this release stores it. Later releases must go on reading it.
FORMAT_1 = """{
    "format": 1, "stamp": 1767268800000, "conductor": "a:8089", "kind": "ramdisk",
    "operation": "clean", "run": null, "interface": "ipxe", "deploy_step": null,
    "inputs": "0a1b2c", "edited_inputs": null,
    "files": ["config", "deploy_kernel"], "request_id": "req-1",
    "failed_takeovers": 0, "next_takeover": 0
}"""


def node(state, started=None, interface='ipxe', **info):
    return types.SimpleNamespace(
        provision_state=state,
        boot_interface=interface,
        inspection_started_at=started,
        driver_internal_info=info,
    )


@ddt.ddt
class RecordTest(unittest.TestCase):
    def with_record(self, value):
        return node('clean wait', **{holder.KEY: value})

    def test_format_1(self):
        record = holder.live(self.with_record(json.loads(FORMAT_1)))
        self.assertEqual('a:8089', record.conductor)
        self.assertEqual(json.loads(FORMAT_1), record.to_json())

    def test_further_fields_are_ignored(self):
        self.assertTrue(
            holder.live(self.with_record(json.loads(FORMAT_1) | {'new': 1}))
        )

    @ddt.data({'format': 2}, {'format': 1}, 'text', None)
    def test_an_unreadable_record_counts_as_none(self, value):
        self.assertIsNone(holder.current(self.with_record(value)))
        self.assertTrue(holder.is_unreadable(self.with_record(value)))

    @ddt.data(
        ('ramdisk', node('cleaning'), node('clean wait'), True),
        ('ramdisk', node('cleaning'), node('clean hold'), True),
        ('ramdisk', node('cleaning'), node('clean wait', interface='pxe'), False),
        ('ramdisk', node('cleaning'), node('wait call-back'), False),
        ('ramdisk', node('cleaning'), node('available'), False),
        ('ramdisk', node('deploying'), node('active'), False),
        ('ramdisk', node('inspecting', NOON), node('inspect wait', NOON), True),
        (
            'ramdisk',
            node('inspecting', NOON),
            node('inspect wait', NOON.replace(second=1)),
            False,
        ),
        ('instance', node('deploying', deploy_step_index=3), node('active'), True),
        ('instance', node('unrescuing'), node('active'), True),
        (
            'instance',
            node('deploying', deploy_step_index=3),
            node('wait call-back', deploy_step_index=4),
            True,
        ),
        (
            'instance',
            node('deploying', deploy_step_index=3),
            node('wait call-back', deploy_step_index=0),
            False,
        ),
        ('instance', node('active'), node('rescue wait'), False),
        ('instance', node('active'), node('service wait'), False),
        (
            'instance',
            node('active'),
            node('service wait', service_disable_ramdisk=True),
            True,
        ),
    )
    @ddt.unpack
    def test_which_operation_it_applies_to(self, kind, then, now, expected):
        record = holder.Record.tombstone(then, 1, holder.Kind(kind))
        self.assertEqual(expected, record.applies_to(now))
