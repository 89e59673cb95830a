import contextlib
import time
import unittest
from unittest import mock

from ironic_netboot import bulkhead
from ironic_netboot.compat.rpcapi import ConductorUnreachable
from ironic_netboot.serving import isolation


class ConductorLineTest(unittest.TestCase):
    def setUp(self):
        self.now = 1000.0
        self.enterContext(mock.patch.object(time, 'monotonic', lambda: self.now))
        self.line = isolation.ConductorLine('a')

    def call(self, error=None):
        with self.line.call():
            if error:
                raise error

    def fail_once(self):
        self.assertRaises(ConductorUnreachable, self.call, ConductorUnreachable('down'))

    def test_a_failed_conductor_is_skipped_until_it_answers(self):
        self.fail_once()
        self.assertRaisesRegex(ConductorUnreachable, 'skipped.*down', self.call)
        self.now += isolation.SKIP_SECONDS
        self.fail_once()
        self.assertRaisesRegex(ConductorUnreachable, 'skipped', self.call)
        self.now += isolation.SKIP_SECONDS
        self.call()
        self.call()

    def test_one_trial_at_a_time(self):
        self.fail_once()
        self.now += isolation.SKIP_SECONDS
        with self.line.call():
            self.assertRaises(ConductorUnreachable, self.call)

    def test_an_old_failure_is_no_ground_for_a_takeover(self):
        self.fail_once()
        self.now += 3600
        with self.line.call():
            self.assertRaises(isolation.Busy, self.call)

    def test_an_error_from_the_conductor_is_an_answer(self):
        self.assertRaises(KeyError, self.call, KeyError())
        self.call()

    def test_nobody_queues_behind_stalled_calls(self):
        with contextlib.ExitStack() as calls:
            for _ in range(isolation.CALLS_PER_CONDUCTOR):
                calls.enter_context(self.line.call())
            self.now += bulkhead.STALL_SECONDS
            self.assertRaises(isolation.Busy, self.call)
        self.call()
