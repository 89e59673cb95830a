"""Ironic's own provider for Neutron, up to the client that it calls."""

from unittest import mock

from ironic import objects
from ironic.common import dhcp_factory
from ironic.common import neutron as ironic_neutron
from ironic.dhcp import neutron as provider
from openstack.network.v2 import _proxy

from ironic_netboot.tests.unit.conductor import test_boot_files

SHARED = {
    'tftp_server': '192.0.2.5',
    'tftp_server_v6': '2001:db8::5',
    'loader_url': 'http://loaders/efi/',
}
NOT_SHARED = dict.fromkeys(SHARED)


class _Port(dict):
    @property
    def extra_dhcp_opts(self):
        return list(self['options'].values())


class PortTestCase(test_boot_files.HolderTestCase):
    """``self.port`` is a dual-stack port, which merges options as Neutron does."""

    def setUp(self):
        super().setUp()
        self.be_conductor(11)
        self.config(group='dhcp', dhcp_provider='neutron')
        self.config(group='pxe', ipxe_use_boot_config_api=True)
        self.config(group='netboot', grub_use_boot_config_api=True, **SHARED)
        self.patch(
            dhcp_factory.DHCPFactory, '_dhcp_provider', provider.NeutronDHCPApi()
        )
        addresses = [{'ip_address': each} for each in ('192.0.2.99', '2001:db8::99')]
        self.port = _Port(fixed_ips=addresses, options={})
        self.client = mock.NonCallableMock(spec_set=_proxy.Proxy)
        self.client.get_port.return_value = self.port
        self.client.update_port.side_effect = self._update_port
        self.patch(ironic_neutron, 'get_client', self._get_client)

    def _get_client(self, **_):
        """Ironic 39 wraps the SDK's proxy, and earlier releases return it bare."""
        wrapper = getattr(ironic_neutron, 'NeutronNetworkClient', None)
        return wrapper(mock.Mock(), self.client) if wrapper else self.client

    def _update_port(self, port_id, extra_dhcp_opts):
        for each in extra_dhcp_opts:
            self.port['options'][each['ip_version'], each['opt_name']] = each

    def be_conductor(self, number):
        self.config(my_ipv6=f'2001:db8::{number}')
        self.config(group='pxe', tftp_server=f'192.0.2.{number}')
        self.config(group='deploy', http_url=f'http://conductor{number}:8080')

    def attach_port(self, node, purpose):
        self.port['options'].clear()
        [port] = objects.Port.list_by_node_id(self.context, node.id)
        port.internal_info = {purpose: 'vif'}
        port.save()

    def prepare(self, interface='ipxe', mode='uefi'):
        """Return a new node that Ironic has prepared on the port."""
        number = len(objects.Node.list(self.context))
        node = self.make_node(
            'cleaning',
            script=None,
            mac=f'52:54:00:00:00:{number:02x}',
            boot_interface=interface,
            network_interface='flat',
            properties={'capabilities': f'boot_mode:{mode}'},
        )
        self.attach_port(node, 'cleaning_vif_port_id')
        self.call_interface(node, 'prepare_ramdisk', {})
        self.set_state(node, 'clean wait')
        return node

    def values(self, version):
        return {
            each['opt_name']: each['opt_value']
            for each in self.port.extra_dhcp_opts
            if each['ip_version'] == version
        }
