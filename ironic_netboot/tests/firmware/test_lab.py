"""``ironic-netboot lab`` as a user runs it."""

import os
import pathlib
import re
import signal
import subprocess
import tempfile
import unittest

import psutil

from ironic_netboot.lab import process


class LabTest(unittest.TestCase):
    def start(self, *flags):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.scratch = self.folder / 'scratch'
        self.scratch.mkdir()
        command = [process.find_program('ironic-netboot'), 'lab', *flags]
        env = {'TMPDIR': str(self.scratch)}
        return self.enterContext(process.Process('lab', command, self.folder, env))

    def assert_ends_clean(self, lab, status):
        process.wait_for(lambda: not lab.running, 'the lab to end', timeout=600)
        self.assertEqual(status, lab.stop(), lab.log())
        self.assertEqual([], list(self.scratch.iterdir()))
        left = [
            each.info
            for each in psutil.process_iter(['cmdline', 'cwd'])
            if str(self.scratch) in (each.info['cwd'] or '')
        ]
        self.assertEqual([], left)

    def test_two_conductors_and_kea_kept_until_ctrl_c(self):
        lab = self.start('--conductors', '2', '--kea', '--keep')
        lab.wait_until(lambda: 'node list' in lab.log(), 'it was up', timeout=600)
        self.assertIn('All 3 nodes got their own script.', lab.log())
        path = os.pathsep.join([os.path.dirname(lab.command[0]), os.environ['PATH']])
        outputs = [
            subprocess.check_output(
                line.split(), env={'PATH': path}, text=True, stderr=subprocess.DEVNULL
            )
            for line in re.findall(r'(?m)^  (nsenter .*)', lab.log())
        ]
        self.assertEqual(3, len(outputs))
        self.assertIn('netboot.node=node-1', outputs[1])
        self.assertIn('wait call-back', outputs[2])
        lab.signal(signal.SIGINT)
        self.assert_ends_clean(lab, 0)

    def test_a_killed_holder_matrix(self):
        lab = self.start('--conductors', '2', '--kea', '--kill-holder')
        self.assert_ends_clean(lab, 0)
        self.assertRegex(lab.log(), 'History of node-2: Conductor .* took over')
        self.assertRegex(lab.log(), 'node-2 got its own script and kernel: .*BOOTIF')

    def test_ctrl_c_half_way(self):
        lab = self.start()
        lab.wait_until(lambda: 'Powering on' in lab.log(), 'it booted a machine')
        lab.signal(signal.SIGINT)
        self.assert_ends_clean(lab, 130)

    def test_a_failure(self):
        lab = self.start('--kea', '--kernel', '/no/such/kernel')
        self.assert_ends_clean(lab, 1)
        self.assertIn('error: cannot read the kernel', lab.log())
