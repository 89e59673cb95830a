import threading
from unittest import mock

import ddt
from ironic.common import exception
from keystoneauth1 import fixture as token_fixture
from keystonemiddleware import fixture as keystone_fixture
from oslo_config import cfg
from oslo_policy import generator

from ironic_netboot.api.controllers.v1 import netboot_status
from ironic_netboot.compat import rpcapi
from ironic_netboot.diagnostics import explain
from ironic_netboot.serving import policy
from ironic_netboot.tests.unit import base

URL = f'/v1/netboot_status/{base.MAC}'


@ddt.ddt
class KeystoneTest(base.TestCase):
    """Keystone's real middleware, with its own fixture in place of the server."""

    def setUp(self):
        super().setUp()
        self.config(auth_strategy='keystone')
        self.tokens = self.useFixture(keystone_fixture.AuthTokenFixture())
        self.make_app()  # The middleware registers its options.
        self.config(group='keystone_authtoken', www_authenticate_uri='http://127.0.0.1')
        self.app = self.make_app()
        self.make_node('available', owner='tenant')

    @ddt.data(
        ('reader', None, 200),
        ('other', None, 403),
        ('reader', 'tenant', 403),
        ('admin', 'tenant', 403),
    )
    @ddt.unpack
    def test_only_system_readers(self, role, project, status):
        token = token_fixture.V3Token(project_id=project)
        if project is None:
            token.set_system_scope()
        token.add_role(name=role)
        headers = {'X-Auth-Token': self.tokens.add_token(token)}
        response = self.app.get(URL, headers=headers, status=status)
        self.assertEqual(status == 200, 'available' in response.text)
        self.app.get('/v1/netboot_status', headers=headers, status=status)

    def test_a_domain_s_token_is_forbidden(self):
        token = token_fixture.V3Token(domain_id='default')
        token.add_role(name='admin')
        headers = {'X-Auth-Token': self.tokens.add_token(token)}
        self.app.get(URL, headers=headers, status=403)
        self.app.get('/v1/netboot_status', headers=headers, status=403)

    @ddt.data(('admin', 200), ('member', 403))
    @ddt.unpack
    def test_ironic_s_old_defaults(self, role, status):
        self.config(group='oslo_policy', enforce_new_defaults=False)
        token = token_fixture.V3Token(project_id='tenant')
        token.add_role(name=role)
        headers = {'X-Auth-Token': self.tokens.add_token(token)}
        self.app.get(URL, headers=headers, status=status)

    def test_no_token(self):
        self.app.get(URL, status=401)
        self.app.get('/v1/netboot_status', status=401)
        self.app.get(URL.removeprefix('/v1'), status=401)


@ddt.ddt
class ViewTest(base.ApiTestCase):
    @ddt.data(
        '52-54-00-AB-CD-01', '5254.00ab.cd01', f'{base.MAC}?mac=1', f'{base.MAC}/'
    )
    def test_spellings(self, text):
        node = self.make_node('available')
        response = self.app.get(f'/v1/netboot_status/{text}')
        self.assertEqual(node.uuid, response.json['node_uuid'])
        self.assertEqual('no-store', response.headers['Cache-Control'])

    def test_bad_requests(self):
        response = self.app.get('/v1/netboot_status/node-1', status=400)
        self.assertIn('MAC', response.json['error_message'])
        for method, url in (
            ('POST', '/v1/netboot_status'),
            ('GET', f'{URL}/more'),
            ('POST', URL),
            ('DELETE', URL),
        ):
            self.app.request(url, method=method, status=(400, 404, 405))

    def test_few_reports_run_at_once(self):
        self.patch(netboot_status, 'MAX_REPORTS', 1)
        app, real = self.make_app(), explain.Explainer.explain
        answers = []

        def ask_meanwhile(explainer, mac):
            other = threading.Thread(
                target=lambda: answers.append(app.get(URL, status='*'))
            )
            other.start()
            other.join()
            return real(explainer, mac)

        with mock.patch.object(explain.Explainer, 'explain', ask_meanwhile):
            app.get(URL, status=200)
        self.assertEqual([429], [each.status_code for each in answers])
        app.get(URL, status=200)

    @ddt.data(
        ('clean failed', 'last_error'),
        ('rescue', 'extra_states'),
        ('enroll', 'Start'),
    )
    @ddt.unpack
    def test_the_fix_follows_the_state(self, state, word):
        self.make_node(state)
        self.assertIn(word, self.app.get(URL).json['fix'])

    @ddt.data('deploying', 'clean hold', 'deleting')
    def test_a_node_whose_conductor_is_at_work_is_not_broken(self, state):
        self.make_node(state, reservation='conductor-a')
        self.assertIsNone(self.app.get(URL).json['cause'])

    def test_a_node_that_moves_on_during_the_walk_is_walked_again(self):
        node = self.make_node('inspect wait', reservation='conductor-a')

        def end_the_wait(*args, **kwargs):
            self.set_state(node, 'inspecting')
            raise exception.NotFound('the script is gone')

        self.manager.get_boot_config = end_the_wait
        self.assertIsNone(self.app.get(URL).json['cause'])

    def test_a_fault_in_the_call_is_not_taken_for_an_answer(self):
        self.make_node()
        self.manager.get_boot_config = mock.Mock(
            side_effect=rpcapi.ConductorError('no http://me:pw@host/')
        )
        last = self.app.get(URL).json['steps'][-1]
        self.assertEqual(('rpc', 'conductor-error'), (last['name'], last['cause']))
        self.assertIn('http://***@host/', last['detail'])

    def test_a_rule_that_changes_during_the_walk(self):
        self.make_node()
        with mock.patch.object(policy.Rule, 'allows', side_effect=[True, False]):
            self.assertEqual('changed', self.app.get(URL).json['cause'])

    def test_a_node_named_as_a_mac_is_found_by_the_command_alone(self):
        node = self.make_node('available', name='aabbccddeeff')
        self.assertEqual(node.uuid, explain.Explainer().explain(node.name).node_uuid)
        report = self.app.get(f'/v1/netboot_status/{node.name}').json
        self.assertEqual('unknown-mac', report['cause'])


class SampleTest(base.TestCase):
    def test_the_rule_is_in_the_sample_policy(self):
        path = self.folder / 'sample.yaml'
        generator.generate_sample(
            ['--namespace', 'ironic_netboot', '--output-file', str(path)],
            cfg.ConfigOpts(),
        )
        self.assertIn(
            '"baremetal:boot:get_status": "(role:reader and system_scope:all)',
            path.read_text(),
        )
