import subprocess
import sys
import unittest


class ImportTest(unittest.TestCase):
    def test_before_ironic_has_registered_its_objects(self):
        done = subprocess.run(
            [sys.executable, '-c', 'import ironic_netboot.diagnostics.explain'],
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(0, done.returncode, done.stderr)
