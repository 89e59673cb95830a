import pathlib
import tempfile
import time
import unittest

from ironic_netboot.neutron import handover

DUID = '00:01:00:01:2f:af:08:00:fa:16:3e:00:00:02'


class HandoverTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.dnsmasq = handover.Dnsmasq(self.folder)

    def write(self, *lines):
        (self.folder / 'leases').write_bytes('\n'.join(lines).encode('latin-1'))

    def test_a_new_network_has_nothing(self):
        self.assertEqual(
            (None, {}), (self.dnsmasq.server_duid(), self.dnsmasq.ipv6_leases())
        )

    def test_only_live_dhcpv6_leases_are_taken_over(self):
        later = int(time.time()) + 3600
        self.write(
            f'{later} fa:16:3e:00:00:01 10.0.0.5 * *',
            'duid zz',
            f'duid {DUID}',
            f'{later} 7 2001:DB8::0005 n\xe4me 00:04:aa',
            '0 8 2001:db8::6 * 00:04:bb',
            '1000 9 2001:db8::7 * 00:04:cc',
            f'{later} T10 2001:db8::8 * 00:04:dd',
            f'{later} 11 2001:db8',
        )
        leases = self.dnsmasq.ipv6_leases()
        self.assertEqual(
            {'2001:db8::5': (7, '00:04:aa'), '2001:db8::6': (8, '00:04:bb')},
            {address: (each['iaid'], each['duid']) for address, each in leases.items()},
        )
        self.assertEqual(2**32 - 1, leases['2001:db8::6']['valid-lft'])
        self.assertEqual(DUID, self.dnsmasq.server_duid().hex(':'))

    def test_retiring_keeps_the_duid_alone(self):
        self.write(f'duid {DUID}', '0 8 2001:db8::6 * 00:04:bb')
        (self.folder / 'host').touch()
        self.assertTrue(self.dnsmasq.ran_last)
        self.dnsmasq.retire(self.dnsmasq.server_duid())
        self.assertEqual(f'duid {DUID}\n', (self.folder / 'leases').read_text())
        self.assertFalse(self.dnsmasq.ran_last)

    def test_each_kind_of_duid(self):
        mac = {'htype': 1, 'identifier': 'fa163e000002'}
        for duid, expected in (
            (handover.new_duid('fa:16:3e:00:00:02').hex(), mac | {'type': 'LL'}),
            (DUID, mac | {'type': 'LLT', 'time': 800_000_000}),
            (
                '0002000009bf0102030405',
                {'type': 'EN', 'enterprise-id': 2495, 'identifier': '0102030405'},
            ),
        ):
            data = bytes.fromhex(duid.replace(':', ''))
            self.assertEqual(expected, handover.server_id(data))
