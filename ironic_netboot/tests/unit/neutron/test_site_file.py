"""What becomes of each line of the agent's dnsmasq_config_file."""

import pathlib
import tempfile
import unittest

import ddt

from ironic_netboot.kea import program
from ironic_netboot.neutron import site_file

PLAIN = 'dhcp-option-force=26,1454\nserver=/corp.test/192.0.2.1\n'


@ddt.ddt
class SiteFileTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.file = self.folder / 'site.conf'

    def read(self, content, dnsmasq=True):
        self.file.write_bytes(content.encode() if isinstance(content, str) else content)
        site_file.read.cache_clear()
        return site_file.read(str(self.file), dnsmasq and program.find('dnsmasq'))

    def options(self, content):
        with self.assertNoLogs(site_file.LOG):
            return [each[:4] for each in self.read(content).options]

    def test_no_file(self):
        with self.assertNoLogs(site_file.LOG):
            site = site_file.read(' ', program.find('dnsmasq'))
        self.assertEqual(
            ((), b'', True), (site.options, site.dnsmasq_file, site.serves_dns)
        )

    @ddt.data(
        PLAIN.encode(),
        PLAIN.replace('\n', '\r\n\r\n').encode('utf-8-sig'),
        PLAIN.encode('utf-16'),
        PLAIN.replace('dhcp-option-force=', '  DHCP-Option-Force =').rstrip().encode(),
    )
    def test_however_it_was_saved(self, content):
        self.assertEqual([(4, '26', '1454', True)], self.options(content))
        self.assertEqual(
            b'server=/corp.test/192.0.2.1\n', self.read(content).dnsmasq_file
        )

    def test_options_with_a_tag_come_last(self):
        self.assertEqual(
            [
                (6, 'ntp-server', '[2001:db8::7b]', False),
                (4, '224', '"a,b", c', False),
                (4, 'tag:!ipxe,bootfile-name', '"a\\"b"', False),
                (4, 'tag:!ipxe,tftp-server', '"boot"', False),
                (4, 'tag:!ipxe,server-ip-address', '192.0.2.7', False),
            ],
            self.options(
                'dhcp-boot=tag:!ipxe,"a\\"b",boot,192.0.2.7\n'
                'dhcp-option=option6:ntp-server,[2001:db8::7b]\n'
                'dhcp-option=224,"a,b", c\n'
            ),
        )

    def test_an_included_file_counts_but_no_folder_beside_it(self):
        (self.folder / 'more.conf').write_text('dhcp-option=42,192.0.2.1\n')
        (self.folder / 'dnsmasq.d').mkdir()
        (self.folder / 'dnsmasq.d/other.conf').write_text('dhcp-option=6,192.0.2.1\n')
        self.file = self.folder / 'dnsmasq.conf'
        self.assertEqual(
            [(4, '42', '192.0.2.1', False)],
            self.options(f'conf-file={self.folder}/more.conf'),
        )

    @ddt.data(
        ('dhcp-range=10.0.0.5,10.0.0.9', 'no equivalent'),
        ('dhcp-script=/bin/secret', 'no equivalent'),
        ('enable-ra', 'no equivalent'),
        ('log-dhcp', "dnsmasq's own"),
        ('pid-file=/run/secret', "dnsmasq's own"),
        ('dhcp-option=42,secret', 'bad value'),
        ('dhcp-option=option:no-such,secret', 'bad name'),
        ('dhcp-option=encap:175,190,secret', 'nested'),
        ('dhcp-option=12,secret', 'own host name'),
        ('dhcp-option=tag:other,67,secret', 'does not set the tag'),
        ('dhcp-boot=tag:!efi,secret', 'does not set the tag'),
        ('domain=secret,10.0.0.0/24', 'no equivalent'),
        ('dhcp-option', 'names no option'),
        ('dhcp-boot=secret,,boot.example', 'bad value'),
        ('cache-size=secret', 'dnsmasq refuses'),
        ('no-such-line=secret', 'dnsmasq refuses'),
    )
    @ddt.unpack
    def test_an_ignored_line_is_logged_and_costs_no_other(self, line, cause):
        with self.assertLogs(site_file.LOG) as logged:
            site = self.read(f'{PLAIN}{line}\n')
        [said] = logged.output
        self.assertRegex(said, f'site.conf:3: {line.split("=")[0]}: .*{cause}')
        self.assertNotIn('secret', said)
        self.assertEqual((1, 1), (len(site.options), len(site.other_lines)))

    def test_a_line_that_is_wrong_only_as_a_repetition(self):
        with self.assertLogs(site_file.LOG) as logged:
            site = self.read('cache-size=1\nbogus-priv\ncache-size=2\nno-negcache\n')
        self.assertEqual(b'cache-size=1\nbogus-priv\nno-negcache\n', site.dnsmasq_file)
        self.assertIn('site.conf:3: cache-size', logged.output[0])

    def test_the_domain_and_lines_that_need_nothing(self):
        text = 'dhcp-ignore=tag:!known\ndhcp-authoritative\ndomain=site.test\n'
        self.assertEqual([(4, 'domain-name', 'site.test', False)], self.options(text))
        self.assertEqual(b'domain=site.test\n', self.read(text).dnsmasq_file)

    def test_without_dns_its_lines_are_logged(self):
        with self.assertLogs(site_file.LOG) as logged:
            self.assertEqual(1, len(self.read(PLAIN, dnsmasq=None).options))
        self.assertIn('site.conf:2: server: no DNS server runs', logged.output[0])

    def test_a_file_that_cannot_be_read(self):
        with self.assertLogs(site_file.LOG, 'ERROR') as logged:
            self.assertEqual(site_file.Site(), site_file.read(str(self.file), None))
        self.assertIn(f'cannot read {self.file}: No such file', logged.output[0])

    @ddt.data(('port=0', False), ('port=5353', False), ('port=53', True))
    @ddt.unpack
    def test_dns_on_another_port_is_not_announced(self, text, announced):
        self.assertEqual(announced, self.read(text).serves_dns)
