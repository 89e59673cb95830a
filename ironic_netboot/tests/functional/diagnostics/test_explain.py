"""``explain`` on a cluster over JSON-RPC, broken in each way that it knows."""

import json
import os

import bcrypt

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.tests.functional.diagnostics import explain_base

SECRET = 'hunter2'
COUNTERS = tuple(
    f'ironic_netboot_{name}' for name in ('request', 'dropped', 'rpc', 'takeover')
)


class ExplainTest(explain_base.ExplainTestCase):
    auth = ('ironic', f'api-{SECRET}')

    @classmethod
    def setUpClass(cls):
        folder = cls.make_cluster(settings=explain_base.PATIENT).folder
        hashed = bcrypt.hashpw(cls.auth[1].encode(), bcrypt.gensalt(4)).decode()
        (folder / 'users').write_text(f'ironic:{hashed}\n')
        cls.policy = folder / 'policy.yaml'
        cls.policy.write_text('{}')
        users = {'http_basic_auth_user_file': folder / 'users'}
        login = dict(zip(('username', 'password'), cls.auth, strict=True))
        settings = {
            'DEFAULT': {'auth_strategy': 'http_basic', **users},
            'json_rpc': {'auth_type': 'http_basic', **users, **login},
            'oslo_policy': {'policy_file': cls.policy},
            'conductor': {'heartbeat_timeout': 3600},
        }
        cls.first, cls.second, cls.stock = (
            cls.cluster.add_host(host.merge(settings, own))
            for own in (
                {'netboot': {'listen_in_combined': True}},
                {},
                {'conductor': {'conductor_group': 'stock'}},
            )
        )
        cls.cluster.start(host.COMBINED, host.CONDUCTOR, host.STOCK_CONDUCTOR)
        cls.wait_for_ring(cls.second)
        cls.healthy = cls.waiting_node(cls.first)

    def set_policy(self, text):
        def write(content):
            later = self.policy.stat().st_mtime + 2
            self.policy.write_text(content)
            os.utime(self.policy, (later, later))

        self.addCleanup(write, '{}')
        write(text)

    def counts(self):
        text = client.fetch(f'{self.first.metrics.url}/metrics').text
        return [line for line in text.splitlines() if line.startswith(COUNTERS)]

    def test_a_healthy_boot(self):
        report = self.over_http(self.healthy.mac)
        self.assertEqual(
            ['skipped'] * 2 + ['ok'] * 9 + ['skipped', 'waiting'],
            [each['status'] for each in report['steps']],
        )
        files = f'{self.first.files.url}/{self.healthy.uuid}'
        self.assert_step(
            report, 'files', 'ok', f'{files}/deploy_kernel', f'{files}/deploy_ramdisk'
        )
        self.assertEqual((True, True), (report['ok'], report['complete']))
        self.assertEqual(report, self.by_command(self.healthy.name))

    def test_the_view_needs_credentials_and_is_not_on_the_listener(self):
        path = f'/v1/netboot_status/{self.healthy.mac}'
        for auth in (None, ('ironic', 'wrong')):
            response = client.fetch(self.first.api.url + path, auth=auth)
            self.assertEqual(401, response.status_code)
        response = client.fetch(self.first.listener.url + path, auth=self.auth)
        self.assertEqual((404, 'Not Found\n'), (response.status_code, response.text))

    def test_the_port_and_the_node(self):
        mac = client.random_mac()
        self.assert_broken(self.over_http(mac), 'port', 'unknown-mac', mac)
        self.assert_broken(self.by_command('nobody'), 'port', 'unknown-node', 'nobody')
        bare = self.api().request('POST', 'nodes', {'driver': 'manual-management'})
        self.assert_broken(self.by_command(bare['uuid'].upper()), 'port', 'no-port')

    def test_the_state_gate_and_a_node_with_no_script(self):
        node = self.enrol(self.first)
        self.assert_broken(self.over_http(node.mac), 'state', 'state', '"manageable"')
        self.api().adopt(node)
        done = self.command(node.mac.replace(':', '-').upper())
        self.assertEqual(1, done.returncode)
        self.assertRegex(
            done.stdout,
            r'\nfailed +state .*\n\nBroken: state\nFix: .*"active" to \[netboot\]',
        )
        report = self.by_command(node.mac, NETBOOT__EXTRA_STATES='active')
        self.assert_broken(report, 'holder', 'no-script')

    def test_policy(self):
        self.set_policy('"baremetal:boot:get_config": "!"')
        self.assert_broken(self.over_http(self.healthy.mac), 'policy', 'policy')
        broken = self.cluster.folder / 'broken.yaml'
        broken.write_text('"unclosed: [')
        report = self.by_command(self.healthy.mac, OSLO_POLICY__POLICY_FILE=broken)
        self.assert_broken(report, 'policy', 'policy-file')

    def test_a_conductor_without_the_plug_in_and_then_none(self):
        process.wait_for(
            lambda: self.stock.name in str(self.api().request('GET', 'conductors')),
            'the stock conductor',
        )
        node = self.waiting_node(conductor_group='stock')
        report = self.over_http(node.mac)
        self.assert_step(report, 'holder', 'warning', 'no holder is on record')
        self.assert_broken(report, 'rpc', 'no-plug-in', self.stock.name)
        self.stock.stop()
        self.assert_broken(self.by_command(node.mac), 'ring', 'no-conductor', '"stock"')

    def test_wrong_rpc_credentials(self):
        report = self.by_command(self.healthy.mac, JSON_RPC__PASSWORD=f'old-{SECRET}')
        self.assert_broken(report, 'rpc', 'conductor-denied', '[json_rpc]')
        self.assertNotIn(SECRET, json.dumps(report))

    def test_a_dead_holder_is_named_and_nothing_is_disturbed(self):
        node = self.waiting_node(self.second)
        before = self.api().show(node), self.counts()
        self.second.kill()
        try:
            reports = [self.over_http(node.mac), self.by_command(node.mac)]
            self.assertEqual(before, (self.api().show(node), self.counts()))
            # A breaker that the reports had opened would say "skipped since".
            line = self.assert_refused(node, 'takeover', retry=True)
            self.assertNotIn('skipped', line)
            self.assertNotEqual(before[1], self.counts())
        finally:
            self.second.start(host.CONDUCTOR)
            self.second.wait()
        for report in reports:
            self.assert_broken(
                *(report, 'rpc', 'conductor-unreachable', f'Start {self.second.name}'),
                f'will ask {self.first.name}',
            )

    def test_a_frozen_holder_with_takeover_off(self):
        node = self.waiting_node(self.second)
        self.second.freeze()
        self.addCleanup(self.second.thaw)
        report = self.by_command(
            node.mac, NETBOOT__RPC_TIMEOUT=0.5, NETBOOT__ENABLE_TAKEOVER=False
        )
        self.assert_broken(
            report, 'rpc', 'conductor-unreachable', 'enable_takeover is off'
        )

    def test_the_script(self):
        node = self.waiting_node(self.first)
        path = self.first.script_path(node.uuid)
        (path.parent / 'deploy_kernel').unlink()
        report = self.over_http(node.mac)
        self.assert_broken(report, 'script', 'files-missing', 'lost deploy_kernel')
        path.write_text(f'set password {SECRET}\n')
        report = self.over_http(node.mac)
        self.assert_broken(report, 'script', 'invalid-script', '#!ipxe')
        self.assertNotIn(SECRET, json.dumps(report))
        path.unlink()
        self.assert_broken(self.over_http(node.mac), 'script', 'files-missing')
        path.mkdir()
        report = self.over_http(node.mac)
        self.assert_broken(report, 'script', 'conductor-error', 'Is a directory')
        self.assertEqual([], self.api().takeovers(node))

    def test_a_boot_interface_without_scripts(self):
        node = self.waiting_node(self.first, boot_interface='pxe')
        report = self.over_http(node.mac)
        self.assertTrue(report['ok'], report)
        self.assert_step(report, 'script', 'skipped', 'pxe')

    def test_the_file_server_is_down(self):
        self.first.file_server.kill()
        self.addCleanup(process.wait_for, self.first.files.accepts, 'the file server')
        self.addCleanup(self.first.file_server.start)
        report = self.over_http(self.healthy.mac)
        self.assert_broken(report, 'files', 'url-unreachable', 'Connection refused')

    def test_the_files_and_their_secrets(self):
        node = self.waiting_node(self.first)
        plain, tls = network.Endpoint('127.0.0.1'), network.Endpoint('127.0.0.1')
        cert, key = self.make_certificate('127.0.0.1')
        server = servers.nginx(
            'signed',
            self.cluster.folder,
            f'listen {plain}; listen {tls} ssl; ssl_certificate {cert}; '
            f'ssl_certificate_key {key}; location /gone {{ return 404; }} '
            'location /empty { return 200 ""; } '
            f'location / {{ if ($arg_temp_url_sig != {SECRET}) {{ return 403; }} '
            'return 200 image; }',
        )
        self.enterContext(server).wait_until(plain.accepts, 'it listened')
        root = f'http://me:{SECRET}@{plain}'
        good = f'{root}/k?temp_url_sig={SECRET}'

        def explain(*lines):
            self.rewrite(self.first, node, *lines)
            report = self.over_http(node.mac)
            self.assertNotIn(SECRET, json.dumps(report))
            return report

        report = explain(f'kernel {good} token={SECRET}', f'initrd {good}', 'boot')
        self.assert_step(report, 'files', 'ok', f'initrd http://***@{plain}/k?***')
        report = explain(f'kernel {good}', f'initrd {good}-expired')
        self.assert_broken(report, 'files', 'url-denied', 'initrd', '403')
        self.assert_broken(explain(f'kernel {root}/gone'), 'files', 'url-broken', '404')
        report = explain(f'kernel {root}/empty')
        self.assert_broken(report, 'files', 'url-broken', 'is empty')
        report = explain(f'kernel {good}', f'initrd {root}/gone ||', 'boot')
        self.assert_step(report, 'files', 'warning', '404')
        report = explain(f'kernel https://{tls}/k?temp_url_sig={SECRET}')
        self.assert_step(report, 'files', 'unchecked', 'certificate')
        report = explain(
            f'set password {SECRET}', f'sanhook iscsi:me:{SECRET}@127.0.0.1::::iqn.a'
        )
        self.assert_step(report, 'files', 'unchecked', 'iqn.a')
        self.assertEqual((True, False), (report['ok'], report['complete']))
        self.assertNotIn(SECRET, self.first.ironic.log())

    def test_the_root_url_leads_elsewhere(self):
        report = self.by_command(
            self.healthy.mac, PXE__IPXE_CONFIG_API_ROOT_URL=self.first.files.url
        )
        self.assert_broken(report, 'endpoint', 'endpoint', '404')

    def test_the_database_refuses(self):
        url = self.cluster.database.url.replace('lab:', f'lab:{SECRET}')
        report = self.by_command(self.healthy.mac, DATABASE__CONNECTION=url)
        self.assert_broken(report, 'port', 'database', 'Access denied')
        self.assertNotIn(SECRET, json.dumps(report))


class ExplainOverRabbitMQTest_matrix(explain_base.ExplainTestCase):
    def test_with_and_without_the_broker(self):
        self.make_cluster('oslo', explain_base.PATIENT).start(host.COMBINED)
        node = self.waiting_node()
        report = self.by_command(node.name, DEFAULT__USE_RPC_FOR_DATABASE=True)
        direct = self.over_http(node.mac)
        self.assertEqual((True, True), (direct['ok'], direct['complete']), direct)
        # An API with this setting leaves no trail, which only the last steps need.
        self.assertEqual(direct['steps'][:-1], report['steps'][:-3])
        self.assert_step(report, 'loader', 'unchecked', 'use_rpc_for_database')
        self.assertTrue(report['ok'], report)

        report = self.by_command(
            node.mac,
            DEFAULT__TRANSPORT_URL=f'rabbit://me:{SECRET}@{network.Endpoint("127.0.0.1")}',
            NETBOOT__RPC_TIMEOUT=0.1,
        )
        self.assert_broken(report, 'rpc', 'conductor-unreachable')
        self.assertNotIn(SECRET, json.dumps(report))

        self.cluster.database.kill()
        self.assert_broken(self.over_http(node.mac), 'port', 'database')
