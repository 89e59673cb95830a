"""Whatever file is drawn, Kea answers as dnsmasq does, or a remark names the line."""

import pathlib
import tempfile
import unittest

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.tests.functional.dnsmasq import random_sites
from ironic_netboot.tests.functional.dnsmasq import rivals
from ironic_netboot.tests.functional.kea import kea_base

# These remarks tell of limits that no machine here reaches, and so excuse nothing.
NO_EXCUSE = (
    'Kea finds the',
    'for DNS',
    'that is full',
    'hosts file',
    'learns a MAC',
    'no PXE menu',
)


class RandomSites:
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.path = cls.folder / 'site' / 'site.conf'
        cls.path.parent.mkdir()
        cls.rivals = {
            each: cls.enterClassContext(rivals.Rivals(cls.folder, each))
            for each in (4, 6)
        }

    def compare(self, site, lines, release):
        """Return the differences, and the remarks that might excuse them."""
        self.path.write_text('\n'.join([*lines, '']))
        *answers, remarks = self.rivals[site.version].compare(
            self.path, release, site.machines
        )
        self.answered += sum(each['answered'] for each in answers[0].values())
        return rivals.differences(*answers), [
            each
            for each in remarks
            if each.kind is not Kind.UNNEEDED
            and not any(words in each.reason for words in NO_EXCUSE)
        ]

    def is_alike(self, seed, release):
        """Fail on a difference that outlasts the lines with remarks."""
        site = random_sites.Site(seed)
        lines = site.lines
        while True:
            try:
                found, remarks = self.compare(site, lines, release)
            except exception.InvalidConfiguration as error:
                self.assertIn('no IPv', str(error))
                self.assertIsNot(lines, site.lines)
                return False
            if not found:
                return lines is site.lines
            if any(key in rivals.VITAL for _, key in found):
                remarks = [each for each in remarks if each.serious]
            named = {each.line.number for each in remarks}
            self.assertTrue(named, '\n'.join([str(found), *lines]))
            lines = ['' if n in named else line for n, line in enumerate(lines, 1)]

    def test_kea_answers_as_dnsmasq_does(self):
        self.answered, alike = 0, 0
        for seed in self.seeds:
            name = self.releases[seed // 4 % len(self.releases)]
            with self.subTest(seed=seed, release=name):
                alike += self.is_alike(seed, kea_base.RELEASES[name])
        print(f'{alike} of {len(self.seeds)} files needed no remark to be alike')
        # Neither remarks nor silence may be what makes it pass.
        self.assertGreater(alike, 0.75 * len(self.seeds))
        self.assertGreater(self.answered, 15 * len(self.seeds))


class TestQuick(RandomSites, unittest.TestCase):
    # The single ones have shared networks, rival hosts and UEFI menus.
    seeds = (*range(32), 1003, 1170, 1228, 1262, 1402, 1439)
    releases = ('Kea22', 'Kea30')


class TestFirst250_matrix(RandomSites, unittest.TestCase):
    seeds, releases = range(1000, 1250), tuple(kea_base.RELEASES)


class TestSecond250_matrix(TestFirst250_matrix):
    seeds = range(1250, 1500)
