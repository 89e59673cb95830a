"""What all of our tests share."""

from typing import Any

from ironic_tempest_plugin.tests.api import base
from tempest import config
from tempest.lib.common.utils import data_utils

from ironic_netboot_tempest_plugin import client

CONF = config.CONF


class NetbootTest(base.BaseBaremetalTest):
    """``client`` is an admin's client of Ironic, and ``netboot`` of our routes."""

    # The first that has a node's inventory.
    min_microversion = '1.81'
    netboot: client.NetbootClient

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.service_available.ironic_netboot:
            raise cls.skipException('ironic-netboot is not enabled.')

    @classmethod
    def setup_credentials(cls) -> None:
        # No test's project needs a network.
        cls.set_network_resources()
        super().setup_credentials()

    @classmethod
    def setup_clients(cls) -> None:
        super().setup_clients()
        # By default no project's admin gets the reports.
        cls.netboot = cls.os_system_admin.netboot.NetbootClient()

    def enrol(self) -> tuple[dict[str, Any], str]:
        """Return a new node that has no hardware, and the MAC of its port."""
        _, node = self.create_node(None)
        mac = data_utils.rand_mac_address()
        self.create_port(node['uuid'], mac)
        return node, mac

    def assert_is_file(self, answer: client.Answer) -> None:
        self.assertEqual(200, answer.status)
        self.assertRegex(answer.headers['content-type'], '^text/plain')
        self.assertEqual('no-store', answer.headers.get('cache-control'))

    def assert_refused(self, path: str, method: str = 'GET') -> None:
        """The answer is the 404 that sends a machine on to its next boot device."""
        answer = self.netboot.ask_as_firmware(path, method)
        self.assertEqual(404, answer.status, path)
        self.assertEqual(b'Not Found\n', answer.body, path)
        self.assertNotIn('retry-after', answer.headers, path)
