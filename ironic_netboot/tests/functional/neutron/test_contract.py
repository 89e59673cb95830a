"""Neutron's private names, in the release that is installed."""

import pathlib
import subprocess
import sys
import unittest

PROGRAM = pathlib.Path(__file__).with_name('neutron_contract.py')


class Contract:
    python = sys.executable

    def test_the_private_names(self):
        done = subprocess.run(
            [self.python, '-P', '-W', 'ignore', PROGRAM], capture_output=True, text=True
        )
        self.assertRegex(done.stderr, r'Ran [1-9]\d* tests.*\s+OK\s*$')


class ContractTest(Contract, unittest.TestCase):
    pass
