import dataclasses
import json
from unittest import mock

import ddt
from ironic.common import states
import testtools

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import kea
from ironic_netboot.dhcp import record
from ironic_netboot.dhcp import rows
from ironic_netboot.dhcp import site
from ironic_netboot.kea.hostdb.reservations import Boot
from ironic_netboot.tests.unit.dhcp import base

API_SCRIPT = 'http://api:6385/v1/boot/boot.ipxe'
FILTER = rows.Policy(inspection_filter=True)
STATES = {*states.STABLE_STATES, *states.UNSTABLE_STATES, *states.FAILURE_STATES}
PORT = inventory.Port('port-1', base.MAC)
ASKED = '{"format": 1, "options": {"4/67": "a.efi"}, "interface": "pxe", "state": null}'


def option(name, value, version=4):
    return {'opt_name': name, 'opt_value': value, 'ip_version': version}


def over_tftp(loader, script, server):
    return Boot(loader, script, server, server, server)


def node_in(state, **fields):
    fields = {'boot_interface': 'pxe', 'inspect_interface': 'agent'} | fields
    return inventory.Node('node-1', state, **{'ports': [PORT]} | fields)


def kind_of_row(node, policy):
    [row] = rows.for_node(node, policy).values()
    return row and ('silenced' if row.silenced else 'boot' if row.v4 else 'known')


@ddt.ddt
class TranslationTest(base.ProviderTestCase):
    def boots(self, interface='ipxe', options=None):
        if options is None:
            ipxe = 'ipxe' in interface
            node = self.make_node(
                boot_interface='ipxe' if ipxe else 'pxe',
                properties={'capabilities': 'boot_mode:uefi'},
            )
            options = self.ironics_options(node, ipxe, 'http' in interface)
        asked = record.Record().replaced(boot_options.read(options), interface, None)
        node = node_in(
            'clean wait', boot_interface=interface, record=json.dumps(asked.to_json())
        )
        row = rows.for_node(node, kea.current_policy())[base.MAC]
        return row.v4, row.v6

    def test_instance_info_can_choose_ipxe(self):
        node = self.make_node(
            boot_interface='fake',
            instance_info={'boot_interface': 'ipxe'},
            properties={'capabilities': 'boot_mode:uefi'},
        )
        self.enterContext(mock.patch.object(self.provider, '_apply'))
        self.update(node)
        row = rows.for_node(inventory.one_node(node.id), kea.current_policy())[base.MAC]
        self.assertEqual(over_tftp('snponly.efi', API_SCRIPT, '192.0.2.5'), row.v4)

    def test_ipxe_points_at_no_conductor(self):
        self.assertEqual(
            (
                over_tftp('snponly.efi', API_SCRIPT, '192.0.2.5'),
                Boot('tftp://[2001:db8::5]/snponly.efi', API_SCRIPT),
            ),
            self.boots(),
        )

    def test_http_ipxe_keeps_the_loaders_folder_but_not_the_conductors(self):
        self.config(group='deploy', http_url='http://files/ironic')
        self.config(group='pxe', uefi_ipxe_bootfile_name='x64/snp.efi')
        boot = Boot('http://loaders/efi/x64/snp.efi', API_SCRIPT, http=True)
        self.assertEqual((boot, boot), self.boots('http-ipxe'))

    def test_pxe_stays_with_the_conductor_that_has_its_files(self):
        self.assertEqual(
            (
                over_tftp('bootx64.efi', None, '192.0.2.11'),
                Boot('tftp://[2001:db8::11]/bootx64.efi'),
            ),
            self.boots('pxe'),
        )

    def test_http(self):
        boot = Boot('http://files:8080/bootx64.efi', http=True)
        self.assertEqual((boot, boot), self.boots('http'))

    def test_shim_points_at_no_conductor_once_grub_uses_the_api(self):
        self.config(group='netboot', grub_use_boot_config_api=True)
        self.assertEqual(
            (
                over_tftp('bootx64.efi', None, '192.0.2.5'),
                Boot('tftp://[2001:db8::5]/bootx64.efi'),
            ),
            self.boots('pxe'),
        )

    def test_shim_by_http_keeps_its_folder_but_not_the_conductors(self):
        self.config(group='netboot', grub_use_boot_config_api=True)
        self.config(group='deploy', http_url='http://files/ironic')
        self.config(group='pxe', uefi_pxe_bootfile_name='x64/shim.efi')
        boot = Boot('http://loaders/efi/x64/shim.efi', http=True)
        self.assertEqual((boot, boot), self.boots('http'))

    def test_pxelinux_always_stays_with_its_conductor(self):
        self.config(group='netboot', grub_use_boot_config_api=True)
        options = [option('67', 'pxelinux.0'), option('255', '192.0.2.11')]
        self.assertEqual('192.0.2.11', str(self.boots('pxe', options)[0].next_server))

    def test_without_the_api(self):
        self.config(group='pxe', ipxe_use_boot_config_api=False)
        self.assertEqual(
            over_tftp('snponly.efi', 'http://files:8080/boot.ipxe', '192.0.2.11'),
            self.boots()[0],
        )

    @ddt.data(('192.0.2.11', [True, False]), ('2001:db8::11', [False, True]))
    @ddt.unpack
    def test_a_site_with_one_ip_version(self, tftp_server, expected):
        self.config(my_ipv6=None)
        self.config(group='pxe', tftp_server=tftp_server)
        self.assertEqual(expected, [bool(each) for each in self.boots('pxe')])

    def test_each_ip_version_gets_an_api_address_that_it_can_reach(self):
        self.config(group='pxe', ipxe_config_api_root_url='http://192.0.2.6')
        self.config(group='netboot', extra_root_urls=['http://[2001:db8::6]'])
        self.assertEqual(
            [f'http://{x}/v1/boot/boot.ipxe' for x in ('192.0.2.6', '[2001:db8::6]')],
            [each.script_url for each in self.boots()],
        )

    def test_no_usable_ip_version(self):
        self.config(group='pxe', ipxe_config_api_root_url='http://127.0.0.1')
        self.assertRaisesRegex(rows.BadPort, "the API's URL", self.boots)

    def test_the_spelling_for_providers_without_tags(self):
        options = [option('!175,67', 'a.kpxe'), option('67', 'http://a/b')]
        self.assertEqual(Boot('a.kpxe', 'http://a/b'), self.boots('pxe', options)[0])

    def test_further_options(self):
        options = [option('210', 'a,b/'), option(26, 9000), option('61', 'ignored')]
        self.assertEqual(
            [(26, b'\x23\x28'), (210, b'a,b/')],
            [(x.code, x.value) for x in self.boots('pxe', options)[0].options],
        )

    @ddt.data(
        ({'opt_name': '67'}, 'lacks'),
        (option('bootfile-name', 'a'), 'by its number'),
        (option('67', 'a', 5), "IP version '5'"),
        (option('tag:efi,67', 'a'), 'has a tag'),
        (option('tag:ipxe,66', 'a'), 'has a tag'),
        (option('150', 'tftp.example'), "port-1.*150.*'tftp.example'"),
        (option('67', 'a\nb'), 'port-1.*printable'),
        (option('53', 'a'), 'port-1.*option 53'),
    )
    @ddt.unpack
    def test_a_bad_option(self, bad, cause):
        self.assertRaisesRegex(exception.NetbootError, cause, self.boots, 'pxe', [bad])

    def test_the_static_configuration_takes_the_site_wide_addresses(self):
        for version, server in ((4, '192.0.2.5'), (6, '2001:db8::5')):
            plan = site.boot_plan(version)
            self.assertEqual(server, str(plan.tftp_server))
            self.assertEqual('http://loaders/efi/', plan.loader_url)
        self.assertEqual('192.0.2.7', str(site.boot_plan(4, '192.0.2.7').tftp_server))


@ddt.ddt
class StateTest(testtools.TestCase):
    def test_every_state(self):
        idle = {'enroll', 'verifying', 'manageable', 'available', 'inspect failed'}
        for state in STATES:
            if state in idle:
                expected = [None, 'silenced', 'silenced']
            elif state in ('inspecting', 'inspect wait'):
                expected = [None, 'known', 'known']
            else:
                expected = ['boot', 'boot', 'known']
            found = [
                kind_of_row(node_in(state, record=ASKED), rows.Policy()),
                kind_of_row(node_in(state, record=ASKED), FILTER),
                kind_of_row(node_in(state), FILTER),
            ]
            self.assertEqual(expected, found, state)

    @ddt.data(
        ({'manages_inspection': True, 'record': ASKED}, 'boot', True),
        ({}, 'known', True),
        ({'inspect_interface': 'redfish'}, 'silenced', False),
    )
    @ddt.unpack
    def test_inspection(self, fields, row, answers_unknown):
        node = node_in('inspect wait', **fields)
        self.assertEqual(row, kind_of_row(node, FILTER))
        self.assertEqual(answers_unknown, rows.answers_unknown([node], FILTER))

    def test_unknown_machines_with_no_inspection(self):
        discovery = dataclasses.replace(FILTER, discovery=True)
        self.assertEqual(
            [True, False, True],
            [rows.answers_unknown([], x) for x in (rows.Policy(), FILTER, discovery)],
        )

    def test_options_that_are_not_for_this_port_or_interface(self):
        no_pxe = [dataclasses.replace(PORT, pxe_enabled=False)]
        for fields in ({'ports': no_pxe}, {'boot_interface': 'ipxe'}):
            node = node_in('active', record=ASKED, **fields)
            self.assertEqual('known', kind_of_row(node, FILTER))

    def test_options_set_on_an_idle_node_last_while_its_state_does(self):
        asked = ASKED.replace('null', '"manageable"')
        for state, row in (('manageable', 'boot'), ('available', 'silenced')):
            self.assertEqual(row, kind_of_row(node_in(state, record=asked), FILTER))

    def test_the_records_format(self):
        asked = record.Record({'4/67': 'a.efi'}, 'pxe')
        self.assertEqual(json.loads(ASKED), asked.to_json())
        newer = node_in('active', record=ASKED.replace('1', '2'))
        self.assertRaisesRegex(rows.BadPort, 'format 1', rows.for_node, newer, FILTER)
