"""What the Kea driver says, as the agent starts, of a host that lacks something."""

import os
import pathlib
import tempfile
import unittest

from ironic_netboot.common import exception
from ironic_netboot.lab import kea_releases
from ironic_netboot.neutron import option_check
from ironic_netboot.neutron import programs

DHCP4 = kea_releases.INSTALLED.program('kea-dhcp4')


class ProgramsTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_refused(self, message, program_dir=None, hooks_dir=None):
        with self.assertRaisesRegex(exception.InvalidConfiguration, message):
            programs.Programs.find(program_dir, hooks_dir).check(self.folder)

    def test_no_kea(self):
        self.assert_refused(r'no kea-dhcp4 in .*\[kea\]program_dir', str(self.folder))

    def test_another_program(self):
        (self.folder / 'kea-dhcp4').symlink_to('/bin/false')
        self.assert_refused('needs Kea 2.2 or later', str(self.folder))

    def test_no_hooks(self):
        self.assert_refused(r'no libdhcp_lease_cmds.*hooks_dir', None, str(self.folder))

    def test_the_hooks_of_another_release(self):
        folder = os.path.dirname(kea_releases.V3_0.program('kea-dhcp4'))
        self.assert_refused(r'cannot load .*\[kea\]hooks_dir', folder)

    def test_without_kea_dhcp6_ipv4_is_served(self):
        (self.folder / 'kea-dhcp4').symlink_to(DHCP4)
        with self.assertLogs(programs.LOG, 'WARNING') as logged:
            found = programs.Programs.find(str(self.folder), None)
        self.assertEqual([4], list(found.kea))
        self.assertIn('lacks kea-dhcp6', logged.output[0])

    def test_a_broken_kea_does_not_pass_for_bad_options(self):
        good, bad = (42, bytes(4)), (42, bytes(3))
        self.assertEqual(
            {bad}, option_check.refused(DHCP4, 4, [good, bad], self.folder)
        )
        with self.assertRaisesRegex(exception.NetbootError, 'ended with status 1'):
            option_check.refused('/bin/false', 4, [good], self.folder)
