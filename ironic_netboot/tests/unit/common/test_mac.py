import unittest

import ddt
from hypothesis import given
from hypothesis import strategies as st

from ironic_netboot.common import mac
from ironic_netboot.tests.unit import base


@ddt.ddt
class ParseTest(unittest.TestCase):
    @base.seeded
    @given(st.binary(min_size=6, max_size=6), st.sampled_from([str.upper, str.lower]))
    def test_every_spelling_names_the_same_port(self, octets, case):
        for spelling in (
            octets.hex(':'),
            octets.hex('-'),
            octets.hex(),
            octets.hex('.', 2),
            '01-' + octets.hex('-'),
            ':'.join(f'{octet:x}' for octet in octets),
        ):
            self.assertEqual(octets.hex(':'), mac.parse(case(spelling)))

    @base.seeded
    @given(st.text() | st.from_regex(r'([0-9a-fA-F]{1,2}[:.-]?){5,9}', fullmatch=True))
    def test_any_text_is_a_mac_or_a_value_error(self, text):
        try:
            parsed = mac.parse(text)
        except ValueError as error:
            self.assertIn('not a MAC address', str(error))
        else:
            self.assertRegex(parsed, r'\A([0-9a-f]{2}:){5}[0-9a-f]{2}\Z')

    @ddt.data(
        '00-02-c9-03-00-0a-0b-0c',
        '80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:0a:0b:0c',
    )
    def test_infiniband(self, text):
        self.assertEqual('00:02:c9:0a:0b:0c', mac.parse(text))

    @ddt.data(
        '',
        '52:54:00:ab:cd',
        '52:54-00:ab:cd:01',
        '52:54:00:ab:cd:01\n',
        '02:52:54:00:ab:cd:01',
        '525400abcd0',
        '\u0665\u0662:54:00:ab:cd:01',
    )
    def test_not_a_mac(self, text):
        self.assertRaises(ValueError, mac.parse, text)
