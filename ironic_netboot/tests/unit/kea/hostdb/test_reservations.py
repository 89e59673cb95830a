import json
import unittest

import ddt
import hypothesis
from hypothesis import strategies

from ironic_netboot.common import exception
from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.hostdb import served_rows
from ironic_netboot.kea.hostdb.reservations import Boot
from ironic_netboot.kea.hostdb.reservations import InvalidReservation
from ironic_netboot.kea.hostdb.reservations import Option
from ironic_netboot.kea.hostdb.reservations import Reservation

MAC = '52:54:00:ab:cd:01'


@ddt.ddt
class TestReservation(unittest.TestCase):
    @ddt.data('52-54-00-ab-cd-01', '52:54:00:AB:CD:01', '525400abcd01')
    def test_mac_has_one_spelling(self, text):
        self.assertEqual(MAC, Reservation(text).mac)

    @ddt.data('', '52:54:00:ab:cd', f'{MAC}:02:03', f'{MAC}\n', '52:54-00:ab:cd:01')
    def test_bad_mac(self, text):
        with self.assertRaisesRegex(InvalidReservation, 'is not a MAC'):
            Reservation(text)

    @ddt.data(
        ({'v4': Boot('a b')}, 'no space'),
        ({'v4': Boot('')}, 'printable'),
        ({'v4': Boot('a' * 128)}, 'BOOTP file field'),
        ({'v4': Boot('a.efi', http=True)}, 'must be a URL'),
        ({'v4': Boot(script_url='boot.ipxe')}, 'must be a URL'),
        ({'v4': Boot(script_url=f'http://{"a" * 250}')}, 'holds 1 to 255'),
        ({'v4': Boot(next_server='tftp.example')}, 'tftp.example'),
        ({'v4': Boot(tftp_server_address='2001:db8::1')}, 'IPv6 address'),
        ({'v4': Boot(options=(Option(6, b'abc'),))}, 'list of addresses'),
        ({'v4': Boot(options=(Option(53, b'a'),))}, '53 cannot be set'),
        ({'v4': Boot(options=(Option(224, b'a'),))}, '224 cannot be set'),
        ({'v4': Boot(options=(Option(17, b'a'),) * 2)}, 'twice'),
        ({'v6': Boot('a.efi')}, 'must be a URL'),
        ({'v6': Boot(next_server='192.0.2.1')}, 'only in a URL'),
        ({'note': {'a': b'bytes'}}, 'JSON'),
        ({'note': {'a': 'a' * 5000}}, 'note has over'),
    )
    @ddt.unpack
    def test_error_names_the_mac_and_the_cause(self, fields, cause):
        with self.assertRaisesRegex(InvalidReservation, f'^reserv.*{MAC}: .*{cause}'):
            Reservation(MAC, **fields)

    @ddt.data((26, '9000', '2328'), (211, '30', '0000001e'), (210, 'a,b', '612c62'))
    @ddt.unpack
    def test_option(self, code, text, value):
        self.assertEqual(value, Option.parse(4, code, text).value.hex())

    @ddt.data((4, 26, '70000'), (4, 26, '-1'), (4, 17, 'a\0'), (6, 23, '192.0.2.1'))
    @ddt.unpack
    def test_bad_option(self, version, code, text):
        with self.assertRaisesRegex(exception.InvalidConfiguration, f'{code} must be'):
            Option.parse(version, code, text)


@ddt.ddt
class TestStoredFormat(unittest.TestCase):
    """Rows outlive the version that wrote them."""

    TEXT = (
        '{"ironic-netboot": {"format": 1, "reservation": {"mac": "52:54:00:ab:cd:01", '
        '"node": "n", "v4": {"loader": "http://h/a", "script_url": "http://h/s", '
        '"next_server": "192.0.2.1", "tftp_server_name": "t", '
        '"tftp_server_address": "192.0.2.2", "http": true, "options": [[210, "2f"]]}, '
        '"v6": {}, "silenced": true, "note": {"a": [1]}}, "covered": [{"version": 4, '
        '"host": 7, "subnet": 0, "fields": {"dhcp4_boot_file_name": ["x", null]}}], '
        '"digest": 5, "revision": "r"}}'
    )

    def test_format_1(self):
        v4 = Boot(
            *('http://h/a', 'http://h/s', '192.0.2.1', 't', '192.0.2.2', True),
            (Option(210, b'/'),),
        )
        fields = {'dhcp4_boot_file_name': ['x', None]}
        entry = ledger.Entry(
            Reservation(MAC, 'n', v4, Boot(), True, {'a': (1,)}),
            [{'version': 4, 'host': 7, 'subnet': 0, 'fields': fields}],
            5,
            'r',
        )
        self.assertEqual(entry, ledger.decode(self.TEXT))
        self.assertEqual(json.loads(self.TEXT), json.loads(entry.encode()))

    def test_marks(self):
        self.assertEqual(
            ('{"ironic-netboot": {"format": 1}}', 4294967294, 'ironic-netboot-aside'),
            (ledger.MARK, ledger.SUBNET_ID, served_rows.ASIDE),
        )
        self.assertTrue(ledger.is_mark('{ "ironic-netboot": { "format": 1 } }'))
        wanted = Reservation(MAC, v4=Boot('a', 'http://h/s'), silenced=True)
        self.assertEqual(
            ('netboot-silenced', 'netboot-script', 'netboot-tftp'),
            overlays.build(wanted, 4).classes,
        )

    @ddt.data(None, '[]', '{', '{"ironic-netboot": 1}', TEXT.replace(': 1,', ': 2,'))
    def test_anything_else_is_not_read(self, text):
        self.assertIsNone(ledger.decode(text))


class TestOverlay(unittest.TestCase):
    TEXTS = strategies.none() | strategies.text('ab, ', max_size=8)

    @hypothesis.settings(deadline=None, database=None)
    @hypothesis.given(TEXTS, TEXTS, strategies.sampled_from([None, 0, 0xC0000201]))
    def test_it_comes_off_without_a_trace(self, names, file, server):
        theirs = dict(zip(overlays.COLUMNS[4], (names, server, file), strict=True))
        wanted = Reservation(MAC, v4=Boot('a', 'http://h/s', '192.0.2.1'))
        fields, covered = overlays.cover(theirs, overlays.build(wanted, 4), 4)
        self.assertNotEqual(theirs, fields)
        self.assertEqual(theirs, overlays.uncover(fields, covered, 4))

    def test_a_blank_that_kea_wrote_back_is_no_edit(self):
        fields = {'dhcp4_client_classes': '', 'dhcp4_boot_file_name': ''}
        theirs = overlays.uncover(fields, {'dhcp4_boot_file_name': ['x', None]}, 4)
        self.assertEqual('x', theirs['dhcp4_boot_file_name'])

    def test_only_our_classes_leave_a_list_that_was_edited(self):
        names = 'netboot-script, netboot-scripted,netboot-tftp , my-netboot-tftp'
        self.assertEqual(
            {'dhcp6_client_classes': 'netboot-scripted, my-netboot-tftp'},
            overlays.uncover({'dhcp6_client_classes': names}, {}, 6),
        )

    def test_a_url_too_long_for_the_file_field_is_not_cut(self):
        url = f'http://h/{"a" * 150}'
        overlay = overlays.build(Reservation(MAC, v4=Boot(url)), 4)
        self.assertEqual({'dhcp4_boot_file_name': None}, overlay.fields)
        self.assertEqual({67: (f'{url}\0 '.encode(), True)}, overlay.options)
