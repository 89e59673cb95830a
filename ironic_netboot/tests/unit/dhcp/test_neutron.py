"""What Ironic writes into Neutron's ports. These run on each of its releases."""

import dataclasses

import ddt
import fixtures
from ironic import objects

from ironic_netboot import holder
from ironic_netboot.common import exception
from ironic_netboot.compat import neutron_seams
from ironic_netboot.compat import seams
from ironic_netboot.conductor import boot_files
from ironic_netboot.conductor import takeover
from ironic_netboot.dhcp import neutron
from ironic_netboot.dhcp import site
from ironic_netboot.tests.unit.dhcp import neutron_base
from ironic_netboot.tests.unit.dhcp.neutron_base import NOT_SHARED

SCRIPT = 'http://api:6385/v1/boot/boot.ipxe'
TFTP = dict.fromkeys(('66', '150', '255'), '192.0.2.5')


class TestCase(neutron_base.PortTestCase):
    def hosts(self):
        return {each.host for each in neutron.named_hosts(self.port.extra_dhcp_opts)}


@ddt.ddt
class OptionsTest(TestCase):
    def test_ironic_has_the_seams(self):
        seams.require(neutron_seams.SEAMS)
        self.prepare()
        found = neutron_seams.port_options(self.context, 'vif')
        self.assertEqual(self.port.extra_dhcp_opts, found)

    @ddt.unpack
    @ddt.data(
        (
            'ipxe',
            {'tag:!ipxe,67': 'snponly.efi', 'tag:ipxe,67': SCRIPT, **TFTP},
            {
                'tag:!ipxe6,59': 'tftp://[2001:db8::5]/snponly.efi',
                'tag:ipxe6,59': SCRIPT,
            },
        ),
        (
            'http-ipxe',
            {
                'tag:!ipxe,67': 'http://loaders/efi/snponly.efi',
                'tag:ipxe,67': SCRIPT,
                '60': 'HTTPClient',
            },
            {'tag:!ipxe6,59': 'http://loaders/efi/snponly.efi', 'tag:ipxe6,59': SCRIPT},
        ),
        (
            'pxe',
            {'67': 'bootx64.efi', **TFTP},
            {'59': 'tftp://[2001:db8::5]/bootx64.efi'},
        ),
        (
            'http',
            {'67': 'http://loaders/efi/bootx64.efi', '60': 'HTTPClient'},
            {'59': 'http://loaders/efi/bootx64.efi'},
        ),
    )
    def test_they_name_no_conductor(self, interface, v4, v6):
        self.prepare(interface)
        self.assertEqual((v4, v6), (self.values(4), self.values(6)))

    def test_an_instance_gets_the_same(self):
        self.prepare()
        expected = self.port.extra_dhcp_opts
        node = self.make_ramdisk_node('deploying', network_interface='flat')
        self.attach_port(node, 'tenant_vif_port_id')
        self.call_interface(node, 'prepare_instance')
        self.assertEqual(expected, self.port.extra_dhcp_opts)

    def test_pxelinux_stays_with_its_conductor(self):
        self.prepare('pxe', 'bios')
        self.assertEqual({'192.0.2.11', '2001:db8::11'}, self.hosts())

    def test_each_format_goes_by_its_own_switch(self):
        self.config(group='netboot', grub_use_boot_config_api=False)
        self.prepare('http')
        self.assertEqual({'conductor11'}, self.hosts())
        self.config(group='netboot', grub_use_boot_config_api=True)
        self.config(group='pxe', ipxe_use_boot_config_api=False)
        self.prepare('http-ipxe')
        self.assertEqual({'conductor11'}, self.hosts())

    def test_with_no_shared_address_the_loader_stays(self):
        self.config(group='netboot', **NOT_SHARED)
        # These belong to a Kea on some other network.
        self.config(group='kea', **neutron_base.SHARED)
        self.prepare()
        self.assertEqual({'192.0.2.11', '2001:db8::11', 'api'}, self.hosts())

    def test_and_so_does_a_root_script_that_knows_several_hosts(self):
        self.config(group='netboot', extra_root_urls=['http://api2'], **NOT_SHARED)
        self.prepare('http-ipxe')
        self.assertEqual({'conductor11'}, self.hosts())

    def test_each_ip_version_gets_an_api_that_it_reaches(self):
        self.config(group='pxe', ipxe_config_api_root_url='http://192.0.2.6')
        self.prepare()
        self.assertEqual(
            'http://conductor11:8080/boot.ipxe', self.values(6)['tag:ipxe6,59']
        )
        self.config(group='netboot', extra_root_urls=['http://[2001:db8::6]'])
        self.prepare()
        self.assertEqual(
            {'192.0.2.5', '192.0.2.6', '2001:db8::5', '2001:db8::6'}, self.hosts()
        )

    def test_a_value_too_long_for_neutron_stays(self):
        self.config(group='netboot', loader_url='http://loaders/' + 'a' * 235)
        self.prepare('http')
        self.assertEqual({'conductor11'}, self.hosts())

    def test_other_options_pass_through(self):
        node = self.prepare()
        others = [
            {'opt_name': 'client-id', 'opt_value': 'ff:00'},
            {'opt_name': '26', 'opt_value': 9000},
            {'opt_name': '66', 'opt_value': None},
        ]
        given = others + self.port.extra_dhcp_opts
        self.assertEqual(given, neutron.site_wide(node, given))

    def test_named_hosts(self):
        self.prepare()
        odd = [
            {'opt_name': 'mtu', 'opt_value': '9000', 'ip_version': 4},
            {'opt_name': '66', 'opt_value': '[', 'ip_version': 4},
        ]
        self.assertEqual(
            [
                (4, 'loader', '192.0.2.5', 'tftp://192.0.2.5/snponly.efi'),
                (4, 'script', 'api', SCRIPT),
                (6, 'loader', '2001:db8::5', 'tftp://[2001:db8::5]/snponly.efi'),
                (6, 'script', 'api', SCRIPT),
            ],
            [
                dataclasses.astuple(each)
                for each in neutron.named_hosts(self.port.extra_dhcp_opts + odd)
            ],
        )


@ddt.ddt
class SetUpTest(TestCase):
    @ddt.unpack
    @ddt.data(
        ('tftp_server', 'a-name'),
        ('tftp_server_v6', '192.0.2.5'),
        ('loader_url', 'http://user:secret@loaders'),
    )
    def test_an_unusable_address_stops_start_up(self, name, value):
        self.config(group='netboot', **{name: value})
        error = self.assertRaises(exception.InvalidConfiguration, neutron.check_set_up)
        self.assertIn(f'[netboot]{name}: ', str(error))
        self.assertNotIn('secret', str(error))

    def test_no_shared_address_is_a_warning(self):
        neutron.check_set_up()
        self.assertEqual('', self.log.output)
        self.config(group='netboot', **NOT_SHARED)
        neutron.check_set_up()
        self.assertIn('set [netboot]tftp_server', self.log.output)

    def test_kea_shares_the_addresses_unless_it_has_its_own(self):
        self.config(group='kea', tftp_server='192.0.2.7')
        servers = site.servers(4)
        self.assertEqual('192.0.2.7', servers.tftp_server)
        self.assertEqual('http://loaders/efi/', servers.loader_url)


@ddt.ddt
class TakeoverTest(TestCase):
    def setUp(self):
        super().setUp()
        self.useFixture(fixtures.MockPatch('tenacity.nap.time'))

    def take_over(self, node):
        self.be_conductor(12)
        self.client.update_port.reset_mock()
        files = boot_files.BootFiles('conductor-b')
        takeover.take_over(files, node.uuid, holder.live(node).stamp)
        node.refresh()
        self.assertEqual('conductor-b', holder.live(node).conductor)
        self.assertIsNone(node.reservation)

    @ddt.data('ipxe', 'http-ipxe', 'pxe', 'http')
    def test_old_options_are_brought_up_to_date(self, interface):
        self.prepare(interface)
        expected = self.port.extra_dhcp_opts
        neutron_seams.rewrite_options(lambda node, options: options)
        node = self.prepare(interface)
        self.assertNotEqual(expected, self.port.extra_dhcp_opts)
        self.take_over(node)
        self.assertEqual(expected, self.port.extra_dhcp_opts)

    def test_with_no_shared_address_they_follow_the_holder(self):
        self.config(group='netboot', **NOT_SHARED)
        self.take_over(self.prepare())
        self.assertEqual({'192.0.2.12', '2001:db8::12', 'api'}, self.hosts())

    def test_a_port_that_is_right_or_has_no_options_is_not_written(self):
        self.take_over(self.prepare())
        self.client.update_port.assert_not_called()
        node = self.prepare()
        self.port['options'].clear()
        self.take_over(node)
        self.client.update_port.assert_not_called()

    def test_a_failed_update_is_tried_again(self):
        self.config(group='netboot', **NOT_SHARED)
        node = self.prepare()

        def fail_once(*args, **kwargs):
            self.client.update_port.side_effect = self._update_port
            raise ConnectionError('refused')

        self.client.update_port.side_effect = fail_once
        self.take_over(node)
        self.assertEqual({'192.0.2.12', '2001:db8::12', 'api'}, self.hosts())
        self.assertNotIn('former holder', self.log.output)

    def test_neutron_is_asked_with_no_lock_and_may_fail(self):
        node, locks = self.prepare(), []

        def fail(port_id):
            locks.append(objects.Node.get(self.context, node.uuid).reservation)
            raise ConnectionError('refused')

        self.client.get_port.side_effect = fail
        self.take_over(node)
        self.assertEqual([None] * 3, locks)
        self.assertIn('may still name its former holder', self.log.output)
