"""``kea import-leases`` on files alone. The functional tests show that Kea agrees."""

import json
import os
import pathlib
import tempfile
import unittest
from unittest import mock

import ddt

from ironic_netboot.cmd import kea_leases
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.unit.dnsmasq import test_convert

SITE = 'dhcp-range=192.0.2.100,192.0.2.150\ndhcp-range=2001:db8::100,2001:db8::150\n'
HOST = 'dhcp-host=52:54:00:aa:00:21,192.0.2.21\n'
LEASES = """4000000000 52:54:00:aa:00:01 192.0.2.100 node1 *
0 52:54:00:aa:00:02 192.0.2.101 * *
4000000000 20- 192.0.2.102 * ff:00:00:00:00:00:02:00:00:02:c9:00:01:02:03:04:05:06:07:08
duid 00:01:00:01:2a:2b:2c:2d:52:54:00:12:34:56
4000000000 4294967295 2001:db8::100 node1 00:03:00:01:52:54:00:aa:00:01
"""
WAYS = test_convert.SAVED | {
    'upper_case': lambda text: text.upper().encode(),
    'tabs': lambda text: text.replace(' ', '\t ').encode(),
}


@ddt.ddt
class TestImport(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / 'leases'
        self.path.write_text(LEASES)
        (self.folder / 'site.conf').write_text(f'{SITE}{HOST}dhcp-leasefile=leases')
        self.configs = []
        for version, server in ((4, test_convert.SERVER), (6, test_convert.SERVER6)):
            built = kea_command.bare(
                *('config', '--from-dnsmasq', self.folder / 'site.conf', *server),
                *(f'-{version}', '--state-dir', self.folder, '--no-test'),
            )
            self.configs += ['--kea-config', self.folder / f'kea{version}.conf']
            self.configs[-1].write_text(f'// A "comment\n/* # */ {built.out} # too')

    def run_import(self, *flags):
        return kea_command.bare('import-leases', self.path, *(flags or self.configs))

    def exported(self):
        return kea_command.bare('export-leases', *self.configs).out

    @ddt.data(*WAYS)
    def test_the_way_of_saving_does_not_matter(self, way):
        self.path.write_bytes(WAYS[way](LEASES))
        result = self.run_import()
        self.assertEqual(
            (0, '4 imported, 0 present, 0 expired, 0 held, 0 unusable\n', ''),
            (result.status, result.out, result.err),
        )
        self.assertEqual(LEASES, self.exported())

    def test_a_second_run_changes_nothing(self):
        self.run_import()
        before = (self.folder / 'kea-leases4.csv').read_text()
        self.assertIn('0 imported, 4 present', self.run_import().out)
        self.assertEqual(before, (self.folder / 'kea-leases4.csv').read_text())

    def test_a_later_file_extends_a_lease(self):
        self.run_import()
        self.path.write_text(later := LEASES.replace('4000000000', '4000000600'))
        self.assertIn('3 imported, 1 present', self.run_import().out)
        self.assertEqual(later, self.exported())

    @ddt.data(
        ('nonsense', 'unusable', '1 words'),
        ('soon 52:54:00:aa:00:09 192.0.2.109 * *', 'unusable', 'expiry'),
        ('0 52:54:00:aa:00:zz 192.0.2.109 * *', 'unusable', 'MAC'),
        ('0 52:54:00:aa:00:09 192.0.2.300 * *', 'unusable', 'IP address'),
        ('0 52:54:00:aa:00:09 198.51.100.9 * *', 'unusable', "none of Kea's subnets"),
        ('0 20- 192.0.2.109 * *', 'unusable', 'no client'),
        ('0 T1 2001:db8::109 * 00:03:00:01:01', 'unusable', 'temporary'),
        ('3999999999 52:54:00:aa:00:09 192.0.2.100 * *', 'unusable', 'another client'),
        ('3999999999 52:54:00:aa:00:01 192.0.2.109 * 01:02', 'held', 'one a MAC'),
        ('0 52:54:00:aa:00:09 192.0.2.9 * *', 'held', 'in no pool'),
        ('0 52:54:00:aa:00:09 192.0.2.21 * *', 'held', 'fixed address of another'),
        ('\0' * 8192, 'unusable', '1 words'),
    )
    @ddt.unpack
    def test_a_line_that_cannot_be_used_is_named(self, line, word, reason):
        self.path.write_text(f'{LEASES}\n{line}\n1 52:54:00:aa:00:08 192.0.2.108 * *')
        result = self.run_import()
        self.assertEqual(int(word == 'unusable'), result.status)
        told, summary = result.out.splitlines()
        self.assertRegex(told, f'^{self.path}:7: .*{word}: .*{reason}')
        self.assertIn('4 imported, 0 present, 1 expired', summary)
        self.assertLessEqual({*LEASES.splitlines()}, {*self.exported().splitlines()})
        self.assertEqual(told, self.run_import().out.splitlines()[0])
        if word == 'held':
            self.assertIn(f' {line.split()[2]} ', self.exported())

    def test_a_clients_name_stays_out_of_keas_columns(self):
        self.path.write_text('0 52:54:00:aa:00:09 192.0.2.109 a,1,"\x1b *')
        self.run_import()
        self.assertIn('0 52:54:00:aa:00:09 192.0.2.109 * *\n', self.exported())

    def test_leases_of_an_ip_version_with_no_configuration(self):
        rows = self.run_import(*self.configs[:2], '--json').json(status=1)
        self.assertEqual(
            [(1, 'imported'), (2, 'imported'), (3, 'imported'), (5, 'unusable')],
            [(row['line'], row['result']) for row in rows],
        )

    def test_by_default_beside_the_packages_own_kea_dhcp6(self):
        self.path.write_text(ipv4 := LEASES.partition('duid')[0])
        stock = pathlib.Path('/etc/kea/kea-dhcp6.conf').read_text()
        self.configs[3].write_text(
            stock.replace('"memfile"', f'"memfile", "name": "{self.folder}/6"')
        )
        self.enterContext((self.folder / '6').open('w'))
        with mock.patch.object(
            kea_leases, '_DEFAULT_CONFIG', f'{self.folder}/kea{{}}.conf'
        ):
            self.assertIn(
                'no lease file',
                kea_command.bare('export-leases', *self.configs[:2]).error(),
            )
            self.assertIn(
                '3 imported', kea_command.bare('import-leases', self.path).out
            )
            self.assertEqual(ipv4, kea_command.bare('export-leases').out)

    def test_another_duid_is_noted(self):
        self.path.write_text(LEASES.replace('2a:2b', '3a:3b'))
        self.assertIn('--server-duid 00:01:00:01:3a:3b:', self.run_import().err)

    def test_leases_that_keas_clean_up_has_moved(self):
        self.run_import()
        current = self.folder / 'kea-leases4.csv'
        header, first, *_ = current.read_text().splitlines()
        current.rename(f'{current}.2')
        # With no time left, a line deletes its lease.
        current.write_text(f'{header}\n{first.replace(",4294967295,", ",0,")}')
        self.assertIn('1 imported, 3 present', self.run_import().out)
        self.assertEqual(sorted(LEASES.split()), sorted(self.exported().split()))

    @ddt.data(
        ('{"Dhcp4": {<?include "more"?>}}', 'is not JSON'),
        ('{"Control-agent": {}}', 'neither Dhcp4 nor Dhcp6'),
        ('{"Dhcp4": {"subnet4": [{"subnet": "192.0.2.0/24"}]}}', "lacks 'id'"),
        (
            json.dumps({'Dhcp4': {'lease-database': {'type': 'mysql'}}}),
            'no leases in a',
        ),
        (
            json.dumps({'Dhcp4': {'lease-database': {'name': f'{os.devnull}/a'}}}),
            'cannot read',
        ),
    )
    @ddt.unpack
    def test_a_configuration_that_cannot_be_used(self, text, words):
        self.configs[1].write_text(text)
        self.assertIn(words, self.run_import().error())
