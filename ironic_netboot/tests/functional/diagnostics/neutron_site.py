"""Asking the three reports about a cloud, in the way of its operator."""

import json
import os
import subprocess

from ironic_netboot.lab import process
from ironic_netboot.tests.functional.diagnostics import explain_base

SUCCESS, WARNING, FAILURE = 0, 1, 2
STEPS = ('vif', 'binding', 'options', 'dhcp-agent')


class NeutronReportsTestCase(explain_base.ExplainTestCase):
    """Needs ``cluster``, and Neutron's ``cloud``."""

    def run_command(self, *arguments, member=None, **overrides):
        """An override is named ``GROUP__OPTION``."""
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        config = (member or self.cluster.hosts[0]).config_path
        done = subprocess.run(
            [program, *arguments, '--config-file', config],
            env=os.environ | {f'OS_{name}': str(v) for name, v in overrides.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual('', done.stderr)
        return done

    def check(self, timeout=60, **overrides):
        done = self.run_command('check', '--json', f'--timeout={timeout}', **overrides)
        self.checks = {
            each['check']: each for each in json.loads(done.stdout)['checks']
        }

    def assert_check(self, name, result, *words):
        found = self.checks[name]
        self.assertEqual(result, found['result'], found)
        for word in words:
            self.assertIn(word, found['details'])

    def status(self):
        return self.api().request('GET', 'netboot_status')

    def row(self, node):
        [row] = [n for n in self.status()['nodes'] if n['node_uuid'] == node.uuid]
        return row

    def port_of(self, node):
        [port] = self.cloud.api.find('port', mac_address=node.mac)
        return port

    def change(self, kind, resource, **fields):
        self.cloud.api.update(kind, resource['id'], **fields)

    def assert_healthy(self, node, *words):
        report = self.over_http(node.mac)
        self.assertTrue(report['ok'], report)
        for name in STEPS:
            self.assert_step(report, name, 'ok')
        self.assert_step(report, 'vif', 'ok', node.mac, *words)
        self.assertIsNone(self.row(node)['cause'])

    def assert_stuck(self, node, step, cause, *words):
        """``explain`` and ``status`` agree."""
        report = self.over_http(node.mac)
        self.assert_broken(report, step, cause, *words)
        row = self.row(node)
        self.assertEqual(
            (cause, report['steps'][-1]['detail'], report['fix']),
            (row['cause'], row['detail'], row['fix']),
        )
