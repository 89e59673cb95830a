"""Asking a lab why a machine does not boot, by the command and over HTTP."""

import json
import os
import subprocess

from ironic_netboot.lab import client
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base

# No answer may pass for a time-out on a busy machine.
PATIENT = {'netboot': {'rpc_timeout': 60, 'fetch_timeout': 60}}


def step(report, name):
    [found] = [each for each in report['steps'] if each['name'] == name]
    return found


def run(*arguments, env=None):
    program = process.require_program('ironic-netboot', 'ironic-netboot')
    return subprocess.run(
        [program, 'explain', *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )


class ExplainTestCase(base.ClusterTestCase):
    auth = None

    @classmethod
    def api(cls):
        return client.Client(cls.cluster.hosts[0].api.url, cls.auth)

    def over_http(self, mac):
        return self.api().request('GET', f'netboot_status/{mac}')

    def command(self, *arguments, **overrides):
        """An override is named ``GROUP__OPTION``."""
        return run(
            *(*arguments, '--config-file', self.cluster.hosts[0].config_path),
            env={f'OS_{name}': str(value) for name, value in overrides.items()},
        )

    def by_command(self, subject, **overrides):
        done = self.command(subject, '--json', **overrides)
        self.assertEqual('', done.stderr)
        report = json.loads(done.stdout)
        self.assertEqual(0 if report['ok'] else 1, done.returncode)
        return report

    def assert_broken(self, report, name, cause, *words):
        last = report['steps'][-1]
        self.assertEqual(
            (False, name, 'failed', cause, cause),
            (
                report['ok'],
                last['name'],
                last['status'],
                last['cause'],
                report['cause'],
            ),
            report,
        )
        self.assertRegex(report['fix'], r'^[A-Z](?!.*\. [A-Z]).*\.$')
        for word in words:
            self.assertIn(word, f'{last["detail"]} {report["fix"]}')

    def assert_step(self, report, name, status, *words):
        self.assertEqual(status, step(report, name)['status'], report)
        for word in words:
            self.assertIn(word, step(report, name)['detail'])

    def rewrite(self, member, node, *lines):
        member.script_path(node.uuid).write_text('\n'.join(['#!ipxe', *lines, '']))
