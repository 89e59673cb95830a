"""The wheel with only what it declares, as a user gets it."""

import sys

from ironic_netboot.tests.functional import test_install


class WheelTest(test_install.InstallTestCase):
    def test_the_lab_runs_with_the_declared_dependencies(self):
        wheel = self.build_wheel()
        python = self.venv / 'bin/python'
        self.run_here(sys.executable, '-m', 'pip', '--python', python, 'install', wheel)
        self.check_the_checkout_is_out_of_sight()
        output = self.run_here(self.venv / 'bin/ironic-netboot', 'lab')
        self.assertIn('All 3 nodes got their own script.', output)
