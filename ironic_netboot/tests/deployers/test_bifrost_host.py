"""The role on hosts that stand alone. The tests of a class build on each other."""

import shutil

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import bifrost_base as base
from ironic_netboot.tests.deployers import bifrost_image
from ironic_netboot.tests.deployers.bifrost_base import KEA
from ironic_netboot.tests.functional.kea.test_site_options import packed
from ironic_netboot.tests.functional.recipes import recipes_base

BIFROST = {
    'inventory_dhcp': True,
    'dnsmasq_enable_dns': True,
    'domain': 'lab.example',
    'dnsmasq_ntp_servers': '192.0.2.7',
}
HOSTS = '/etc/dnsmasq.d/bifrost.dhcp-hosts.d'
RELEASE = 'be61bf0'
POOL = '192.0.2.100-192.0.2.150'
FIXED, STRANGER = '52:54:00:aa:00:01', '52:54:00:aa:00:02'


class OneHostTest(base.BifrostTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        [cls.host] = cls.install(11, **BIFROST)
        cls.publish_guest(cls.host)
        cls.site = cls.inventory([cls.host])
        login = ('admin', cls.password(cls.host))
        cls.api = client.Client(f'http://{cls.host.address}:6385', login)
        cls.active = cls.enrol(cls.api, boot_interface='pxe')
        cls.api.adopt(cls.active)
        cls.fix(FIXED, '192.0.2.40', 'fixed')
        cls.fix(cls.active.mac, '192.0.2.41', 'active')

    @classmethod
    def fix(cls, mac, address, name):
        """As Bifrost does when it deploys a node."""
        cls.host.path(f'{HOSTS}/{name}').write_text(f'{mac},{address},{name},12h\n')
        cls.host.run('killall -HUP dnsmasq')

    def assert_answers_as_bifrost_was_told(self):
        lease = self.lease(FIXED)
        self.assertEqual('192.0.2.40', str(lease.address))
        expected = {
            3: packed(self.host.address),
            6: packed(self.host.address),
            15: b'lab.example',
            42: packed('192.0.2.7'),
            51: (12 * 3600).to_bytes(4),
        }
        self.assertEqual(expected, {code: lease.options.get(code) for code in expected})
        self.assertEqual(
            '192.0.2.40', self.resolve('fixed.lab.example', self.host.address)
        )
        self.assertEqual([], self.dhcp_servers(STRANGER))

    def assert_boots_a_node(self, number):
        node = self.waiting_node(self.api)
        self.fix(node.mac, f'192.0.2.{number}', node.name)
        process.wait_for(lambda: self.dhcp_servers(node.mac), 'Kea to know it')
        console = self.assert_boots(node)
        self.api.abort(node, 'inspect failed')
        return console

    def test_1_an_address_that_the_host_lacks_is_refused(self):
        self.assert_fails(
            'does not hold 192.0.2.99', self.site, netboot_address='192.0.2.99'
        )
        self.assertFalse(self.host.path('/var/lib/ironic-netboot').exists())
        self.assert_answers_as_bifrost_was_told()

    def test_2_a_line_that_cannot_be_kept_stops_it(self):
        path = self.host.path('/etc/dnsmasq.d/switches')
        path.write_text('dhcp-boot=tag:switch,setup.py\n')
        self.addCleanup(path.unlink)
        self.assert_fails('(?s)rolled back.*switches:1: dhcp-boot', self.site)
        self.assertEqual(['dnsmasq'], self.enabled(self.host, 'dnsmasq', KEA))
        self.assert_answers_as_bifrost_was_told()

    def test_3_all_that_dnsmasq_did_is_kept(self):
        freeze = f'{bifrost_image.VENV}/bin/pip freeze'
        before = set(self.host.run(freeze).splitlines())
        self.assertIn(self.active.uuid, self.play(self.site))
        self.assertLess(before, set(self.host.run(freeze).splitlines()))
        self.assert_is_green(self.host)
        self.assert_answers_as_bifrost_was_told()
        self.assertIn('/v1/boot', self.assert_boots_a_node(50))

    def test_4_active_and_unknown_machines_reach_their_disks(self):
        unknown = client.random_mac()
        self.fix(unknown, '192.0.2.42', 'unknown')
        process.wait_for(lambda: self.dhcp_servers(unknown), 'Kea to know it')
        for mac in (self.active.mac, unknown):
            console = self.console_of(mac)
            self.assertIn('Going on to the next boot device', console)
            self.assertIsNone(guest.report(console))

    def test_5_a_second_run_changes_nothing(self):
        self.assert_changes_nothing(self.play(self.site, '--check'))
        self.assert_changes_nothing(self.play(self.site))

    def test_6_a_failed_change_leaves_the_last_good_one(self):
        marker = "/usr/bin/grep -qvz 'rescue' /etc/ironic/ironic.conf.d/netboot.conf"
        with self.failing(self.host, 'ironic', check=marker):
            self.assert_fails('rolled back', self.site, netboot_extra_states=['rescue'])
        self.wait_until_it_serves(self.host)
        self.assertIn('/v1/boot', self.assert_boots_a_node(51))

    def test_7_the_undo_tag(self):
        self.play(self.site, '--tags', 'undo')
        self.assertEqual(['dnsmasq'], self.enabled(self.host, 'dnsmasq', KEA))
        self.assertEqual([self.host.address], self.dhcp_servers(FIXED))
        self.assert_answers_as_bifrost_was_told()
        script = client.fetch(f'http://{self.host.address}:8080/boot.ipxe')
        self.assertIn('pxelinux.cfg', script.text)
        self.assertNotIn('/v1/boot', script.text)


class UpgradeTest(base.BifrostTestCase):
    """Two hosts that each stand alone, of which one ran the released role."""

    def test_it_keeps_its_leases_and_gains_dnsmasq_again(self):
        old, other = self.install(11, 12, dnsmasq_ntp_servers='192.0.2.7')
        other.run('systemctl stop dnsmasq')
        self.publish_guest(old)
        released = self.source / 'released'
        released.mkdir()
        archive = self.folder / 'released.tar'
        process.run('git', 'archive', '-o', archive, RELEASE, cwd=recipes_base.CHECKOUT)
        process.run('tar', '-xf', archive, '-C', released)
        # The same path holds the newer source later, as after a pull.
        variables = {'netboot_source': '/root/clone', 'netboot_pool': POOL}
        old.run('cp -r /mnt/ironic-netboot/released /root/clone')
        self.controller.path('/root/inventory').write_text(
            self.inventory([old], **variables)
        )
        self.controller.run(
            f'{bifrost_image.VENV}/bin/ansible-playbook -i /root/inventory '
            '/mnt/ironic-netboot/released/etc/bifrost/netboot.yaml'
        )
        self.lease(STRANGER)
        address = self.lease(FIXED).address

        shutil.copytree(self.folder / 'checkout', self.source / 'newest')
        for host in (old, other):
            host.run('rm -rf /root/clone; cp -r /mnt/ironic-netboot/newest /root/clone')
        self.play(self.inventory([old, other], **variables))
        self.assert_is_green(other)
        other.kill()
        lease = self.lease(FIXED)
        self.assertEqual(
            (address, packed('192.0.2.7')), (lease.address, lease.options[42])
        )
        self.assertEqual(
            ['dnsmasq', KEA], self.enabled(old, 'tftpd-hpa', 'dnsmasq', KEA)
        )
        api = client.Client(f'http://{old.address}:6385', ('admin', self.password(old)))
        self.assertIn('/v1/boot', self.assert_boots(self.waiting_node(api)))
