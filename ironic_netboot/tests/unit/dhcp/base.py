"""The provider inside real Ironic. Nothing answers at Kea's addresses."""

import socket
from unittest import mock

from ironic.common import dhcp_factory
from ironic.common import pxe_utils
from ironic.conductor import task_manager

from ironic_netboot.dhcp import kea
from ironic_netboot.tests.unit import base

MAC = base.MAC


class ProviderTestCase(base.TestCase):
    def setUp(self):
        super().setUp()
        deaf = self.enterContext(socket.socket())
        deaf.bind(('127.0.0.1', 0))
        self.server = f'127.0.0.1:{deaf.getsockname()[1]}'
        self.config(group='dhcp', dhcp_provider='kea')
        self.config(my_ipv6='2001:db8::11')
        self.config(
            group='pxe', tftp_server='192.0.2.11', ipxe_use_boot_config_api=True
        )
        self.config(
            group='kea',
            urls=[f'unix://{self.folder}/kea.sock'],
            hosts_connection=f'mysql://kea:secret@{self.server}/kea',
            timeout=0.1,
            retries=0,
            tftp_server='192.0.2.5',
            tftp_server_v6='2001:db8::5',
            loader_url='http://loaders/efi/',
        )
        self.provider = kea.KeaDHCPApi()
        self.enterContext(
            mock.patch.object(dhcp_factory.DHCPFactory, '_dhcp_provider', self.provider)
        )

    def task(self, node):
        return task_manager.acquire(self.context, node.uuid)

    def ironics_options(self, node, ipxe=True, http=False):
        with self.task(node) as task:
            return [
                option
                for version in (4, 6)
                for option in pxe_utils.dhcp_options_for_instance(
                    task, ipxe, ip_version=version, http_boot_enabled=http
                )
            ]

    def update(self, node, options=None):
        options = self.ironics_options(node) if options is None else options
        with self.task(node) as task:
            self.provider.update_dhcp_opts(task, options)
        node.refresh()
