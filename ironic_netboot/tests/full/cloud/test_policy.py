"""Who may use our routes, with tokens from a real Keystone."""

import dataclasses
import json
import subprocess

import ddt

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import keystone
from ironic_netboot.lab import network
from ironic_netboot.lab import openstack
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base

# Each is an API process of its own, on the one database.
SITES = {
    'default': {},
    'elevated': {'DEFAULT': {'rbac_service_role_elevated_access': True}},
    'legacy': {'oslo_policy': {'enforce_new_defaults': False}},
}

# Role, scope, and the status of the reports on each of SITES. The projects
# "owner" and "lessee" are that to the node.
TABLE = (
    ('admin', 'system', (200, 200, 200)),
    ('member', 'system', (200, 200, 200)),
    ('reader', 'system', (200, 200, 200)),
    ('service', 'system', (200, 200, 200)),
    ('other', 'system', (403, 403, 403)),
    ('service', 'service', (403, 200, 403)),
    ('reader', 'service', (403, 403, 403)),
    ('service', 'owner', (403, 403, 403)),
    ('admin', 'owner', (403, 403, 200)),
    ('member', 'owner', (403, 403, 403)),
    ('reader', 'owner', (403, 403, 403)),
    ('reader', 'lessee', (403, 403, 403)),
    ('reader', 'stranger', (403, 403, 403)),
    ('admin', 'stranger', (403, 403, 200)),
    ('admin', 'domain', (403, 403, 403)),
)


class KeystoneTestCase(base.ClusterTestCase):
    @classmethod
    def start_site(cls, *more_apis):
        """One combined host, which finds its own URL in the catalog."""
        cls.enterClassContext(network.private_namespace())
        cls.keystone = cls.enterClassContext(keystone.Keystone())
        cls.make_cluster(net=network.Bridge()).auth = cls.keystone.admin
        cls.host = cls.cluster.add_host()
        for settings in more_apis:
            cls.cluster.add_host(settings)
        user = cls.keystone.add_service('ironic', 'baremetal', cls.host.api.url)
        cls.policy_file = cls.cluster.folder / 'policy.yaml'
        cls.policy_file.write_text('{}\n')
        for member in cls.cluster.hosts:
            member.configure(
                openstack.behind_keystone(user),
                {
                    'oslo_policy': {'policy_file': cls.policy_file},
                    'pxe': {
                        'ipxe_config_api_root_url': None,
                        'tftp_server': member.api.host,
                    },
                },
            )
        cls.cluster.start(host.COMBINED, *[host.STOCK_API] * len(more_apis))
        cls.node = cls.waiting_node()
        tenants = {each: cls.keystone.project_id(each) for each in ('owner', 'lessee')}
        cls.api().update(cls.node, tenants)
        cls.reports = ('netboot_status', f'netboot_status/{cls.node.mac}')

    def get(self, path, member=None, token=None, **options):
        headers = {'X-OpenStack-Ironic-API-Version': 'latest'}
        headers |= {'X-Auth-Token': token} if token else {}
        url = f'{(member or self.host).api.url}/v1/{path}'
        return client.fetch(
            url, headers=headers | options.pop('headers', {}), **options
        )


@ddt.ddt
class PolicyTest(KeystoneTestCase):
    @classmethod
    def setUpClass(cls):
        cls.start_site(*list(SITES.values())[1:])
        cls.sites = dict(zip(SITES, cls.cluster.hosts, strict=True))
        cls.users = {
            (role, scope): cls.keystone.add_user(
                f'{role}-of-{scope}',
                role,
                project=None if scope in ('system', 'domain') else scope,
                on_domain=scope == 'domain',
            )
            for role, scope, _ in TABLE
        }

    def override(self, rule, check):
        self.addCleanup(self.policy_file.write_text, '{}\n')
        self.policy_file.write_text(json.dumps({rule: check}))

    def wait_for_status(self, status, path, token=None):
        process.wait_for(
            lambda: self.get(path, token=token).status_code == status,
            f'{path} to answer {status}',
            timeout=10,
        )

    @ddt.named_data(*[(f'{row[0]}_of_{row[1]}', *row) for row in TABLE])
    def test_reports(self, role, scope, statuses):
        token = self.users[role, scope].token
        for (name, member), status in zip(self.sites.items(), statuses, strict=True):
            for path in self.reports:
                answer = self.get(path, member, token)
                self.assertEqual(status, answer.status_code, (name, path, answer.text))
                self.assertEqual(status == 200, self.node.uuid in answer.text)
            # The manual says that they go to those who may list the conductors.
            self.assertEqual(
                status == 200, self.get('conductors', member, token).ok, name
            )

    def test_owner_and_lessee_are_that_to_ironic(self):
        node = f'nodes/{self.node.uuid}'
        self.assertEqual(200, self.ask(self.node).status_code)
        for project, of_node, of_trail in (
            ('owner', 200, 200),
            ('lessee', 200, 403),
            ('stranger', 404, 404),
        ):
            token = self.users['reader', project].token
            self.assertEqual(
                (of_node, of_trail),
                tuple(
                    self.get(path, token=token).status_code
                    for path in (node, f'{node}/history')
                ),
                project,
            )

    def test_a_refusal_does_not_tell_whether_a_mac_is_enrolled(self):
        token = self.users['reader', 'stranger'].token
        answers = {
            (answer.status_code, answer.text)
            for mac in (self.node.mac, client.random_mac(), 'no-mac')
            for answer in [self.get(f'netboot_status/{mac}', token=token)]
        }
        self.assertEqual([403], [status for status, _ in answers])

    def revoked_token(self):
        token = dataclasses.replace(self.users['admin', 'system']).token
        url = f'{self.keystone.url}/auth/tokens'
        headers = {'X-Auth-Token': token, 'X-Subject-Token': token}
        self.assertEqual(204, client.fetch(url, 'DELETE', headers=headers).status_code)
        return token

    def test_reports_need_a_valid_token(self):
        # What Keystone's middleware tells the application about a valid one.
        claims = {
            'X-Identity-Status': 'Confirmed',
            'X-Roles': 'admin,reader',
            'OpenStack-System-Scope': 'all',
        }
        for token in (None, 'not-a-token', self.revoked_token()):
            for path in self.reports:
                answer = self.get(path, token=token, headers=claims)
                self.assertEqual(401, answer.status_code, path)

    def test_boots_are_the_same_for_everybody(self):
        tokens = ['not-a-token', *(user.token for user in self.users.values())]
        script = f'boot/{self.node.mac}/boot.ipxe'
        self.assert_boots(self.node, self.get(script), self.host)
        for path, status in (
            (script, 200),
            ('boot/boot.ipxe', 200),
            ('boot/health', 200),
            (f'boot/{client.random_mac()}/boot.ipxe', 404),
        ):
            expected = status, self.get(path).text
            for token in (None, *tokens):
                answer = self.get(path, token=token)
                self.assertEqual(expected, (answer.status_code, answer.text), path)

    def test_no_token_satisfies_the_rule_of_boots(self):
        script = f'boot/{self.node.mac}/boot.ipxe'
        self.addCleanup(self.wait_for_status, 200, script)
        self.override('baremetal:boot:get_config', 'role:admin')
        self.wait_for_status(404, script, self.keystone.admin.token)

    def test_the_manual_s_rule_admits_a_monitoring_role(self):
        token = self.keystone.add_user('monitor', 'monitor', project='watch').token
        self.addCleanup(self.wait_for_status, 403, self.reports[0], token)
        self.override(
            'baremetal:boot:get_status',
            'rule:baremetal:conductor:get or '
            f'(role:monitor and project_id:{self.keystone.project_id("watch")})',
        )
        for path in self.reports:
            self.wait_for_status(200, path, token)
            self.wait_for_status(200, path, self.users['reader', 'system'].token)
            self.wait_for_status(403, path, self.users['reader', 'owner'].token)


class CommandTest(KeystoneTestCase):
    @classmethod
    def setUpClass(cls):
        cls.start_site()
        cls.host.http_root.chmod(0o755)
        site.copy_loaders(cls.host.http_root)
        cls.enterClassContext(servers.tftp(cls.host.http_root, cls.host.api.host))

    def command(self, *arguments, **settings):
        config = self.cluster.folder / 'command.conf'
        config.write_text(host.render(host.merge(self.host.settings, settings)))
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        done = subprocess.run(
            [program, *arguments, '--config-file', config],
            capture_output=True,
            text=True,
        )
        output = done.stdout + done.stderr
        self.assertNotIn(self.host.settings['json_rpc']['password'], output)
        self.assertNotIn('Traceback', output)
        return done.returncode, output

    def test_check(self):
        status, output = self.command('check', netboot={'extra_states': 'active'})
        self.assertEqual(0, status, output)
        for title in ('Middleware', 'Root URLs', 'Agent endpoint', 'Conductors'):
            self.assertRegex(output, rf'Check: {title} +\|\n\| Result: Success')

    def test_explain(self):
        status, output = self.command('explain', self.node.name)
        self.assertEqual(0, status, output)
        for step in ('rpc', 'script', 'files', 'endpoint'):
            self.assertRegex(output, rf'(?m)^ok +{step} ')

    def test_status(self):
        status, output = self.command('status')
        self.assertEqual(0, status, output)
        self.assertRegex(output, rf'{self.host.name} +serving')
        self.assertRegex(output, rf'{self.node.name} +inspect wait')

    def test_explain_names_credentials_that_keystone_refuses(self):
        wrong = {'password': 'wrong'}
        status, output = self.command('explain', self.node.name, json_rpc=wrong)
        self.assertEqual(1, status, output)
        self.assertIn('Broken: conductor-denied', output)

    def test_a_keystone_out_of_reach_is_no_lost_conductor(self):
        closed = {'auth_url': network.Endpoint('127.0.0.1').url}
        for arguments in (['explain', self.node.name], ['check']):
            status, output = self.command(*arguments, json_rpc=closed)
            self.assertNotEqual(0, status, output)
            self.assertRegex(output, '[Ss]tart[ |\n]+Keystone')
        _, output = self.command('status', json_rpc=closed)
        self.assertRegex(output, rf'{self.host.name} +busy')


class OutageTest(KeystoneTestCase):
    def test_boots_go_on_with_the_tokens_at_hand(self):
        self.start_site()
        self.assert_boots(self.node, self.ask(self.node), self.host)
        root_script = self.get('boot/boot.ipxe').text
        self.keystone.server.kill()
        self.assert_boots(self.node, self.ask(self.node), self.host)
        self.assertEqual(root_script, self.get('boot/boot.ipxe').text)
        self.assertEqual(200, self.get('boot/health').status_code)
