"""Files in the manner of Bifrost's and Metal3's, held against dnsmasq on the wire."""

import ipaddress
import pathlib
import tempfile
import unittest

from ironic_netboot.tests.functional.dnsmasq import random_sites
from ironic_netboot.tests.functional.dnsmasq import rivals
from ironic_netboot.tests.functional.kea import kea_base

SAMPLES = pathlib.Path(__file__).parents[2] / 'dnsmasq_samples'
FIXED, TAGGED, IGNORED = (f'52:54:00:aa:00:0{each}' for each in (1, 2, 3))
STRANGER = 'stranger'
KINDS = {
    4: random_sites.KINDS[4] | {'by id': {61: b'\1\2\3'}},
    6: random_sites.KINDS[6]
    | {'riscv': random_sites.KINDS[6]['uefi'] | {61: b'\0\x1b'}},
}


class Comparison:
    version = 4
    relays = (False,)
    # The kinds of client that the listed hosts play, all from the same pool.
    roles = ('plain', 'old rom', 'bios', 'uefi', 'http', 'gpxe', 'ipxe')

    @classmethod
    def setUpClass(cls):
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.rivals = cls.enterClassContext(rivals.Rivals(folder, cls.version))

    def machines(self):
        for relayed in self.relays:
            for index, (kind, options) in enumerate(KINDS[self.version].items()):
                known = (FIXED, TAGGED, IGNORED) if kind in self.roles else ()
                stranger = f'52:54:00:bb:{relayed:02x}:{index:02x}'
                for who, mac in (*zip(known, known, strict=True), (STRANGER, stranger)):
                    yield rivals.Machine((relayed, kind, who), mac, options, relayed)

    def compare(self, release):
        expected, found, _ = self.rivals.compare(
            SAMPLES / self.sample, release, list(self.machines())
        )
        self.assertEqual({}, rivals.differences(expected, found))
        # And dnsmasq does what the sample says.
        by_name = {machine.name: answer for machine, answer in expected.items()}
        for name, wanted in self.landmarks.items():
            self.assertEqual(wanted, {key: by_name[name].get(key) for key in wanted})

    def test_kea_2_2(self):
        self.compare(kea_base.RELEASES['Kea22'])

    def test_kea_3_0(self):
        self.compare(kea_base.RELEASES['Kea30'])

    def test_the_other_releases_matrix(self):
        for name in kea_base.RELEASES.keys() - {'Kea22', 'Kea30'}:
            self.compare(kea_base.RELEASES[name])


SILENCE = {'answered': False}


class TestBifrost(Comparison, unittest.TestCase):
    sample = 'bifrost/dnsmasq.conf'
    landmarks = {
        (False, 'uefi', FIXED): {'address': '192.0.2.21', 67: b'/snponly.efi'},
        (False, 'bios', TAGGED): {3: None, 26: (9000).to_bytes(2)},
        (False, 'bios', STRANGER): SILENCE,
        (False, 'bios', IGNORED): SILENCE,
    }


class TestMetal3(Comparison, unittest.TestCase):
    sample = 'metal3/ipv4.conf'
    relays = (False, True)
    landmarks = {
        (False, 'arm64', STRANGER): {
            'address': '192.0.2.100-192.0.2.150',
            67: b'/snponly-arm64.efi',
        },
        (True, 'ipxe', FIXED): {'address': '198.51.100.21'},
        (True, 'uefi', IGNORED): SILENCE,
    }


class TestMetal3IPv6(Comparison, unittest.TestCase):
    sample = 'metal3/ipv6.conf'
    version = 6
    relays = (False, True)
    landmarks = {
        (False, 'arm64', STRANGER): {59: b'tftp://[2001:db8::1]/arm64.efi'},
        (True, 'ipxe', TAGGED): {'address': '2001:db8:2::22'},
        (False, 'uefi', IGNORED): SILENCE,
        (False, 'uefi', TAGGED): {23: ipaddress.ip_address('2001:db8::54').packed},
    }


class TestRulesOfTags(Comparison, unittest.TestCase):
    sample = 'tags/dnsmasq.conf'
    relays = (False, True)
    landmarks = {
        (False, 'bios', FIXED): {6: bytes([192, 0, 2, 51])},
        (False, 'ipxe', FIXED): {6: None},
        (False, 'by id', STRANGER): {'address': '192.0.2.23'},
        (True, 'switch port', STRANGER): {235: b'port', 236: None},
        (False, 'arm64', STRANGER): {
            'address': '192.0.2.200-192.0.2.220',
            6: bytes([192, 0, 2, 52]),
        },
        (False, 'bios', IGNORED): SILENCE,
    }
