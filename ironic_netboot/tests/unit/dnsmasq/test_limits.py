"""Input past a limit is refused by the real command, in little time and memory."""

import pathlib
import resource
import subprocess
import tempfile
import unittest

import ddt

from ironic_netboot.dnsmasq import limits
from ironic_netboot.lab import process

HEAD = 'dhcp-range=192.0.2.100,192.0.2.150\n'
CONVERT = ('config', '--server-address', 'eth1=192.0.2.1/24', '--from-dnsmasq')
HOST = 'dhcp-host=52:54:00:00:00:01,192.0.2.9,node\n'


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (256 * 2**20,) * 2)
    # Only a net for a hang. The benchmark has the times.
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


@ddt.ddt
class TestLimits(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / 'site.conf'

    def assert_refused(self, words, *command):
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        done = subprocess.run(
            [program, 'kea', *(command or (*CONVERT, self.path))],
            capture_output=True,
            text=True,
            preexec_fn=cap,
        )
        self.assertEqual((1, ''), (done.returncode, done.stdout), done.stderr)
        [line] = done.stderr.splitlines()
        self.assertIn(words, line)

    @ddt.data(
        ('dhcp-hostsfile=/dev/zero\n', 1, 'not a regular file'),
        ('#' * 1023 + '\n', limits.BYTES // 1024, '16,777,216 bytes'),
        (HOST, limits.LINES, '200,000 lines'),
        ('\r', limits.BYTES // 2, '200,000 lines'),
        ('"', limits.BYTES // 2, '4,096 characters a line'),
        (HEAD, limits.RANGES, '2,000 dhcp-range lines'),
        ('tag-if=set:a,tag:b\n', limits.TESTS + 1, '2,000 lines of tag-if'),
        (HEAD + 'dhcp-option=tag:a,3\n', 1001, '1,000,000 ranges times'),
        (HEAD + 'dhcp-host=52:54:00:00:00:01,[0::20]\n', 150, '20,000 ranges times'),
        ('tag-if=set:a,tag:a*\n', 101, '100 wildcards'),
    )
    @ddt.unpack
    def test_a_file(self, text, count, words):
        self.path.write_text(HEAD + text * count)
        self.assert_refused(words)

    def test_an_endless_file(self):
        for command in (CONVERT, ('import-leases',)):
            self.assert_refused('16,777,216 bytes', *command, '/dev/zero')

    def test_nested_files(self):
        for number in range(1500):
            (self.folder / str(number)).write_text(f'conf-file={number + 1}\n')
        self.path.write_text(f'{HEAD}conf-file=0\n')
        self.assert_refused('20 nested files')

    def test_a_folder(self):
        (self.folder / 'hosts').mkdir()
        self.path.write_text(f'{HEAD}dhcp-hostsdir=hosts\n')
        for number in range(limits.FILES + 1):
            (self.folder / 'hosts' / str(number)).hardlink_to(self.path)
        self.assert_refused('50,000 files')
