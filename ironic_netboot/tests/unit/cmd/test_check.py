"""Input that ``ironic-netboot check`` refuses before it asks any server."""

import pathlib
import subprocess
import sys
import tempfile
import unittest

import ddt

_MAIN = 'import sys; from ironic_netboot.cmd import main; sys.exit(main.main())'


@ddt.ddt
class BadInputTest(unittest.TestCase):
    def assert_refused(self, content, status, cause, *flags):
        path = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()), 'a.conf')
        if content:
            path.write_text(content)
        done = subprocess.run(
            [sys.executable, '-c', _MAIN, 'check', '--config-file', path, *flags],
            capture_output=True,
            text=True,
        )
        self.assertEqual((status, ''), (done.returncode, done.stdout))
        [line] = done.stderr.splitlines()
        self.assertIn(cause, line)

    @ddt.data(
        (None, 'a.conf'),
        ('[netboot]\nextra_states = awake\n', '[netboot]extra_states is invalid'),
    )
    @ddt.unpack
    def test_an_unusable_file_cannot_pass_for_a_warning(self, content, cause):
        self.assert_refused(content, 255, cause, '--json')

    def test_time_out(self):
        self.assert_refused(None, 2, 'from 1 to 60', '--timeout', '0')
