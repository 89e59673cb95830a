"""The contract of ``/v1/boot``, as far as it shows without a machine."""

from tempest.lib import decorators
from tempest.lib.common.utils import data_utils

from ironic_netboot_tempest_plugin.tests import base


class BootApiTest(base.NetbootTest):
    @decorators.attr(type='smoke')
    @decorators.idempotent_id('8f2fb00c-4738-47a1-ae59-a7a38a8a07a0')
    def test_health(self) -> None:
        self.assertEqual(200, self.netboot.ask_as_firmware('health').status)

    @decorators.attr(type='smoke')
    @decorators.idempotent_id('a0d384a5-17e5-4b14-b32a-72e5f758023f')
    def test_root_script(self) -> None:
        answer = self.netboot.ask_as_firmware('boot.ipxe')
        self.assert_is_file(answer)
        self.assertRegex(answer.body, rb'\A#!ipxe')

    @decorators.idempotent_id('dd74ff1e-ddee-4981-a23f-c15270d44478')
    def test_head(self) -> None:
        whole = self.netboot.ask_as_firmware('boot.ipxe')
        head = self.netboot.ask_as_firmware('boot.ipxe', 'HEAD')
        self.assert_is_file(head)
        self.assertEqual(str(len(whole.body)), head.headers.get('content-length'))

    @decorators.idempotent_id('3313c04f-aec5-488b-899a-88cc9e85b007')
    def test_a_bad_token_is_ignored(self) -> None:
        self.assert_is_file(self.netboot.ask_as_firmware('boot.ipxe', token='bad'))

    @decorators.attr(type='negative')
    @decorators.idempotent_id('4d4f06b7-f3a4-4d06-8af2-35fda48a7775')
    def test_unknown_mac(self) -> None:
        self.assert_refused(f'{data_utils.rand_mac_address()}/boot.ipxe')

    @decorators.attr(type='negative')
    @decorators.idempotent_id('b240a6cb-5817-4c91-bb59-ee8dc8923835')
    def test_a_node_in_no_operation_looks_unknown(self) -> None:
        _, mac = self.enrol()
        self.assert_refused(f'{mac}/boot.ipxe')

    @decorators.attr(type='negative')
    @decorators.idempotent_id('02ed2a4d-4660-4730-a4ec-765c08cd1675')
    def test_malformed_paths(self) -> None:
        mac = data_utils.rand_mac_address()
        for path in (mac, 'no-mac/boot.ipxe', f'{mac}/.hidden', f'{mac}/a/boot.ipxe'):
            self.assert_refused(path)

    @decorators.attr(type='negative')
    @decorators.idempotent_id('8c88e4df-d8d5-46c7-9155-85f3c24a1c42')
    def test_other_methods(self) -> None:
        for method in ('POST', 'PUT', 'DELETE'):
            self.assert_refused('boot.ipxe', method)
