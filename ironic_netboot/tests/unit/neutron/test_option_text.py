"""What is refused, and why. The functional test compares the rest with dnsmasq."""

import contextlib
import ipaddress
import unittest

import ddt
from hypothesis import given
from hypothesis import strategies as st

from ironic_netboot.neutron import option_text
from ironic_netboot.neutron.option_text import BadOption
from ironic_netboot.neutron.option_text import Option
from ironic_netboot.neutron.option_text import Stage
from ironic_netboot.tests.unit import base

BOTH = frozenset(Stage)
OWN = {4: ipaddress.ip_address('192.0.2.2'), 6: ipaddress.ip_address('2001:db8::2')}
SECRET = 'hunter2'
PIECES = st.sampled_from(
    [
        *',":./-*#\\[] \t\n\0bsih٣²\u017f\ud800\udc80\u2028',
        *('0', '1', '33', '300', '9' * 30, 'ff', '0.0.0.0', '192.0.2.1', '[::]', '::1'),
        *('example.com', 'infinite', 'x' * 64, SECRET),
    ]
)
VALUES = st.lists(PIECES, max_size=6).map(''.join) | st.text()
CODES = st.sampled_from([3, 23, 24, 26, 32, 56, 60, 67, 119, 120, 121, 124, 224, 255])


@ddt.ddt
class TestParse(unittest.TestCase):
    @ddt.data(
        (4, 'tag:!ipxe,67', 'a.efi', Option(67, b'a.efi', {Stage.FIRMWARE})),
        (6, 'tag:ipxe6,59', 'http://a', Option(59, b'http://a', {Stage.IPXE})),
        (4, '255', '192.0.2.7', Option(255, b'\xc0\0\2\7', BOTH)),
        (6, '255', 'a', Option(255, b'a', BOTH)),
        (4, 'router', '', Option(3, None, BOTH)),
        (4, 'mtu', ' ', Option(26, None, BOTH)),
        (4, 'classless-static-route', '', Option(121, None, BOTH)),
        (4, '249', '10.0.0.0/8,0.0.0.0', Option(249, b'\x08\x0a\0\0\0\0', BOTH)),
    )
    @ddt.unpack
    def test_result(self, version, name, value, expected):
        self.assertEqual(expected, option_text.parse(version, name, value))

    def test_own_address_as_ntp_server_has_the_header_that_dnsmasq_forgets(self):
        option = option_text.parse(6, 'ntp-server', '[::]', OWN[6])
        self.assertEqual(b'\0\1\0\x10' + OWN[6].packed, option.data)

    @ddt.data(
        (4, 'no-such-name', 'expected a DHCPv4 option'),
        (4, '0', 'expected a DHCPv4 option'),
        (4, '256', 'expected a DHCPv4 option'),
        (4, '٦٧', 'expected a DHCPv4 option'),
        (6, 'router', 'expected a DHCPv6 option'),
        (6, '65536', 'expected a DHCPv6 option'),
        *((4, str(n), 'protocol') for n in (50, 51, 52, 53, 54, 55, 57, 61, 81, 82)),
        *((6, str(n), 'protocol') for n in (1, 2, 3, 5, 9, 13, 25, 39, 44, 45, 79)),
        (4, 'rapid-commit', 'protocol'),
        (4, 'hostname', 'only by its number, 12'),
        (4, 'tag:other,67', 'no DHCPv4 client'),
        (4, 'tag:!known,67', 'no DHCPv4 client'),
        (4, 'tag:ipxe,tag:!ipxe,67', 'no DHCPv4 client'),
        (6, 'tag:ipxe,59', 'no DHCPv6 client'),
        (4, 'tag:!port-1,67', 'subnet or a port'),
        (4, '!175,67', 'only tag:NAME'),
        (4, 'tag:ipxe,encap:175,1', 'only tags'),
        (4, 'tag:ipxe,66,67', 'only tags'),
        (4, '67\n66', 'line break'),
    )
    @ddt.unpack
    def test_bad_name(self, version, name, cause):
        with self.assertRaisesRegex(BadOption, f'^bad name: .*{cause}'):
            option_text.parse(version, name, 'a')

    @ddt.data(
        (4, 'router', SECRET, 'expected an IP address'),
        (4, 'router', '2001:db8::1', 'expected an IPv4 address'),
        (4, 'router', '10.0.0.0/8', 'no prefix length'),
        (4, 'router', '0.0.0.0', 'the server has no address'),
        (6, 'dns-server', '[fe80::]', "server's own address"),
        (4, '121', '10.0.0.0/33,192.0.2.1', 'prefix length from 0 to 32'),
        (4, 'mtu', SECRET, 'takes a number'),
        (4, 'mtu', '65536', 'too large'),
        (4, 'mtu', '1500i', 'Kea takes 2 octets'),
        (4, 'swap-server', '192.0.2.1,192.0.2.2', 'Kea takes 4 octets'),
        (4, '137', 'example.com', 'Kea takes one domain name'),
        (4, '124', '0:0:0:1:1:0:0:0:0:2:1:0', "one vendor's class"),
        (6, 'ntp-server', '1:2:3', 'Kea takes addresses or names'),
        (4, 'domain-search', f'{SECRET}..com', 'expected a domain name'),
        (6, 'domain-search', 'abc.' * 64, 'expected a domain name'),
        (6, '32', SECRET, 'expected a time'),
        (4, '224', '2026-01-02', 'misreads the value as a number'),
        (6, '65001', '2001:db8::1', 'misreads the value as octets'),
        (4, 'netmask', '255.0.0.0', 'from the subnet'),
        (4, 'T1', '1h', 'from the subnet'),
        (4, 'server-ip-address', '255.255.255.255', 'broadcast address'),
        (4, 'vendor-id-encap', '0:0:1:57:3:1:1:61', 'options inside it'),
        (6, '17', '0:0:1:57:0:1:0:1:61', 'options inside it'),
        (6, '16', 'HTTPClient', 'enterprise number'),
        (4, '67', f'"{SECRET}', 'not closed'),
        *((4, '67', f'{SECRET}{c}a', 'line break') for c in '\n\r\0\ud800'),
        (4, '67', 'é' * 128, 'longer than 255 octets'),
        (6, '59', 'x' * 1025, 'longer than 1024 octets'),
        (4, '121', '10.0.0.0/24,192.0.2.1,' * 32, 'up to 253 octets'),
        (4, '249', '10.0.0.0/24,192.0.2.1,' * 129, 'longer than 1024 octets'),
        (4, '67', 'x' * 16385, 'longer than 16384 characters'),
    )
    def test_bad_value(self, case):
        *arguments, cause = case
        with self.assertRaisesRegex(BadOption, f'^bad value: .*{cause}') as caught:
            option_text.parse(*arguments)
        self.assertNotIn(SECRET, str(caught.exception))

    @base.seeded
    @given(st.sampled_from([4, 6]), st.lists(st.tuples(CODES, VALUES), min_size=10))
    def test_any_value_gives_an_option_or_one_discreet_line(self, version, options):
        for code, value in options:
            self.check(version, str(code), value)

    @base.seeded
    @given(st.sampled_from([4, 6]), st.sampled_from(['', 'tag:', 'tag:!']), VALUES)
    def test_any_name_gives_an_option_or_one_discreet_line(self, version, head, name):
        self.check(version, head + name, 'a')
        self.check(version, f'{head}{name},67', 'a')

    def check(self, version, name, value):
        try:
            option = option_text.parse(version, name, value, OWN[version])
        except BadOption as error:
            self.assertRegex(str(error), r'\Abad (name|value): [ -~]{1,100}\Z')
            self.assertNotIn(SECRET, str(error))
        else:
            self.assertTrue(option.stages)
            self.assertTrue(option.data is None or 0 < len(option.data) <= 1024)


@ddt.ddt
class TestClientId(unittest.TestCase):
    def test_infiniband(self):
        value = 'ff:00:00:00:00:00:02:00:00:02:c9:00:00:02:c9:03:00:00:10:39'
        self.assertEqual(value, option_text.client_id(value).hex(':'))

    @ddt.data(
        ('', '3 to 128 octets'),
        ('ab', '3 to 128 octets'),
        ('a' * 129, '3 to 128 octets'),
        ('*', 'wildcard'),
        ('01:*', 'wildcard'),
        ('ab,set:other', 'comma'),
        ('node:1', 'expected octets'),
        ('ab\ncd', 'line break'),
    )
    @ddt.unpack
    def test_refused(self, value, cause):
        with self.assertRaisesRegex(BadOption, f'^bad client id: .*{cause}'):
            option_text.client_id(value)

    @base.seeded
    @given(VALUES)
    def test_any_text_gives_an_id_or_is_refused(self, value):
        with contextlib.suppress(BadOption):
            self.assertIn(len(option_text.client_id(value)), range(2, 129))
