"""Two Bifrost hosts and an arbitrator, made one site. The tests build on each other."""

import time

from ironic_netboot.lab import client
from ironic_netboot.tests.deployers import bifrost_base as base
from ironic_netboot.tests.deployers.bifrost_base import KEA
from ironic_netboot.tests.deployers.bifrost_base import VIRTUAL_IP
from ironic_netboot.tests.functional.kea.test_site_options import packed

BIFROST = {
    'enable_tls': True,
    'generate_tls': True,
    'dnsmasq_enable_dns': True,
    'domain': 'lab.example',
    'dnsmasq_ntp_servers': '192.0.2.7',
}
EARLY, LATE = '52:54:00:aa:00:01', '52:54:00:aa:00:02'
GALERA = '/etc/mysql/mariadb.conf.d/70-ironic-netboot.cnf'


class SiteTest(base.BifrostTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hosts = cls.first, cls.second = cls.install(11, 12, **BIFROST)
        cls.publish_guest(cls.first)
        # As a new host should be: it would answer the first one's machines.
        cls.second.run('systemctl stop dnsmasq')
        cls.site = cls.inventory(cls.hosts, True, netboot_virtual_ip=VIRTUAL_IP)
        cls.old_node = cls.enrol(cls.api())

    @classmethod
    def api(cls, address=None):
        authority = '/etc/ironic-netboot/tls/ca' if address else '/etc/bifrost/bifrost'
        path = cls.folder / f'{address}.crt'
        path.write_text(cls.first.path(f'{authority}.crt').read_text())
        url = f'https://{address or cls.first.address}:6385'
        return client.Client(url, ('admin', cls.password(cls.first)), str(path))

    def assert_is_stock(self):
        self.assertEqual([self.first.address], self.dhcp_servers())
        self.assertEqual(['dnsmasq'], self.enabled(self.first, 'dnsmasq', KEA))
        api = self.api()
        node = self.waiting_node(api)
        self.assertNotIn('/v1/boot', self.assert_boots(node))
        api.abort(node, 'inspect failed')

    def test_1_a_check_changes_nothing(self):
        type(self).early_address = self.lease(EARLY, {12: b'early'}).address
        listing = 'find /etc /opt/stack/bifrost/bin -type f | sort | xargs md5sum'
        before = [each.run(listing) for each in self.hosts]
        self.assertRegex(self.play(self.site, '--check', '--diff'), 'changed=[1-9]')
        self.assertEqual(before, [each.run(listing) for each in self.hosts])

    def test_2_each_failed_restart_is_rolled_back(self):
        for host, unit, path in (
            (self.first, 'mariadb', GALERA),
            (self.controller, 'garb', '/etc/ironic-netboot'),
            (self.second, 'mariadb', GALERA),
            (self.second, 'keepalived', '/etc/ironic-netboot'),
            (self.first, 'nginx', '/etc/ironic-netboot'),
            (self.second, 'ironic', '/etc/ironic-netboot'),
            (self.first, 'dnsmasq', '/etc/ironic-netboot'),
            (self.second, KEA, '/etc/ironic-netboot'),
        ):
            with (
                self.subTest(host=host.name, unit=unit),
                self.failing(host, unit, path),
            ):
                self.assert_fails(f'(?s)rolled back.*{unit} did not start', self.site)
                self.assert_is_stock()
                self.assertEqual(self.early_address, self.lease(EARLY).address)

    def test_3_one_run_makes_a_site(self):
        self.assertLessEqual(len(self.site.splitlines()), 15)
        self.play(self.site)
        for host in self.hosts:
            self.assert_is_green(host)
        api = self.api(VIRTUAL_IP)
        self.assertEqual('manageable', api.show(self.old_node)['provision_state'])
        self.assertEqual(f'{api.url}/v1/', api.request('GET', '')['links'][0]['href'])

        self.assertEqual([self.first.address], self.dhcp_servers())
        late = self.lease(LATE, {12: b'late'})
        self.assertNotEqual(self.early_address, late.address)
        self.assertEqual(self.early_address, self.lease(EARLY).address)
        expected = {
            3: packed(VIRTUAL_IP),
            6: packed(VIRTUAL_IP),
            15: b'lab.example',
            42: packed('192.0.2.7'),
            51: (12 * 3600).to_bytes(4),
        }
        self.assertEqual(expected, {code: late.options.get(code) for code in expected})
        self.assertEqual(
            str(late.address), self.resolve('late.lab.example', VIRTUAL_IP)
        )

    def test_4_a_second_run_changes_nothing(self):
        self.assert_changes_nothing(self.play(self.site))

    def test_5_any_host_may_be_off(self):
        api = self.api(VIRTUAL_IP)
        for host in (self.controller, *self.hosts):
            with self.subTest(host.name):
                held = {}
                while len(held) < 2:
                    node = self.enrol(api)
                    held[api.show(node)['conductor']] = node
                node = held.get(host.address, node)
                api.begin(node, 'inspect')
                self.switch_off(host)
                try:
                    self.assert_boots(node)
                    self.assertEqual('inspect wait', api.show(node)['provision_state'])
                finally:
                    host.start()
                self.settle()

    def settle(self):
        for host in self.hosts:
            self.wait_until_it_serves(host)
        # For Kea's pair, and for Ironic's hash ring.
        time.sleep(30)

    def test_6_all_hosts_may_lose_their_power(self):
        api = self.api(VIRTUAL_IP)
        node = self.waiting_node(api)
        everyone = (*self.hosts, self.controller)
        for host in everyone:
            host.freeze_all()
        for host in everyone:
            host.kill()
        for host in everyone:
            host.start()
        self.settle()
        self.assert_boots(node)

    def test_7_it_survives_a_later_run_of_bifrost(self):
        for host in self.hosts:
            self.run_bifrost(host, **BIFROST)
        self.settle()
        for host in self.hosts:
            self.assert_is_green(host)
        self.assertEqual([self.first.address], self.dhcp_servers())
        self.assert_boots(self.waiting_node(self.api(VIRTUAL_IP)))

    def test_8_the_undo_tag(self):
        newest = self.enrol(self.api(VIRTUAL_IP))
        mac = client.random_mac()
        address = self.lease(mac).address
        self.play(self.site, '--tags', 'undo')
        self.assertEqual('manageable', self.api().show(newest)['provision_state'])
        self.assertEqual(address, self.lease(mac).address)
        self.assert_is_stock()
        units = ('ironic', 'dnsmasq', KEA, 'keepalived')
        self.assertEqual([], self.enabled(self.second, *units))
