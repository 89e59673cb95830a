"""How ``check`` asks a real TFTP server, over each version of IP."""

import unittest

import ddt

from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics.checks import files
from ironic_netboot.diagnostics.checks import probes
from ironic_netboot.lab import cluster
from ironic_netboot.lab import network
from ironic_netboot.lab import servers

HOSTS = ('127.0.0.1', '[::1]')
FILES = {
    'loader.efi': b'MZ\0' * 1000,
    'empty.efi': b'',
    'good.ipxe': b'#!ipxe\nexit\n',
    'marked.ipxe': b'\xef\xbb\xbf#!ipxe\nexit\n',
}


def answers(host):
    try:
        return probes.Probes(1).beginning(f'tftp://{host}/good.ipxe')
    except probes.NoAnswer:
        return None


@ddt.ddt
class TftpTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(network.private_namespace())
        # in.tftpd needs an address of its version that is not the loopback's.
        network.ip('address add 192.0.2.1/32 dev lo')
        network.ip('address add 2001:db8::1/128 dev lo')
        folder = cls.enterClassContext(cluster.scratch_folder())
        for number, host in enumerate(HOSTS):
            root = folder / str(number) / 'root'
            root.mkdir(parents=True)
            for name, data in FILES.items():
                (root / name).write_bytes(data)
            server = cls.enterClassContext(servers.tftp(root, host.strip('[]')))
            server.wait_until(lambda host=host: answers(host), 'it answered')

    @ddt.data(*HOSTS)
    def test_a_file_of_several_blocks(self, host):
        found = probes.Probes(60).beginning(f'tftp://{host}/loader.efi')
        self.assertEqual(FILES['loader.efi'][:1024], found)

    @ddt.data(*HOSTS)
    def test_files_that_are_of_no_use(self, host):
        for name, why in (('caf\xe9.efi', 'File not found'), ('empty.efi', 'empty')):
            with self.assertRaisesRegex(probes.Missing, why):
                probes.Probes(60).beginning(f'tftp://{host}/{name}')

    def test_no_server(self):
        with self.assertRaisesRegex(probes.NoAnswer, '^timed out$'):
            probes.Probes(1).beginning('tftp://[::1]:70/loader.efi')

    @ddt.data(('good', 'is there'), ('marked', 'is not an iPXE script'))
    @ddt.unpack
    def test_a_fallback_script_is_read(self, name, verdict):
        url = f'tftp://127.0.0.1/{name}.ipxe'
        CONF.set_override('ipxe_fallback_script', url, group='pxe')
        self.addCleanup(CONF.clear_override, 'ipxe_fallback_script', group='pxe')

        [found] = files.fallback_script(probes.Probes(60))

        self.assertIn(verdict, found.cause)
