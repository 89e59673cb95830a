"""A site on a database that the operator runs, with discovery, that gains a host."""

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.tests.deployers import bifrost_base as base
from ironic_netboot.tests.deployers.bifrost_base import VIRTUAL_IP

BIFROST = {'enable_inspector_discovery': True}
PASSWORD = 'a$b"c#d/e'
DATABASE = f"""
printf '[mariadbd]\\nbind-address = 192.0.2.20\\n' >/etc/mysql/mariadb.conf.d/99.cnf
systemctl start mariadb
mariadb <<'END'
CREATE DATABASE site CHARACTER SET utf8;
GRANT ALL ON site.* TO site IDENTIFIED BY '{PASSWORD}';
END
"""


class GrowthTest(base.BifrostTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.controller.run(DATABASE)
        cls.hosts = cls.install(11, 12, 13, **BIFROST)
        cls.first = cls.hosts[0]
        cls.publish_guest(cls.first)
        for host in cls.hosts[1:]:
            host.run('systemctl stop dnsmasq')
        cls.login = ('admin', cls.password(cls.first))
        cls.api = client.Client(f'http://{VIRTUAL_IP}:6385', cls.login)
        cls.own_api = client.Client(f'http://{cls.first.address}:6385', cls.login)
        cls.old_node = cls.enrol(cls.own_api)

    def site(self, *hosts):
        url = 'mysql+pymysql://site:a$b%22c#d/e@192.0.2.20/site?charset=utf8'
        return self.inventory(
            hosts, netboot_virtual_ip=VIRTUAL_IP, netboot_database_url=repr(url)
        )

    def test_1_a_failure_leaves_the_database_empty(self):
        with self.failing(self.hosts[1], 'ironic', '/etc/ironic-netboot'):
            self.assert_fails('rolled back', self.site(*self.hosts[:2]))
        self.assertEqual('', self.controller.run('mariadb site -e "SHOW TABLES"'))
        self.assertEqual(
            'manageable', self.own_api.show(self.old_node)['provision_state']
        )

    def test_2_the_host_with_the_nodes_leads_wherever_it_is_listed(self):
        site = self.site(self.hosts[1], self.first)
        # The first try is killed once the first host's Ironic uses the new database.
        self.cut_short(site, f'restart {self.hosts[1].address} ironic]')
        meanwhile = self.enrol(self.own_api)
        output = self.play(site, '--diff', '-v')
        self.assertEqual('manageable', self.api.show(meanwhile)['provision_state'])
        for secret in ('a$b', self.login[1], 'PRIVATE KEY'):
            self.assertNotIn(secret, output)
        self.assertEqual('manageable', self.api.show(self.old_node)['provision_state'])

    def test_3_a_second_run_adds_a_host(self):
        self.assert_fails('which this run lacks', self.site(self.first, self.hosts[2]))
        self.play(self.site(*reversed(self.hosts)))
        for host in self.hosts:
            self.assert_is_green(host)
        conductors = self.api.request('GET', 'conductors')['conductors']
        self.assertEqual(
            [each.address for each in self.hosts],
            sorted(each['hostname'] for each in conductors if each['alive']),
        )
        self.assertEqual([self.first.address], self.dhcp_servers())

    def test_4_an_unknown_machine_boots_the_agent_with_the_first_host_off(self):
        self.switch_off(self.first)
        try:
            console = self.console_of(client.random_mac())
        finally:
            self.first.start()
        callback = f'ipa-inspection-callback-url={self.api.url}/v1/continue_inspection'
        self.assertIn(callback, guest.report(console) or console)
        self.wait_until_it_serves(self.first)

    def test_5_the_undo_tag_brings_the_data_back(self):
        newest = self.enrol(self.api)
        self.play(self.site(*self.hosts), '--tags', 'undo')
        self.controller.run('systemctl stop mariadb')
        self.assertEqual('manageable', self.own_api.show(newest)['provision_state'])
