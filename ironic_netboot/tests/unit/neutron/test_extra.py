"""Neutron is optional. The oldest Ironic's tests run where it is not installed."""

from importlib import metadata
import pathlib
import subprocess
import sys
import unittest

import ironic_netboot

PACKAGE = pathlib.Path(ironic_netboot.__file__).parent
NEED_NEUTRON = ('neutron/dhcp.py', 'neutron/seams.py', 'lab/neutron/')
# The last is an application, which starts when it is imported.
LEFT_OUT = (*NEED_NEUTRON, 'tests/', 'wsgi.py')


def python(code):
    return subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)


class ExtraTest(unittest.TestCase):
    def test_only_the_extra_requires_neutron(self):
        required = metadata.requires('ironic-netboot')
        neutron, library = [each for each in required if each.startswith('neutron')]
        self.assertIn('extra == "neutron"', neutron)
        self.assertIn('extra == "neutron"', library)

    def test_the_rest_imports_nothing_of_neutron(self):
        files = (str(each.relative_to(PACKAGE)) for each in PACKAGE.rglob('[!_]*.py'))
        modules = [
            'ironic_netboot.' + name.removesuffix('.py').replace('/', '.')
            for name in sorted(files)
            if not name.startswith(LEFT_OUT)
        ]
        # As in every service, Ironic first picks the backend of oslo.service.
        imports = ', '.join(['sys', 'ironic.command', *modules])
        done = python(f'import {imports}; print(*sys.modules)')
        loaded = done.stdout.split()
        self.assertIn('ironic_netboot.cmd.main', loaded, done.stderr)
        self.assertEqual([], [each for each in loaded if each.startswith('neutron')])

    def test_the_driver_names_the_extra(self):
        done = python(
            'import sys; sys.modules["neutron"] = None\n'
            'import ironic_netboot.neutron.dhcp'
        )
        self.assertIn('install ironic-netboot[neutron]', done.stderr)
