"""One row in the table of DHCP options serves all three of its readers."""

import ipaddress
import pathlib
import tempfile
import unittest
from unittest import mock

import ddt

from ironic_netboot.common import exception
from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import translation
from ironic_netboot.dnsmasq import convert
from ironic_netboot.dnsmasq import links
from ironic_netboot.kea import option_table
from ironic_netboot.kea.option_table import Row
from ironic_netboot.kea.option_table import Type
from ironic_netboot.neutron import option_text

ROWS = {4: option_table.V4, 6: option_table.V6}
EVERYONE = {'provider', 'converter', 'neutron'}
SITES = {
    4: ('eth0=192.0.2.1/24', '192.0.2.100,192.0.2.150', 'option'),
    6: ('eth0=2001:db8::1/64', '2001:db8::100,2001:db8::150', 'option6'),
}


def by_provider(version, code, text):
    asked = {'opt_name': str(code), 'opt_value': text, 'ip_version': version}
    boots = translation.translate(boot_options.read([asked]), {}, None)
    boots[version].check(version)
    [option] = boots[version].options
    return option.value


def by_converter(version, code, name, text):
    """Return the option's entries in Kea's configuration."""
    link, pool, prefix = SITES[version]
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, 'dnsmasq.conf')
        path.write_text(f'dhcp-range={pool}\ndhcp-option={prefix}:{name},{text}\n')
        built, _ = convert.convert(path, version, [links.parse(link)])
    subnet = built[f'Dhcp{version}'][f'subnet{version}'][0]
    return [each for each in subnet['option-data'] if each['code'] == code]


def by_neutron(version, name, text):
    option = option_text.parse(version, name, text)
    return option.code, option.data


def packed(*addresses):
    return b''.join(ipaddress.ip_address(each).packed for each in addresses)


@ddt.ddt
class OptionTableTest(unittest.TestCase):
    def add(self, version, row):
        table = option_table.Table([*ROWS[version], row])
        self.enterContext(mock.patch.dict(option_table.TABLES, {version: table}))

    @ddt.data(
        (
            4,
            200,
            Type.ADDRESSES,
            '192.0.2.7,192.0.2.8',
            packed('192.0.2.7', '192.0.2.8'),
        ),
        # With no row, dnsmasq's rules would take these two for one octet.
        (4, 200, Type.TEXT, '5', b'5'),
        (4, 200, Type.SHORT, '5', b'\0\5'),
        (4, 200, Type.BYTE, '5', b'\5'),
        (6, 600, Type.LONG, '5', b'\0\0\0\5'),
        (6, 600, Type.ADDRESSES, '[2001:db8::7]', packed('2001:db8::7')),
    )
    @ddt.unpack
    def test_one_new_row_serves_all_three(self, version, code, kind, text, wire):
        with self.assertRaisesRegex(exception.NetbootError, 'cannot be set'):
            by_provider(version, code, text)
        with self.assertRaisesRegex(exception.NetbootError, 'is not a DHCPv. option'):
            by_converter(version, code, 'new', text)
        with self.assertRaisesRegex(option_text.BadOption, 'bad name'):
            by_neutron(version, 'new', text)

        self.add(version, Row(code, 'new', kind))

        self.assertEqual(wire, by_provider(version, code, text))
        # Kea may have no definition of the option, and then takes only hexadecimal.
        self.assertEqual(
            [{'code': code, 'csv-format': False, 'data': wire.hex()}],
            by_converter(version, code, 'new', text),
        )
        self.assertEqual((code, wire), by_neutron(version, 'new', text))

    def test_a_row_wins_over_its_range(self):
        self.add(4, Row(230, 'new', Type.SHORT))
        self.assertEqual(b'\0\5', by_provider(4, 230, '5'))
        self.assertEqual(b'5', by_provider(4, 231, '5'))

    @ddt.data(
        (42, '192.0.2.7', EVERYONE),
        (43, '01:01:00', EVERYONE),
        (118, '192.0.2.0', {'converter'}),
        (119, 'example.org', EVERYONE),
        (121, '10.0.0.0/8,192.0.2.1', EVERYONE),
        (121, '08:0a:c0', set()),
        (19, '2', set()),
        (137, '01:61:00', {'converter', 'neutron'}),
        (125, '01:01:00', set()),
    )
    @ddt.unpack
    def test_who_takes_an_option(self, code, text, expected):
        def takes(reader, *arguments):
            try:
                return bool(reader(4, *arguments, text))
            except exception.NetbootError:
                return False

        found = {
            'provider': takes(by_provider, code),
            'converter': takes(by_converter, code, code),
            'neutron': takes(by_neutron, str(code)),
        }
        self.assertEqual(expected, {name for name in found if found[name]})

    def test_a_row_that_cannot_work_is_refused(self):
        with self.assertRaisesRegex(ValueError, 'NO_PROVIDER'):
            Row(200, 'new', Type.TEXTS)
        for row in (Row(3, 'new', Type.TEXT), Row(200, 'router', Type.TEXT)):
            with self.assertRaisesRegex(ValueError, 'another row'):
                self.add(4, row)
