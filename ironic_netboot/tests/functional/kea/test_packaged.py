"""What ``kea config`` prints runs on a Kea that is as its package left it."""

import fnmatch
import json
import pathlib
import re

import ddt

from ironic_netboot.kea import control
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import modes_base as base

# As systemd prepares them for the service, but seen by this Kea alone.
_SERVICE = """
mount -t tmpfs none /run && mkdir -m 750 -p /run/kea /run/lock/kea
mount -t tmpfs none /var/lib && mkdir -m 750 /var/lib/kea
exec "$@"
"""


def writable_by_apparmor(release, version):
    """Return the patterns of the paths that the package's profile lets Kea write."""
    name = f'etc/apparmor.d/usr.sbin.kea-dhcp{version}'
    path = (
        kea_releases.unpacked(release.unpacked_as, name)
        if release.unpacked_as
        else pathlib.Path('/', name)
    )
    for rule in re.findall(r'(?m)^\s*owner (\S+) r?w', path.read_text()):
        start, choices, end = re.fullmatch(r'([^{]*)(?:{(.*)})?(.*)', rule).groups()
        yield from (start + each + end for each in (choices or '').split(','))


@ddt.ddt
class TestTheManualsPaths(base.ModesTestCase):
    def check(self, release, version, *flags):
        bridge = self.bridge_for(version)
        program = release.program(f'kea-dhcp{version}')
        built = kea_command.run(
            *('config', *self.network_flags(bridge), *flags),
            *(() if '--no-test' in flags else ('--program-dir', release.program_dir)),
        ).json()
        path = self.folder / f'kea-dhcp{version}.conf'
        path.write_text(json.dumps(built))
        command = [
            'unshare',
            '--mount',
            'sh',
            '-ec',
            _SERVICE,
            'sh',
            program,
            '-c',
            path,
        ]
        env = {'KEA_LOCKFILE_DIR': '/run/lock/kea'}
        server = self.enterContext(
            process.Process(self._testMethodName, command, self.folder, env)
        )
        server.wait_until(
            lambda: f'DHCP{version}_STARTED' in server.log(), 'it started'
        )
        with wire.CLIENTS[version](bridge) as client:
            self.assertIn(client.lease(base.MAC).address, bridge.subnet)

        root = pathlib.Path(f'/proc/{server.pid}/root')
        made = [
            f'/{each.relative_to(root)}'
            for folder in ('run/kea', 'var/lib/kea')
            for each in (root / folder).iterdir()
        ]
        allowed = list(writable_by_apparmor(release, version))
        self.assertEqual(
            [], [e for e in made if not any(fnmatch.fnmatch(e, p) for p in allowed)]
        )
        self.assertIn(f'/var/lib/kea/kea-leases{version}.csv', made)
        if flags:
            url = f'unix://{root}/run/kea/kea{version}-ctrl-socket'
            self.assertIn('pid', control.Client([url]).call(version, 'status-get'))

    @ddt.data(('Kea22', 4), ('Kea22', 6), ('Kea30', 4), ('Kea30', 6))
    @ddt.unpack
    def test_state_directory(self, name, version):
        self.check(kea_base.RELEASES[name], version, '--state-dir', '/var/lib/kea')

    @ddt.data('Kea22', 'Kea30')
    def test_defaults(self, name):
        self.check(kea_base.RELEASES[name], 4)

    def test_kea_2_6_matrix(self):
        self.check(kea_releases.V2_6, 4, '--state-dir', '/var/lib/kea')

    def test_written_where_kea_is_not_installed(self):
        self.check(kea_releases.V3_0, 4, '--state-dir', '/var/lib/kea', '--no-test')


@kea_base.on_each_release
class TestHttpSocket(base.ModesTestCase):
    LOGIN = {'username': 'ironic', 'password': 'hunter2'}

    def setUp(self):
        self.url = network.Endpoint('127.0.0.1').url
        self.flags = (*self.network_flags(self.bridge), '--http-socket', self.url)
        self.flags += ('--hooks-dir', self.release.hooks_dir)

    def test_a_password_in_the_configuration(self):
        result = self.command('inline', *self.flags, **self.LOGIN)
        if self.release.version == '3.0':
            self.assertIn('hunter2', json.dumps(result.json()))
            return
        self.assertRegex(result.error(), f'Kea {self.release.version}.* refuses')
        self.assertNotIn('hunter2', result.err)
        if self.release.version == '3.2':
            self.assertIn('--http-login-file', result.err)

    def test_a_password_in_a_file(self):
        path = self.folder / 'login'
        path.write_text('ironic:hunter2\r\n')
        flags = (*self.flags, '--http-login-file', path)
        self.assertIn(
            'carriage return', self.command('file', *flags, **self.LOGIN).error()
        )
        path.write_text('ironic:hunter2\n')
        result = self.command('file', *flags, **self.LOGIN)
        if self.release.version < '3':
            self.assertIn('refuses', result.error())
            return
        self.assertNotIn('hunter2', result.out)
        with kea.Server(self.folder / 'file', result.json(), self.release):
            self.assertIn(
                'pid', control.Client([self.url], **self.LOGIN).call(4, 'status-get')
            )
            with self.assertRaises(control.Denied):
                control.Client([self.url]).call(4, 'status-get')
