"""``kea config --from-dnsmasq``. The functional tests show that Kea agrees."""

import codecs
import pathlib
import re
import shutil
import tempfile
import unittest

import ddt

from ironic_netboot.tests import kea_command

SAMPLES = pathlib.Path(__file__).parents[2] / 'dnsmasq_samples'
SERVER = ('--server-address', 'provision=192.0.2.1/24')
SERVER6 = ('--server-address', 'provision=2001:db8::1/64')
HEAD = 'port=0\ndhcp-range=192.0.2.100,192.0.2.150\n'
MAC = '52:54:00:aa:00:01'


def upper(match):
    return match[0].upper()


SAVED = {
    'crlf': lambda text: text.replace('\n', '\r\n').encode(),
    'cr': lambda text: text.replace('\n', '\r').encode(),
    'bom': lambda text: codecs.BOM_UTF8 + text.encode(),
    'utf16': lambda text: text.encode('utf-16'),
    'utf16_big_endian': lambda text: codecs.BOM_UTF16_BE + text.encode('utf-16-be'),
    'utf16_crlf': lambda text: text.replace('\n', '\r\n').encode('utf-16'),
    'utf16_cut_in_a_comment': lambda text: f'{text}# end'.encode('utf-16')[:-1],
    'bom_on_each_line': lambda text: text.replace('\n', '\n\ufeff').encode('utf-8-sig'),
    'bom_and_latin1': lambda text: codecs.BOM_UTF8 + text.encode() + b'# caf\xe9',
    'latin1': lambda text: text.replace('\n', ' # caf\xe9\n').encode('latin-1'),
    'comments': lambda text: text.replace('\n', '\t# a, "b = c\n').encode(),
    'spaces': lambda text: re.sub('[=,\n]', ' \\g<0>\t', text).encode(),
    'no_break_spaces': lambda text: text.replace(',', ',\xa0').encode(),
    'upper_case_macs': lambda text: text.replace(':aa:', ':AA:').encode(),
    'upper_case_names': lambda text: re.sub(
        '(?m)^[a-z-]+=|static', upper, text
    ).encode(),
    'blank_lines': lambda text: text.replace('\n', '\n \n').encode(),
    'no_last_newline': lambda text: text.rstrip().encode(),
}


@ddt.ddt
class TestConvert(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / 'dnsmasq.conf'

    def convert(self, text=None, flags=SERVER, **kea_options):
        if text is not None:
            self.path.write_text(text)
        return kea_command.run(
            'config', '--from-dnsmasq', self.path, '--no-test', *flags, **kea_options
        )

    def subnet(self, text):
        return self.convert(text).json()['Dhcp4']['subnet4'][0]

    @ddt.data(*SAVED)
    def test_the_way_of_saving_does_not_matter(self, way):
        shutil.copytree(SAMPLES / 'bifrost', self.folder, dirs_exist_ok=True)
        expected = self.convert()
        self.assertIn(MAC, expected.out)
        for path in filter(pathlib.Path.is_file, self.folder.rglob('*')):
            path.write_bytes(SAVED[way](path.read_text()))
        found = self.convert()
        for each in (expected, found):
            each.err = re.sub(':[0-9]+: ', ': ', each.err)
        self.assertEqual(expected, found)

    @ddt.data(
        (b'', 'latin-1', b'caf\xe9'),
        (codecs.BOM_UTF8, 'latin-1', b'caf\xe9'),
        (b'', 'utf-8', b'caf\xc3\xa9'),
        (b'', 'utf-16', b'caf\xc3\xa9'),
    )
    @ddt.unpack
    def test_the_bytes_of_a_value(self, mark, encoding, sent):
        self.path.write_bytes(mark + f'{HEAD}dhcp-option=230,caf\xe9'.encode(encoding))
        self.assertIn(
            {'code': 230, 'csv-format': False, 'data': sent.hex()},
            self.subnet(None)['option-data'],
        )

    def test_utf16_with_no_mark_is_refused(self):
        self.path.write_text(HEAD, encoding='utf-16-le')
        self.assertIn('is not text: save it as UTF-8', self.convert().error())

    @ddt.data(
        'bifrost/dnsmasq.conf',
        'metal3/ipv4.conf',
        'metal3/ipv6.conf',
        'tags/dnsmasq.conf',
    )
    def test_each_line_has_an_effect_or_a_remark(self, sample):
        shutil.copytree((SAMPLES / sample).parent, self.folder, dirs_exist_ok=True)
        lines = (SAMPLES / sample).read_text().splitlines(keepends=True)
        flags = (*SERVER, *SERVER6)
        whole = self.convert(''.join(lines), flags)
        silent = []
        for index, line in enumerate(lines):
            if line[0].isalpha() and f'{self.path}:{index + 1}: ' not in whole.err:
                rest = ''.join([*lines[:index], *lines[index + 1 :]])
                if self.convert(rest, flags).out == whole.out:
                    silent.append(line.strip())
        # The flags say the same as two of these. Either of the others stops DNS.
        self.assertLessEqual(
            set(silent),
            {
                'interface=provision',
                'listen-address=192.0.2.1',
                'port=0',
                'dhcp-option=6',
            },
        )

    @ddt.data(
        ('enable-tftp', 'not converted', 'TFTP'),
        ('port=53', 'not converted', 'DNS'),
        ('dhcp-script=/bin/true', 'not converted', 'no equivalent'),
        ('log-dhcp', 'left out', "dnsmasq's own"),
        ('interface=eth9', 'not converted', 'eth9'),
        ('listen-address=203.0.113.1', 'not converted', '203.0.113.1'),
        ('dhcp-range=203.0.113.0,proxy', 'not converted', 'proxy'),
        ('dhcp-range=192.0.2.140,192.0.2.160', 'not converted', 'overlaps'),
        ('dhcp-range=192.0.2.160,192.0.2.170,5h', 'differs', 'lease time'),
        ('dhcp-range=10.1.0.5,10.1.0.9', 'differs', '/8 behind a relay'),
        ('dhcp-range=10.1.0.5,10.1.0.9,255.255.0.0', 'differs', 'the router'),
        ('dhcp-range=2001:db8::5,2001:db8::9', 'left out', '-6'),
        ('dhcp-option=option6:dns-server,[::]', 'left out', '-6'),
        ('dhcp-option=vi-encap:2,10,1b', 'not converted', 'encapsulated'),
        ('dhcp-option=1,255.255.0.0', 'not converted', 'option 1'),
        ('dhcp-option=42', 'differs', 'empty'),
        ('dhcp-option=tag:bootp,42,192.0.2.7', 'differs', 'bootp'),
        ('dhcp-option=42,192.0.2.7\ndhcp-option=42,192.0.2.8', 'left out', 'no client'),
        ('dhcp-boot=tag:misspelt,file', 'left out', 'no client'),
        ('dhcp-option=67,one\ndhcp-boot=other', 'differs', 'both'),
        ('dhcp-boot=file,,tftp.example', 'not converted', 'name'),
        (f'dhcp-boot={"x" * 128}', 'differs', '127'),
        ('dhcp-vendorclass=set:a,Linux', 'differs', 'first 48'),
        ('dhcp-host=node1,192.0.2.9', 'not converted', 'MAC'),
        ('dhcp-host=52-54-00-aa-00-01,192.0.2.9', 'not converted', 'colons'),
        (f'dhcp-host={MAC},node1\nport=53', 'differs', 'hosts file [CHANGES'),
        (f'dhcp-host={MAC},52:54:00:aa:00:02,192.0.2.9', 'differs', 'another no fixed'),
        (
            f'dhcp-host={MAC},192.0.2.1',
            'not converted',
            'a server or a router [CHANGES',
        ),
        (f'dhcp-host={MAC},203.0.113.9', 'not converted', 'subnet'),
        (f'dhcp-host={MAC},tag:a,192.0.2.9', 'not converted', 'tag'),
        (f'dhcp-host={MAC},192.0.2.9\ndhcp-host={MAC},ignore', 'left out', ':4 '),
        ('domain=#', 'not converted', 'domain'),
    )
    @ddt.unpack
    def test_remarks(self, line, kind, words):
        result = self.convert(HEAD + line)
        result.json()
        name = line.partition('=')[0]
        start = re.escape(f'{self.path}:3: {name}: {kind}: ')
        self.assertRegex(result.err, f'(?m)^{start}.*{re.escape(words)}')

    @ddt.data(
        ('dhcp-range=192.0.2.300,192.0.2.9', 'not an IP address'),
        ('dhcp-range=10.0.0.1', 'a last one'),
        ('dhcp-range="10.0.0.1,10.0.0.9"', 'quotation marks'),
        ('dhcp-range=10.0.0.1,10.0.1.1,255.255.255.0', 'outside'),
        ('dhcp-range=10.0.0.1,10.0.0.9,soon', 'not a time'),
        ('dhcp-option=option:ruoter,192.0.2.1', 'ruoter'),
        ('dhcp-option=3,gateway', 'not an IP address'),
        ('dhcp-option=3,192.0.2.1/24', 'prefix length'),
        ('dhcp-option=26,70000', 'too large'),
        ('dhcp-boot="file', 'not closed'),
        ('dhcp-host=52:54:00:aa:00:zz', 'not octets'),
        ('dhcp-match=set:a', 'what to match'),
        ('conf-file=missing', 'cannot read'),
        ('conf-dir=missing', 'cannot read'),
        ('dhcp-hostsfile=', 'no path'),
        ('{% if x %}', 'not NAME'),
    )
    @ddt.unpack
    def test_bad_lines(self, line, words):
        error = self.convert(HEAD + line).error()
        self.assertIn(f'{self.path}:3: ', error)
        self.assertIn(words, error)

    @ddt.data(
        ('port=0', SERVER, 'no dhcp-range'),
        (HEAD, (*SERVER, '-6'), 'no IPv6 dhcp-range'),
        ('dhcp-range=192.0.2.0,proxy', SERVER, 'no range is left'),
        (HEAD + 'interface=absent0', (), '--server-address'),
        (HEAD, ('--server-address', '192.0.2.1/24'), 'INTERFACE=192.0.2.1/24'),
        (HEAD, ('--server-address', '192.0.2.1'), 'prefix length'),
        (HEAD, (*SERVER, '--router', '192.0.2.1'), '--router does not go'),
    )
    @ddt.unpack
    def test_refusals(self, text, flags, words):
        self.assertIn(words, self.convert(text, flags).error())

    def test_its_flags_need_a_file(self):
        self.assertIn('needs --from-dnsmasq', kea_command.run('config', '-6').error())

    def test_a_bad_line_of_a_hosts_file_is_skipped_as_in_dnsmasq(self):
        (self.folder / 'hosts').write_text(f'52:54:zz,192.0.2.8\n{MAC},192.0.2.9\n')
        result = self.convert(HEAD + 'dhcp-hostsfile=hosts')
        self.assertIn(f'{self.folder}/hosts:1: dhcp-host: not converted', result.err)
        self.assertIn('192.0.2.9', result.out)

    def test_a_folder_is_filtered_and_a_loop_of_includes_ends(self):
        (self.folder / 'd').mkdir()
        for code, name in enumerate(('a.conf', 'b.txt', '.c.conf', 'd.conf~'), 230):
            text = f'dhcp-option={code},1\nconf-file=dnsmasq.conf'
            (self.folder / 'd' / name).write_text(text)
        options = self.subnet(HEAD + 'conf-dir=d,*.conf')['option-data']
        self.assertEqual({3, 28, 230}, {each['code'] for each in options})

    def test_a_pool_leaves_out_what_dnsmasq_would_not_lease(self):
        pools = self.subnet('dhcp-range=192.0.2.0,192.0.2.255')['pools']
        self.assertEqual([{'pool': '192.0.2.2-192.0.2.254'}], pools)

    def test_a_file_with_both_versions_gives_either(self):
        text = HEAD + 'dhcp-range=2001:db8::5,2001:db8::9'
        self.assertIn('Dhcp4', self.convert(text, (*SERVER, *SERVER6)).json())
        self.assertIn('Dhcp6', self.convert(text, (*SERVER, *SERVER6, '-6')).json())

    def test_remarks_hold_no_password(self):
        result = self.convert(HEAD + 'dhcp-boot=http://me:hunter2@host/x,,name')
        self.assertIn('dhcp-boot: not converted', result.err)
        self.assertNotIn('hunter2', result.err)

    def test_errors_hold_no_password(self):
        line = f'{MAC},http://me:hunter2@host/x'
        (self.folder / 'hosts').write_text(line)
        for text in (f'dhcp-host={line}', 'dhcp-hostsfile=hosts'):
            result = self.convert(HEAD + text)
            self.assertIn('a URL is not octets', result.err)
            self.assertNotIn('hunter2', result.err)

    @ddt.data(
        (f'dhcp-host={MAC},192.0.2.7,192.0.2.8', 'and not 192.0.2.7'),
        ('dhcp-ignore=tag:nobody', 'ignores nobody'),
        ('domain=a.example,198.51.100.0/24', 'covers no whole subnet'),
        ('domain=a.example\ndomain=b.example', 'another line wins'),
    )
    @ddt.unpack
    def test_what_has_no_effect_is_reported(self, text, reason):
        [remark] = self.convert(HEAD + text).err.splitlines()
        self.assertIn(f'{self.path}:3: ', remark)
        self.assertIn(reason, remark)

    def test_says_that_the_host_database_is_not_used(self):
        result = self.convert(HEAD, hosts_connection='mysql+pymysql://u:p@db/kea')
        self.assertIn('does not use [kea]hosts_connection', result.err)

    @ddt.data(
        ('enable-tftp\nserver=192.0.2.53\nport=53\ndhcp-option=125,1', False),
        ('dhcp-host=node1,192.0.2.9', True),
        ('dhcp-range=203.0.113.0,proxy', True),
        ('dhcp-name-match=set:a,node*', True),
        ('a-directive-of-next-year', True),
        ('read-ethers', True),
        ('interface=eth9', True),
    )
    @ddt.unpack
    def test_a_remark_on_who_is_answered_stands_out(self, text, is_serious):
        lenient = self.convert(f'{HEAD}{text}\nlog-dhcp\nno-hosts')
        lenient.json()
        marked = [
            each.endswith('[CHANGES ANSWERS]') for each in lenient.err.splitlines()
        ]
        self.assertEqual([False] * (len(marked) - 1) + [is_serious], marked)
        strict = self.convert(flags=(*SERVER, '--strict'))
        self.assertEqual(
            (int(is_serious), not is_serious), (strict.status, bool(strict.out))
        )
        self.assertIn(lenient.err, strict.err)

    def test_a_folder_that_the_file_names_is_no_guess(self):
        (self.folder / 'dnsmasq.d').mkdir()
        (self.folder / 'dnsmasq.d' / 'a.rpmnew').write_text('dhcp-boot=unwanted')
        result = self.convert(f'{HEAD}conf-dir=dnsmasq.d,.rpmnew')
        self.assertEqual(('', False), (result.err, 'unwanted' in result.out))

    def test_the_other_settings_of_debians_service(self):
        (self.folder / 'default').mkdir()
        text = 'DNSMASQ_EXCEPT="lo provision"\nDNSMASQ_OPTS="--dhcp-ignore=tag:a"\n'
        (self.folder / 'default' / 'dnsmasq').write_text(text)
        self.assertIn('found no IPv4 address', self.convert(HEAD).error())
        result = self.convert(HEAD, ('--server-address', 'eth1=192.0.2.1/24'))
        self.assertRegex(result.err, 'default/dnsmasq: DNSMASQ_OPTS: .*CHANGES ANSWERS')

    def test_a_remark_shows_no_terminal_escape(self):
        self.assertNotIn('\x1b', self.convert(f'{HEAD}interface=\x1b[2J').err)
