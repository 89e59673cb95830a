"""The nginx and Apache snippets, before an Ironic that has no authentication.

That Ironic and a listener are started as the systemd units say.
"""

import contextlib
import http.client
import socket
import subprocess
import unittest

import ddt

from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import servers
from ironic_netboot.tests import served
from ironic_netboot.tests.functional.recipes import recipes_base

UNITS = (host.COMBINED, host.CONDUCTOR, host.LISTENER)
IRONIC = network.Endpoint('127.0.0.1', 6385)
MAC = '52-54-00-ab-cd-01'
UP = (
    *('..', '%2e%2e', '.%2E', '%252e%252e', '..;', '..%00', '..%20', '...'),
    *('%c0%ae%c0%ae', '%ef%bc%8e%ef%bc%8e'),
)
SLASHES = ('/', '//', '/./', '%2f', '%252f', '\\', '%5c')
OTHER_ROUTES = [
    *('/', '/v1', '/v1/', '/v1/nodes', '/nodes', '/v1/lookup', '/baremetal/v1/nodes'),
    *('/v1/boot', '/v1/boot/', '/v1/boot.json', '/v1/bootstrap', '/V1/BOOT/boot.ipxe'),
    f'/v1/netboot_status/{MAC}',
    f'{IRONIC.url}/v1/nodes',
    f'{IRONIC.url}/v1/boot/../nodes',
    *(f'/v1/nodes{mark}/v1/boot/boot.ipxe' for mark in ('', '?', '#', ';', '%3f')),
    '/v1/boot/boot.ipxe%0a',
    '/v1/boot/boot.ipxe%20HTTP/1.1%0d%0aHost:x%0d%0a%0d%0aGET%20/v1/nodes',
    *(
        slash.join([start, *[up] * depth, 'nodes'])
        for start, depth in (('/v1/boot', 1), (f'/v1/boot/{MAC}', 2))
        for up in UP
        for slash in SLASHES
    ),
]
# These normalize to a boot path, but as they stand they name another route.
DETOURS = [
    '/v1/nodes/../boot/boot.ipxe',
    '/v1/nodes/%2e%2e/boot/boot.ipxe',
    '//v1/boot/boot.ipxe',
    '/v1/%62oot/boot.ipxe',
    '/v1/boot/boot.ipxe?/../../nodes',
]


def read_unit(name):
    return (recipes_base.ETC / f'systemd/{name}.service').read_text()


def send(server, target, method='GET', source='192.0.2.1', **options):
    """Unlike requests, http.client leaves the path as it is spelled."""
    connection = http.client.HTTPConnection(server.host, server.port, 60, (source, 0))
    with contextlib.closing(connection):
        connection.request(method, target, **options)
        response = connection.getresponse()
        response.body = response.read()
        return response


def from_ironic(response):
    return 'Openstack-Request-Id' in response.headers


@ddt.ddt
class UnitFileTest(unittest.TestCase):
    @ddt.data(*UNITS)
    def test_systemd_has_no_complaint(self, name):
        path = self.enterContext(cluster.scratch_folder()) / f'{name}.service'
        path.write_text(
            read_unit(name).replace('/usr/local/bin', str(recipes_base.BIN))
        )
        done = subprocess.run(
            ['systemd-analyze', 'verify', path], capture_output=True, text=True
        )
        # A misspelt key is only a warning.
        self.assertNotIn(path.name, done.stderr)
        self.assertEqual(0, done.returncode, done.stderr)


@ddt.ddt
class ProxyTest(recipes_base.RecipeTestCase):
    @classmethod
    def setUpClass(cls):
        netboot = {'allowed_networks': '192.0.2.0/24', 'trusted_proxies': '127.0.0.1'}
        cls.make_site('json-rpc', {'netboot': netboot})
        cls.hosts = {name: cls.cluster.add_host() for name in UNITS}
        cls.front = cls.hosts[host.COMBINED]
        cls.front.api = IRONIC
        cls.front.configure(cls.front.own_settings())
        cls.notices = {name: cls.start_unit(name) for name in UNITS}
        cls.wait_for_conductor(cls.front, IRONIC)
        cls.holder = cls.hosts[host.CONDUCTOR]
        cls.wait_for_conductor(cls.holder)
        cls.wait_for_ring(cls.front, cls.holder)
        cls.node = cls.waiting_node(cls.holder)
        cls.start_proxies()

    @classmethod
    def start_unit(cls, name):
        member = cls.hosts[name]
        unit = read_unit(name).replace('/usr/local/bin', str(recipes_base.BIN))
        unit = unit.replace('/etc/ironic', str(member.folder))
        notices = cls.enterClassContext(
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        )
        notices.bind(str(member.folder / 'notify'))
        notices.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        notices.settimeout(120)
        env = {'NOTIFY_SOCKET': notices.getsockname()}
        cls.launch(member, recipes_base.exec_start(unit), env)
        return notices

    @classmethod
    def start_proxies(cls):
        folder = cls.cluster.folder
        nginx, apache = (network.Endpoint('127.0.0.1') for _ in range(2))
        cls.proxies = {'nginx': nginx, 'apache': apache}
        snippet = recipes_base.ETC / 'nginx/ironic-netboot.conf'
        block = f'listen {nginx}; include "{snippet}";'
        cls.serve(servers.nginx('proxy', folder, block), nginx)
        snippet = recipes_base.ETC / 'apache/ironic-netboot.conf'
        # DevStack has such a rule outside every virtual host.
        text = (
            f'Listen {apache}\nProxyPass /baremetal {IRONIC.url}\n'
            f'<VirtualHost {apache}>\nInclude "{snippet}"\n</VirtualHost>\n'
        )
        modules = ('proxy', 'proxy_http', 'rewrite')
        cls.serve(recipes_base.apache(folder, modules, text), apache)

    @ddt.data(*UNITS)
    def test_a_units_main_process_says_that_it_is_ready(self, name):
        message, [(_, _, sender)], _, _ = self.notices[name].recvmsg(100, 100)
        self.assertEqual(b'READY=1', message)
        self.assertEqual(self.hosts[name].ironic.pid, memoryview(sender).cast('i')[0])

    def test_the_listeners_unit_serves(self):
        member = self.hosts[host.LISTENER]
        member.ironic.wait_until(member.listener.accepts, 'it listened')
        url = f'{member.listener.url}/v1/boot/{self.node.mac}/boot.ipxe'
        self.assert_boots(self.node, client.fetch_patiently(url, 120), self.holder)

    @ddt.data('nginx', 'apache')
    def test_boot_requests_pass(self, name):
        proxy, mac = self.proxies[name], self.node.mac
        script = self.holder.script_path(self.node.uuid).read_bytes()
        digits = mac.replace(':', '')
        for spelling in (
            *(mac, mac.upper(), mac.replace(':', '%3A'), digits),
            '01-' + mac.replace(':', '-'),
            f'{digits[:4]}.{digits[4:8]}.{digits[8:]}',
        ):
            response = self.send_patiently(proxy, f'/v1/boot/{spelling}/boot.ipxe')
            self.assertEqual(200, response.status, spelling)
            self.assertEqual(script, served.as_on_disk(response.body), spelling)
        self.assertEqual(b'OK\n', send(proxy, '/v1/boot/health').body)
        self.assertEqual(200, send(proxy, '/v1/boot/boot.ipxe', 'HEAD').status)
        response = send(proxy, f'/v1/boot/{MAC}/boot.ipxe')
        self.assertEqual((404, b'Not Found\n'), (response.status, response.body))

    def send_patiently(self, proxy, target):
        def final_answer():
            response = send(proxy, target)
            return None if 'Retry-After' in response.headers else response

        return self.front.ironic.wait_until(final_answer, 'it answered')

    @ddt.data('nginx', 'apache')
    def test_no_spelling_reaches_another_route(self, name):
        self.assertEqual(200, send(IRONIC, '/v1/nodes').status)
        for target in ('/v1/nodes', '/v1/bootstrap', '/v1/nodes/../boot/boot.ipxe'):
            self.assertTrue(from_ironic(send(IRONIC, target)), target)
        for target in OTHER_ROUTES:
            response = send(self.proxies[name], target)
            self.assertIn(response.status, (400, 404), target)
            self.assertFalse(from_ironic(response), target)

    @ddt.data('nginx', 'apache')
    def test_ironic_gets_the_path_that_was_matched(self, name):
        root_script = send(IRONIC, '/v1/boot/boot.ipxe').body
        self.assertTrue(root_script.startswith(b'#!ipxe'))
        for target in DETOURS:
            self.assertEqual(root_script, send(self.proxies[name], target).body, target)

    @ddt.data('nginx', 'apache')
    def test_other_methods_stop_at_the_proxy(self, name):
        for method in ('POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'):
            response = send(self.proxies[name], '/v1/boot/boot.ipxe', method)
            self.assertEqual(404, response.status)
            self.assertIn(b'<html>', response.body)

    @ddt.data(('nginx', 200), ('apache', 404))
    @ddt.unpack
    def test_a_body_is_no_second_request(self, name, status):
        request = b'DELETE /v1/nodes/none HTTP/1.1\r\nHost: lab\r\n\r\n'
        # An iterator is sent in chunks.
        for body in (request, iter([request])):
            response = send(self.proxies[name], '/v1/boot/boot.ipxe', body=body)
            self.assertEqual(status, response.status)
        self.assertNotIn('/v1/nodes/none', self.front.ironic.log())

    @ddt.data('nginx', 'apache')
    def test_a_client_cannot_claim_an_allowed_address(self, name):
        response = send(
            self.proxies[name],
            '/v1/boot/boot.ipxe',
            source='127.0.0.9',
            headers={'X-Forwarded-For': '192.0.2.1'},
        )
        self.assertEqual((404, b'Not Found\n'), (response.status, response.body))
