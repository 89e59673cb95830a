import ipaddress

import ddt
import testtools

from ironic_netboot.common import exception
from ironic_netboot.kea import boot


@ddt.ddt
class TestBoot(testtools.TestCase):
    def refusal(self, check, *arguments):
        return str(self.assertRaises(exception.InvalidConfiguration, check, *arguments))

    @ddt.data(
        ('must look like', 'vip/boot.ipxe', 4),
        ('must look like', 'http://vip:port/', 4),
        ('must look like', 'http://vip/a b', 4),
        ('must look like', 'http://2001:db8::1/', 6),
        ('must look like', 'http://[2001:db8::1/', 6),
        ('the subnet is IPv6', 'http://192.0.2.1/', 6),
        ('the subnet is IPv4', 'http://[2001:db8::1]/', 4),
        ('another machine', 'http://0.0.0.0:6385/', 4),
        ('another machine', 'http://LOCALHOST/', 4),
        ('holds 255', 'http://vip/'.ljust(256, 'a'), 4),
    )
    @ddt.unpack
    def test_refused_url(self, cause, url, version):
        self.assertIn(cause, self.refusal(boot.check_url, url, version))

    @ddt.data('http://me:secret@vip/', 'me:secret@vip', 'ftp://me:secret@vip/a b')
    def test_password_is_not_repeated(self, url):
        self.assertNotIn('secret', self.refusal(boot.check_url, url, 4))

    @ddt.data('', 'a.efi # new', 'caf\xe9.efi', 'a\n', 'http://vip/a.efi', 'a' * 128)
    def test_refused_file_name(self, name):
        self.refusal(boot.check_file_name, name)

    def test_file_name_is_quoted_in_its_url(self):
        plan = boot.Plan(
            'http://vip/boot.ipxe',
            ipaddress.ip_address('192.0.2.1'),
            {boot.Firmware.X64: '/efi/a#1.efi'},
            'http://vip/files/',
        )
        self.assertEqual(
            'http://vip/files/efi/a%231.efi', plan.http_url(boot.Firmware.X64)
        )
