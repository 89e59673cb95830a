"""The listener serves its folder of loaders, and GRUB's requests."""

import http.client
import os

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.listener import loader_files
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional.diagnostics import explain_base

LOADER = b'MZ' + os.urandom(3 * 2**20)


class LoaderFilesTest(explain_base.ExplainTestCase):
    @classmethod
    def setUpClass(cls):
        settings = {'netboot': {'grub_use_boot_config_api': True}}
        cls.make_cluster(settings=host.merge(settings, explain_base.PATIENT))
        cls.loaders = cls.cluster.folder / 'loaders'
        (cls.loaders / 'grub').mkdir(parents=True)
        (cls.loaders / 'grubx64.efi').write_bytes(LOADER)
        cls.cluster.add_host()
        options = {'workers': 1, 'loaders_dir': cls.loaders}
        options |= {'allowed_networks': '127.0.0.1', 'trusted_proxies': '127.0.0.1'}
        cls.front = cls.cluster.add_host({'netboot': options})
        cls.cluster.start(host.COMBINED, host.LISTENER)

    def get(self, path, method='GET', **headers):
        """Not with requests, which would tidy the path."""
        link = http.client.HTTPConnection('127.0.0.1', self.front.listener.port, 60)
        self.addCleanup(link.close)
        link.request(method, path, headers=headers)
        response = link.getresponse()
        return response.status, response.read(), response.headers

    def test_a_rack_gets_the_loader(self):
        for status, body, _ in base.in_parallel(self.get, ['//grubx64.efi'] * 20):
            self.assertTrue((status, body) == (200, LOADER))
        _, body, headers = self.get('/grubx64.efi', 'HEAD')
        self.assertEqual(
            (b'', 'application/efi', str(len(LOADER))),
            (body, headers['Content-Type'], headers['Content-Length']),
        )

    def test_a_changed_file_is_served_at_once(self):
        for content in (b'one', b'other'):
            (self.loaders / 'grub/grub.cfg').write_bytes(content)
            self.assertEqual((200, content), self.get('/grub/grub.cfg')[:2])

    def test_nothing_else_is_served(self):
        outside = self.front.config_path
        (self.loaders / 'link').symlink_to(outside)
        (self.loaders / 'folder').symlink_to(outside.parent)
        (self.loaders / '.hidden').write_text('x')
        os.mkfifo(self.loaders / 'pipe')
        (self.loaders / 'large').write_bytes(bytes(loader_files.MAX_BYTES + 1))
        for path in (
            *('/', '/grub', '/none', '/link', '/folder/ironic.conf', '/.hidden'),
            *('/pipe', '/large', '/grubx64.efi%00', f'/{outside}', '/' + 'a' * 300),
            *('/../host2/ironic.conf', '/grub/%2e%2e/%2e%2e/host2/ironic.conf'),
        ):
            self.assertEqual((404, b'Not Found\n'), self.get(path)[:2], path)
        self.assertEqual(404, self.get('/grubx64.efi', 'POST')[0])
        foreign = {'X-Forwarded-For': '198.51.100.1'}
        self.assertEqual(404, self.get('/grubx64.efi', **foreign)[0])

    def test_a_grub_node_leaves_a_trail_and_is_explained(self):
        node = self.waiting_node(boot_interface='pxe')
        status, body, _ = self.get(f'/v1/boot/{node.mac}/grub.cfg?failed=download')
        self.assertEqual(200, status)
        self.assertIn(f'netboot.node={node.name}', body.decode())
        process.wait_for(
            lambda: 'reported a failed download' in str(self.over_http(node.mac)),
            'the trail',
        )
        report = self.over_http(node.mac)
        self.assert_step(report, 'script', 'ok', 'a GRUB script')
        self.assert_step(report, 'files', 'ok', 'deploy_kernel', 'deploy_ramdisk')

    def test_grub_reads_the_length_of_a_404(self):
        for endpoint in (self.front.listener, self.cluster.hosts[0].api):
            url = f'{endpoint.url}/v1/boot/{client.random_mac()}/grub.cfg'
            response = client.fetch(url)
            self.assertEqual(
                (404, '# Not Found\n'), (response.status_code, response.text)
            )
            self.assertIn('Content-Length', list(response.headers)[1:])
