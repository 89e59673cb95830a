"""The released names that need Neutron, which the unit tests may lack."""

import json
import sys
import unittest

from ironic_netboot.lab import process
from ironic_netboot.tests.released import names


class NeutronNamesTest(unittest.TestCase):
    def test_each_imports_and_takes_its_old_arguments(self):
        faults = json.loads(
            process.run(sys.executable, '-m', names.__name__, 'neutron')
        )
        self.assertIn('ironic_netboot.neutron.dhcp:Kea', faults)
        self.assertEqual(dict.fromkeys(faults), faults)
