"""Programs that were written against an earlier release still import and call."""

import ast
import importlib
from importlib import metadata
import json
import pathlib
import pickle
import sys
import unittest
from unittest import mock

import ddt

import ironic_netboot
from ironic_netboot._released import moved
from ironic_netboot.lab import process
from ironic_netboot.tests.released import names

PACKAGE = pathlib.Path(ironic_netboot.__file__).parent


def in_a_new_process(*arguments):
    return process.run(sys.executable, '-W', 'ignore', *arguments)


def imported_by(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f'{node.module}.{each.name}' for each in node.names)


@ddt.ddt
class NamesTest(unittest.TestCase):
    def test_each_imports_and_takes_its_old_arguments(self):
        faults = json.loads(in_a_new_process('-m', names.__name__, 'ironic'))
        self.assertEqual(dict.fromkeys(names.listed(of_neutron=False)), faults)

    @ddt.data(
        ('ironic_netboot.gone:stored', ['node']),
        ('ironic_netboot.holder:gone', None),
        ('ironic_netboot.holder:KEY', ['node']),
        ('ironic_netboot.holder:stored', ['renamed']),
        ('ironic_netboot.holder:stored', ['node', 'dropped']),
        ('ironic_netboot.holder:stored', []),
    )
    @ddt.unpack
    def test_a_break_would_be_noticed(self, name, parameters):
        self.assertIsNotNone(names.fault(name, parameters))

    @ddt.data(
        'import ironic_netboot.mac; found = ironic_netboot.mac.MAC',
        'from ironic_netboot import mac; found = mac.MAC',
        'from ironic_netboot.mac import MAC as found',
        'from ironic_netboot.mac import *; found = MAC',
    )
    def test_each_way_to_import_gives_the_same_class(self, statement):
        code = f'{statement}; print(found.__module__)'
        self.assertEqual('ironic_netboot.common.mac\n', in_a_new_process('-c', code))

    def test_a_patch_of_the_old_path_reaches_the_code(self):
        with mock.patch('ironic_netboot.api.isolation.SKIP_SECONDS', 99):
            new = importlib.import_module('ironic_netboot.serving.isolation')
            self.assertEqual(99, new.SKIP_SECONDS)

    def test_a_pickle_with_the_old_path_loads(self):
        loaded = pickle.loads(b'cironic_netboot.exception\nLabError\n.')
        self.assertEqual('ironic_netboot.common.exception', loaded.__module__)

    @ddt.data(
        ('console_scripts', 'ironic-netboot'),
        ('console_scripts', 'ironic-netboot-api'),
        ('console_scripts', 'ironic-netboot-combined'),
        ('console_scripts', 'ironic-netboot-conductor'),
        ('ironic.api.middleware', 'netboot'),
        ('ironic.dhcp', 'kea'),
        ('oslo.config.opts', 'ironic_netboot'),
        ('oslo.config.opts', 'ironic_netboot.neutron'),
        ('oslo.policy.policies', 'ironic_netboot'),
    )
    @ddt.unpack
    def test_entry_point(self, group, name):
        [entry] = metadata.entry_points(group=group, name=name)
        self.assertTrue(callable(entry.load()))

    def test_our_own_code_imports_no_old_path(self):
        old = {f'ironic_netboot.{each}' for each in moved.MODULES}
        used = {
            module: sorted(old.intersection(imported_by(tree)))
            for folder in (PACKAGE, PACKAGE.with_name('benchmarks'))
            for module, tree in names.modules(folder)
        }
        self.assertEqual({}, {module: each for module, each in used.items() if each})
