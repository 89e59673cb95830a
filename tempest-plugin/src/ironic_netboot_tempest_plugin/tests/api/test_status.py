"""The reports at ``/v1/netboot_status``, and who gets them."""

from typing import Any

from tempest import config
from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import data_utils

from ironic_netboot_tempest_plugin.tests import base

CONF = config.CONF


class ReportTest(base.NetbootTest):
    @decorators.attr(type='smoke')
    @decorators.idempotent_id('0cb5185d-46b5-4d67-90aa-be9a3fbf0997')
    def test_a_conductor_is_serving(self) -> None:
        conductors = self.netboot.show_survey()['conductors']
        self.assertIn('serving', [each['verdict'] for each in conductors], conductors)

    @decorators.idempotent_id('a753dfc5-d279-4db1-9f25-41aedfcedb07')
    def test_a_mac_leads_to_its_node(self) -> None:
        node, mac = self.enrol()
        for spelling in (mac, mac.replace(':', '-').upper()):
            report = self.netboot.show_report(spelling)
            self.assertEqual(node['uuid'], report['node_uuid'])
            self.assertEqual([mac], report['macs'])

    @decorators.attr(type='negative')
    @decorators.idempotent_id('45fced98-b622-49b7-8274-4bf77c007484')
    def test_unknown_mac(self) -> None:
        report = self.netboot.show_report(data_utils.rand_mac_address())
        self.assertEqual((False, None), (report['ok'], report['node_uuid']))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('39964a5e-c187-4c18-90fa-cf4c13bebd5d')
    def test_malformed_mac(self) -> None:
        self.assertRaises(exceptions.BadRequest, self.netboot.show_report, 'no-mac')


class PolicyTest(base.NetbootTest):
    """The default of ``baremetal:boot:get_status``."""

    def setUp(self) -> None:
        super().setUp()
        self.node, mac = self.enrol()
        self.paths = ('netboot_status', f'netboot_status/{mac}')

    def assert_answers(self, status: int, token: str | None) -> None:
        for path in self.paths:
            # Keystone's middleware also refuses routes that do not exist.
            self.assertEqual(200, self.netboot.ask_api(path, self.netboot.token).status)
            self.assertEqual(status, self.netboot.ask_api(path, token).status, path)

    def assert_user_gets(self, status: int, user: Any) -> None:
        self.assert_answers(status, user.auth_provider.get_token())

    def give_node_to(self, user: Any, field: str) -> None:
        project = user.credentials.project_id
        patch = [{'op': 'add', 'path': f'/{field}', 'value': project}]
        self.client.update_node(self.node['uuid'], patch)
        _, seen = user.baremetal.BaremetalClient().show_node(self.node['uuid'])
        self.assertEqual(project, seen[field])

    @decorators.idempotent_id('82e424e0-ab6d-4da2-843f-0aee40956568')
    def test_system_admin(self) -> None:
        self.assert_user_gets(200, self.os_system_admin)

    @decorators.idempotent_id('2d9d6fd5-10ba-4f02-8b55-07e271fc20ec')
    def test_system_member(self) -> None:
        self.assert_user_gets(200, self.get_client_manager('system_member'))

    @decorators.idempotent_id('101f6681-87bf-4413-8ef7-3e5ba39f5c4b')
    def test_system_reader(self) -> None:
        self.assert_user_gets(200, self.get_client_manager('system_reader'))

    @decorators.idempotent_id('144536d1-0c78-467a-bae6-8ae29a421fcb')
    def test_project_admin(self) -> None:
        status = 403 if CONF.netboot.enforce_new_defaults else 200
        self.assert_user_gets(status, self.get_client_manager('project_admin'))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('34903cd0-7153-49a5-b143-69b044d54a8c')
    def test_owner(self) -> None:
        user = self.get_client_manager('project_reader')
        self.give_node_to(user, 'owner')
        self.assert_user_gets(403, user)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('fda140bf-9553-4cdd-bf8b-3b0b8ab7bb67')
    def test_lessee(self) -> None:
        user = self.get_client_manager('project_reader')
        self.give_node_to(user, 'lessee')
        self.assert_user_gets(403, user)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('c713067d-8164-4b31-b4ea-4da53804ab3c')
    def test_reader_of_another_project(self) -> None:
        self.assert_user_gets(403, self.get_client_manager('project_reader'))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('6b511ee3-43e4-463d-a8c9-6d19eebb5b30')
    def test_service_role_outside_the_service_project(self) -> None:
        user = self.get_client_manager(roles=['service'], scope='project')
        self.assert_user_gets(403, user)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('997f2a16-af12-4337-8903-89759d488295')
    def test_no_token(self) -> None:
        self.assert_answers(401, None)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('832e616e-c6a8-426f-87d0-760f17328998')
    def test_bad_token(self) -> None:
        self.assert_answers(401, 'bad')
