"""``ironic-netboot loaders`` on Debian's real packages, and ``check`` on its folder."""

import json
import os
import pathlib
import shutil
import subprocess
import unittest

import ddt

from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import packages
from ironic_netboot.lab import process
from ironic_netboot.lab import servers

GRUB = 'usr/lib/grub/x86_64-efi-signed/grubnetx64.efi.signed'
SHIM = 'usr/lib/shim/shimx64.efi.signed'
SETTINGS = {
    'pxe': {'ipxe_config_api_root_url': 'http://192.0.2.6:6386'},
    'netboot': {'grub_use_boot_config_api': True, 'shim_architectures': 'x86_64'},
}


class LoadersTestCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.packages = packages.loaders('amd64')
        names = ['grub-efi-amd64-signed']
        cls.debian_12 = packages.unpacked(
            'grub-bookworm', 'amd64', lambda archive: names, 'bookworm'
        )

    def setUp(self):
        self.scratch = self.enterContext(cluster.scratch_folder())
        self.folder = self.scratch / 'new' / 'loaders'
        self.settings = SETTINGS

    def run_command(self, *words, **settings):
        path = self.scratch / 'ironic.conf'
        path.write_text(host.render(host.merge(self.settings, settings)))
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        return subprocess.run(
            [program, *map(str, words), '--config-file', path],
            capture_output=True,
            text=True,
            umask=0o077,
        )

    def fill(self, *roots, status=0, more=(), **settings):
        flags = [word for root in roots or [self.packages] for word in ('--from', root)]
        done = self.run_command(
            'loaders',
            self.folder,
            '--arch',
            'x86_64',
            '--json',
            *flags,
            *more,
            **settings,
        )
        self.assertEqual(status, done.returncode, done)
        return {each['name']: each for each in json.loads(done.stdout)}

    def assert_is(self, name, source):
        self.assertTrue((self.folder / name).read_bytes() == source.read_bytes(), name)


@ddt.ddt
class CommandTest(LoadersTestCase):
    def test_a_new_folder_and_a_second_run(self):
        names = {'boot.ipxe', 'grub/grub.cfg', 'grub.cfg', 'undionly.kpxe'}
        names |= {'snponly.efi', 'bootx64.efi', 'grubx64.efi'}
        for result in ('written', 'unchanged'):
            found = {name: each['result'] for name, each in self.fill().items()}
            self.assertEqual(dict.fromkeys(names, result), found)
        self.assert_is('bootx64.efi', self.packages / SHIM)
        self.assert_is('grubx64.efi', self.packages / GRUB)
        for path in (self.folder.parent, *self.folder.parent.rglob('*')):
            mode = 0o755 if path.is_dir() else 0o644
            self.assertEqual(mode, path.stat().st_mode & 0o777, path)

    def test_a_sites_own_names(self):
        names = {'uefi_pxe_bootfile_name': 'x64/shim.efi'}
        self.fill(pxe=names | {'uefi_ipxe_bootfile_name': 'ipxe.efi'})
        self.assert_is('x64/shim.efi', self.packages / SHIM)
        self.assert_is('x64/grubx64.efi', self.packages / GRUB)
        self.assert_is('x64/grub.cfg', self.folder / 'grub/grub.cfg')
        thin = self.packages / 'usr/lib/ipxe/snponly.efi'
        self.assertGreater(
            (self.folder / 'ipxe.efi').stat().st_size, thin.stat().st_size
        )

    def test_a_grub_without_http(self):
        old = self.debian_12, self.packages
        remark = self.fill(*old, status=1)['grubx64.efi']['remark']
        self.assertRegex(remark, 'has no HTTP.*--suite trixie')
        self.fill(*old, netboot={'grub_use_boot_config_api': False})
        self.fill()
        self.assertEqual('kept', self.fill(*old)['grubx64.efi']['result'])
        self.assert_is('grubx64.efi', self.packages / GRUB)

    def test_red_hats_places_and_a_missing_loader(self):
        root = self.scratch / 'root'
        (root / 'boot/efi/EFI/redhat').mkdir(parents=True)
        for source, name in ((SHIM, 'shimx64.efi'), (GRUB, 'grubx64.efi')):
            shutil.copy(self.packages / source, root / 'boot/efi/EFI/redhat' / name)
        found = self.fill(root, status=1)
        self.assertEqual('missing', found['snponly.efi']['result'])
        self.assert_is('bootx64.efi', self.packages / SHIM)

    @ddt.data(('grub/grub.cfg', 1), ('snponly.efi', 0), ('grubx64.efi', 1))
    @ddt.unpack
    def test_an_operators_file_is_not_lost(self, name, status):
        (self.folder / 'grub').mkdir(parents=True)
        (self.folder / name).write_text('mine')
        self.assertEqual('kept', self.fill(status=status)[name]['result'])
        self.assertEqual('mine', (self.folder / name).read_text())
        self.assertEqual('written', self.fill(more=['--replace'])[name]['result'])

    def test_grub_without_shim(self):
        found = self.fill(pxe={'uefi_pxe_bootfile_name': 'grubx64.efi'})
        self.assertNotIn('shim', str(found))
        self.assert_is('grubx64.efi', self.packages / GRUB)

    @ddt.data(('../shim.efi', 'begin with a dot'), ('snponly.efi', 'two loaders'))
    @ddt.unpack
    def test_a_name_that_will_not_do(self, name, cause):
        done = self.run_command(
            *('loaders', self.folder, '--from', self.packages),
            pxe={'uefi_pxe_bootfile_name': name},
        )
        self.assertEqual((1, ''), (done.returncode, done.stdout))
        self.assertIn(cause, done.stderr)
        self.assertFalse(self.folder.parent.exists())

    def test_both_architectures_through_apt_matrix(self):
        done = self.run_command(
            'loaders', '--suite', 'trixie', netboot={'loaders_dir': self.folder}
        )
        self.assertEqual(0, done.returncode, done)
        self.assertIn('aarch64:ipxe-arm64.efi', done.stdout)
        for name in ('ipxe-arm64.efi', 'bootaa64.efi', 'grubaa64.efi', 'grubx64.efi'):
            image = (self.folder / name).read_bytes()
            machine = image[image.index(b'PE\0\0') + 4 :][:2]
            self.assertEqual(b'\x64\x86' if 'x64' in name else b'\x64\xaa', machine)


class CheckTest(LoadersTestCase):
    def setUp(self):
        super().setUp()
        self.enterContext(network.private_namespace())
        address = network.Bridge().gateway
        web = network.Endpoint(address)
        database = {'connection': f'sqlite:///{self.scratch}/none'}
        self.settings = host.merge(
            SETTINGS,
            {
                'DEFAULT': {'rpc_transport': 'none'},
                'database': database,
                'dhcp': {'dhcp_provider': 'none'},
                'deploy': {'http_url': web.url},
                'pxe': {
                    'boot_retry_timeout': 600,
                    'tftp_server': address,
                    'ipxe_config_api_root_url': web.url,
                },
                'kea': {'loader_url': web.url},
            },
        )
        self.fill()
        self.enterContext(servers.tftp(self.folder, address))
        nginx = self.enterContext(servers.file_server(self.folder, web))
        nginx.wait_until(web.accepts, 'it listened')
        self.places = f'tftp://{address}', web.url

    def check(self, **settings):
        report = json.loads(self.run_command('check', '--json', **settings).stdout)
        return {each['check']: each for each in report['checks']}

    def assert_says(self, found, result, *texts):
        self.assertEqual(result, found['result'], found)
        for text in texts:
            self.assertIn(text, found['details'])

    def test_each_file_on_the_way_to_the_api(self):
        shims = [f'{each}/bootx64.efi' for each in self.places]
        self.assert_says(self.check()['Loaders'], 0, *shims)

        found = self.check(
            netboot={'retry_period': 9, 'grub_fallback_config': 'no.cfg'}
        )
        self.assert_says(found['Loaders'], 1, 'made from other settings')
        self.assert_says(found['Fallback script'], 2, 'no.cfg cannot be fetched')

        found = self.check(pxe={'boot_retry_timeout': None})
        self.assert_says(found['Loaders'], 1, 'waits for ever')

        shutil.copy(self.debian_12 / GRUB, self.folder / 'grubx64.efi')
        pathlib.Path(self.folder, 'grub/grub.cfg').write_text('source other.conf\n')
        texts = [f'GRUB {each}/grubx64.efi has no HTTP' for each in self.places]
        self.assert_says(self.check()['Loaders'], 2, 'does not ask the API', *texts)

        os.unlink(self.folder / 'grubx64.efi')
        self.assert_says(self.check()['Loaders'], 2, 'grubx64.efi is missing')
