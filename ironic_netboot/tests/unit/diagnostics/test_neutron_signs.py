"""Neutron's ports and networks, made up. ``test_neutron`` has real ones."""

import dataclasses
import types

import ddt
from ironic.drivers.modules.network import flat
from ironic.tests.unit.objects import utils as object_utils
from oslo_utils import uuidutils

from ironic_netboot import holder
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import vifs
from ironic_netboot.diagnostics import neutron_plan
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.fleet.neutron_sight import Network
from ironic_netboot.diagnostics.fleet.neutron_sight import Sight
from ironic_netboot.diagnostics.fleet.neutron_signs import Conductors
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.diagnostics import test_standing

LIVE = {'host': 'live', 'alive': True, 'admin_state_up': True}
DEAD = LIVE | {'host': 'dead', 'alive': False}
DISABLED = LIVE | {'host': 'disabled', 'admin_state_up': False}
GATEWAY = LIVE | {'agent_type': 'OVN Controller Gateway agent'}
COMPUTE = LIVE | {'agent_type': 'OVN Controller agent'}
ROUTED = {name: {'enable_dhcp': True, 'segment_id': name} for name in 'ab'}
NETWORK = Network('net', '', True, {'sub': {'id': 'sub', 'enable_dhcp': True}}, [LIVE])
V6 = [{'subnet_id': 'sub', 'ip_address': '2001:db8::9'}]
PORT = {
    'network_id': 'net',
    'mac_address': base.MAC,
    'admin_state_up': True,
    'status': 'ACTIVE',
    'fixed_ips': [{'subnet_id': 'sub', 'ip_address': '192.0.2.9'}],
    'extra_dhcp_opts': [{'opt_name': '67', 'opt_value': 'a.efi', 'ip_version': 4}],
    'binding:vif_type': 'other',
}


def vif(name, kind='cleaning', pxe_enabled=True):
    return vifs.Vif(name, kind, (base.MAC,), pxe_enabled)


def outline(sign):
    return str(sign.status), sign.cause and sign.cause.word


def judge(ports, *attached, state='clean wait', interface='neutron', site=None):
    blank = {each.name: None for each in dataclasses.fields(fleet_rows.Node)}
    node = fleet_rows.Node(**blank | {'provision_state': state})
    sight = Sight(ports=ports, networks={'net': NETWORK})
    wiring = vifs.Wiring(interface, attached)
    signs = neutron_signs.of_node(node, wiring, sight, site or Conductors())
    return neutron_signs.worst(signs)


@ddt.ddt
class SignsTest(base.TestCase):
    @ddt.data(
        ({}, 'ok', None),
        ({'agents': [LIVE, DEAD]}, 'warning', None),
        ({'agents': [DEAD, DISABLED]}, 'failed', 'dhcp-agent-disabled'),
        ({'agents': [], 'hidden_by': 'policy'}, 'unchecked', None),
        ({'agents': [], 'ovn': [GATEWAY, COMPUTE | DEAD]}, 'ok', None),
        ({'agents': [], 'ovn': [GATEWAY | DEAD, COMPUTE]}, 'unchecked', None),
        ({'agents': [], 'ovn': [GATEWAY], 'hidden_by': 'no scheduler'}, 'ok', None),
        ({'subnets': ROUTED}, 'unchecked', None),
        ({'subnets': dict.fromkeys('ab', ROUTED['a'])}, 'ok', None),
        ({'subnets': ROUTED, 'agents': [], 'ovn': [GATEWAY]}, 'unchecked', None),
        ({'subnets': ROUTED, 'agents': [LIVE, DEAD]}, 'warning', 'dhcp-agent-dead'),
        ({'subnets': ROUTED, 'agents': [DEAD]}, 'failed', 'dhcp-agent-dead'),
        ({'agents': [], 'ovn': [DEAD]}, 'failed', 'dhcp-agent-dead'),
        ({'agents': [DEAD], 'ovn': [LIVE]}, 'warning', 'dhcp-agent-dead'),
        ({'is_enabled': False}, 'failed', 'network-disabled'),
        ({'subnets': {}}, 'failed', 'dhcp-disabled'),
    )
    @ddt.unpack
    def test_a_network(self, fields, *expected):
        sign = neutron_signs.dhcp_of(dataclasses.replace(NETWORK, **fields))
        self.assertEqual(expected, outline(sign))

    def test_names_stay_text(self):
        agents = [LIVE | {'host': 'a\x1b[2J'}]
        network = dataclasses.replace(NETWORK, name='b\nc', agents=agents)
        self.assertEqual(
            r'network b\nc has a live DHCP agent on a\x1b[2J',
            neutron_signs.dhcp_of(network).detail,
        )

    @ddt.data(
        ({}, 'ok', None),
        ({'binding:vif_type': None}, 'unchecked', None),
        ({'network_id': 'unread'}, 'unchecked', None),
        ({'fixed_ips': V6}, 'failed', 'no-boot-options'),
        (
            {
                'fixed_ips': V6,
                'extra_dhcp_opts': [
                    {'opt_name': 'tag:ipxe6,59', 'opt_value': 'x', 'ip_version': 6}
                ],
            },
            *('ok', None),
        ),
    )
    @ddt.unpack
    def test_a_port(self, fields, *expected):
        self.assertEqual(expected, outline(judge({'a': PORT | fields}, vif('a'))))

    def test_a_binding_that_the_site_lets_fail(self):
        self.config(group='neutron', fail_on_port_binding_failure=False)
        sign = judge({'a': PORT | {'binding:vif_type': 'binding_failed'}}, vif('a'))
        self.assertEqual(('warning', 'binding-failed'), outline(sign))

    def test_one_good_nic_is_enough_if_it_may_boot(self):
        ports = {'good': PORT, 'bad': None}
        sign = judge(ports, vif('bad'), vif('good'))
        self.assertEqual(('warning', None), outline(sign))
        self.assertIn('on another NIC the cleaning port bad', sign.detail)
        sign = judge(ports, vif('bad'), vif('good', pxe_enabled=False))
        self.assertEqual(('failed', 'vif-deleted'), outline(sign))

    @ddt.data(
        ('flat', 'tenant', 'ok', None),
        ('neutron', 'tenant', 'failed', 'no-vif'),
        ('neutron', 'cleaning', 'warning', 'no-vif'),
    )
    @ddt.unpack
    def test_the_vif_of_a_deployment(self, interface, kind, *expected):
        sign = judge(
            {'a': PORT}, vif('a', kind), state='wait call-back', interface=interface
        )
        self.assertEqual(expected, outline(sign))

    @ddt.data(
        ('instance', ['tenant'], 'ok', None),
        ('instance', ['tenant', 'provisioning'], 'failed', 'vif-deleted'),
        ('ramdisk', ['tenant'], 'failed', 'no-vif'),
    )
    @ddt.unpack
    def test_anaconda_may_boot_on_the_tenants_vif(self, kind, attached, *expected):
        self.patch(holder, 'live', lambda _: holder.Record(1, 'a', kind, 'deploy'))
        ports = {'tenant': PORT, 'provisioning': None}
        sign = judge(ports, *(vif(k, k) for k in attached), state='wait call-back')
        self.assertEqual(expected, outline(sign))

    @ddt.data(
        ('shared', 'a', '', 'ok', None),
        ('both', 'a', '', 'ok', None),
        ('of-a', 'a', '', 'warning', None),
        ('of-b', 'a', 'b', 'failed', 'options-host-gone'),
        ('shared', 'b', 'b', 'ok', None),
        ('unknown', 'b', 'b', 'failed', 'options-host-gone'),
        ('unknown', 'a', 'b', 'unchecked', None),
        ('unknown', 'a', '', 'ok', None),
    )
    @ddt.unpack
    def test_a_host_in_the_options(self, host, held_by, gone, *expected):
        addresses = {'a': {'of-a', 'both'}, 'b': {'of-b', 'both'}}
        site = Conductors(addresses, *map(frozenset, (gone, gone, ['shared'])))
        sign = neutron_signs.of_hosts('it', [host], held_by, site)
        self.assertEqual(expected, outline(sign))

    @ddt.data(
        ('192.0.2.5', '192.0.2.11', 'ok', None),
        ('192.0.2.11', '192.0.2.11', 'failed', 'options-host-gone'),
        ('192.0.2.11', '[2001:db8::11]', 'failed', 'options-host-gone'),
        ('192.0.2.5', '[2001:db8::11]', 'warning', 'options-host-gone'),
        ('192.0.2.11', '[2001:db8::5]', 'warning', 'options-host-gone'),
        ('2001:db8::11', '[2001:db8::5]', 'ok', None),
        ('2001:db8::11', '192.0.2.11', 'warning', 'no-boot-options'),
    )
    @ddt.unpack
    def test_both_ip_versions_with_a_conductor_gone(self, v4, v6, *expected):
        options = [
            {'opt_name': name, 'opt_value': value, 'ip_version': version}
            for version, name, value in (
                (4, 'tag:!ipxe,67', 'a.efi'),
                (4, '66', v4),
                (4, 'tag:ipxe,67', 'http://api/boot.ipxe'),
                (6, 'tag:!ipxe6,59', f'tftp://{v6}/a.efi'),
                (6, 'tag:ipxe6,59', 'http://api/boot.ipxe'),
            )
        ]
        port = PORT | {'fixed_ips': PORT['fixed_ips'] + V6, 'extra_dhcp_opts': options}
        site = Conductors({'a': {'192.0.2.11', '2001:db8::11'}}, frozenset('a'))
        self.assertEqual(expected, outline(judge({'a': port}, vif('a'), site=site)))

    def test_a_lone_conductor_may_name_itself(self):
        sign = neutron_signs.of_hosts('it', ['of-a'], 'a', Conductors({'a': {'of-a'}}))
        self.assertEqual(('ok', None), outline(sign))

    @ddt.data(
        (Status.FAILED, 5, {}, 'binding-failed'),
        (Status.WARNING, 5, {}, None),
        (Status.WARNING, 1000, {}, 'binding-failed'),
        (Status.FAILED, 5, {'SERVED': (2, 2)}, None),
    )
    @ddt.unpack
    def test_when_a_sign_makes_a_node_stuck(self, status, age, events, cause):
        seen = {'sees_leases': False, 'neutron': Sign(status, '', Cause.BINDING_FAILED)}
        self.assertEqual(cause, test_standing.judge(age, events=events, seen=seen)[1])

    def test_the_plan_has_the_shared_servers_for_the_interfaces_on_the_api(self):
        self.config(
            group='pxe', tftp_server='192.0.2.11', ipxe_use_boot_config_api=True
        )
        self.config(group='netboot', tftp_server='192.0.2.1')
        found = {
            name: [each.host for each in neutron_plan.named_hosts([name])]
            for name in ('ipxe', 'http-ipxe', 'pxe')
        }
        self.assertEqual(
            {
                'ipxe': ['192.0.2.1', 'api'],
                'http-ipxe': ['files', 'api'],
                'pxe': ['192.0.2.11'],
            },
            found,
        )

    def test_the_plan_is_for_ipv6_if_the_servers_are(self):
        self.config(my_ipv6=None)
        self.config(group='pxe', tftp_server='2001:db8::11')
        self.config(group='deploy', http_url='http://[2001:db8::11]')
        self.assertEqual(
            [
                (6, 'tftp://[2001:db8::11]/loader.efi'),
                (6, 'http://[2001:db8::11]/loader.efi'),
            ],
            [(n.version, n.url) for n in neutron_plan.named_hosts(['pxe', 'http'])],
        )

    def test_the_kinds_are_in_the_order_in_which_ironic_takes_them(self):
        for first in range(len(vifs.KINDS)):
            info = {f'{kind}_vif_port_id': kind for kind in vifs.KINDS[first:]}
            port = types.SimpleNamespace(internal_info=info)
            current = flat.FlatNetwork().get_current_vif(None, port)
            self.assertEqual(vifs.KINDS[first], current)

    def test_both_readers_find_the_current_vif_of_ports_and_groups(self):
        node = self.make_node(network_interface='noop')
        group = object_utils.create_test_portgroup(
            self.context, node_id=node.id, internal_info={'tenant_vif_port_id': 'bond'}
        )
        member = '52:54:00:00:00:02'
        object_utils.create_test_port(
            self.context,
            node_id=node.id,
            address=member,
            uuid=uuidutils.generate_uuid(),
            portgroup_id=group.id,
            internal_info={'tenant_vif_port_id': 't', 'rescuing_vif_port_id': 'r'},
        )
        expected = vifs.Wiring(
            'noop',
            (
                vifs.Vif('r', 'rescuing', (member,)),
                vifs.Vif('bond', 'tenant', (member,)),
            ),
        )
        self.assertEqual(expected, vifs.of_node(self.context, node))
        self.assertEqual({node.id: expected}, vifs.of_nodes_in(['clean wait']))
        self.assertEqual({}, vifs.of_nodes_in(['active']))
