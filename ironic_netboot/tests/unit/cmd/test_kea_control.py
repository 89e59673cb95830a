import pathlib

import ddt
import fixtures
import testtools

from ironic_netboot.cmd import kea_output
from ironic_netboot.tests import kea_command

NETWORK = ('--interface', 'eth0', '--subnet', '192.0.2.0/24')
POOL = ('--pool', '192.0.2.100-192.0.2.200')
FIRST = ('--ha-peer', 'a=http://192.0.2.2:8004')
SECOND = ('--ha-peer', 'b=http://192.0.2.3:8004')
HALF_A_PAIR = ('--ha-mode', 'load-balancing', '--ha-name', 'a', *FIRST)
PAIR = (*HALF_A_PAIR, *SECOND)
SUBNET = ('subnet', 'add', '10.0.0.0/24', '--pool', '10.0.0.10-10.0.0.20')


@ddt.ddt
class TestCommands(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        for name in ('lease_cmds', 'ha', 'flex_option'):
            (self.folder / f'libdhcp_{name}.so').touch()

    def config(self, *flags, **options):
        hooks = () if '--hooks-dir' in flags else ('--hooks-dir', self.folder)
        return kea_command.run('config', *NETWORK, *POOL, *hooks, *flags, **options)

    def test_no_hook_is_loaded_unasked(self):
        daemon = kea_command.run('config', *NETWORK, *POOL).json()['Dhcp4']
        self.assertNotIn('hooks-libraries', daemon)

    def test_load_balancing_halves_each_pool(self):
        subnet, twin = self.config(*PAIR).json()['Dhcp4']['subnet4']
        self.assertEqual(subnet['pools'], twin['pools'])
        self.assertEqual(
            [
                {'pool': '192.0.2.100-192.0.2.150', 'client-class': 'HA_a'},
                {'pool': '192.0.2.151-192.0.2.200', 'client-class': 'HA_b'},
            ],
            subnet['pools'],
        )

    def test_kea_gets_the_reader_and_not_the_writer(self):
        writer = {'hosts_connection': 'mysql://writer:secret@db/kea'}
        result = self.config(**writer, readonly_hosts_connection='mysql://r:pw@db/kea')
        self.assertEqual('r', result.json()['Dhcp4']['hosts-database']['user'])
        self.assertNotIn('secret', result.out)
        self.assertIn('Ironic cannot look up leases', result.err)
        self.assertIn('the password that writes', self.config(**writer).err)

    @ddt.data(
        ('a pair needs', *FIRST, *SECOND),
        ('a pair needs', '--ha-failover-after', 5),
        ('2 peers, not 1', *HALF_A_PAIR),
        ('both peers are called a', *HALF_A_PAIR, *FIRST),
        ('both peers are at', *HALF_A_PAIR, '--ha-peer', 'b=http://192.0.2.2:8004/'),
        ('resolves no names', *HALF_A_PAIR, '--ha-peer', 'b=http://kea:8004'),
        ('ADDRESS:PORT', *HALF_A_PAIR, '--ha-peer', 'b=http://192.0.2.3'),
        ('credentials', *HALF_A_PAIR, '--ha-peer', 'b=http://u:secret@192.0.2.3:1'),
        ("server's name", *HALF_A_PAIR, '--ha-peer', "b'=http://192.0.2.3:1"),
        ('cannot reach b', *HALF_A_PAIR, '--ha-peer', 'b=http://0.0.0.0:1'),
        ('would lease it', *HALF_A_PAIR, '--ha-peer', 'b=http://192.0.2.100:1'),
        ('needs --tls-ca', *HALF_A_PAIR, '--ha-peer', 'b=https://192.0.2.3:1'),
        ('neither of the peers', *('c' if each == 'a' else each for each in PAIR)),
        ('2 to 65 seconds', *PAIR, '--ha-failover-after', 0),
        ('has one address', *PAIR, '--pool', '192.0.2.50-192.0.2.50'),
        ('need an https URL', *PAIR, '--tls-ca', '/ca.pem'),
        ('needs another port', *PAIR, '--http-socket', 'http://0.0.0.0:8004'),
        ('could reconfigure Kea', '--http-socket', 'http://192.0.2.2:8000'),
        ('has no libdhcp_lease_cmds.so', '--hooks-dir', '/none'),
        ('not printable ASCII', '--tls-ca', '/\u20ac.pem'),
        ('needs an IPv6 subnet', '--duid-reservations'),
        ('needs [kea]hosts_connection', '--fixed-addresses', 'none'),
    )
    @ddt.unpack
    def test_config_refuses(self, cause, *flags):
        line = self.config(*flags).error()
        self.assertIn(cause, line)
        self.assertNotIn('secret', line)

    @ddt.data(
        ('[kea]urls is not set', 'status'),
        ('[kea]hosts_connection is not set', 'reservations'),
        ('[kea]hosts_connection is not set', 'init-db'),
        ('not a MAC address', 'leases', '--mac', '52:54'),
        ('not an IPv6 address', 'leases', '-6', '--address', '10.0.0.1'),
        ('--servers needs --mac', 'reservations', '--servers'),
        ("not a node's UUID", 'reservations', '--node', ''),
        ('needs --router', *SUBNET),
        ('would lease it', *SUBNET, '--router', '10.0.0.10'),
        ('is an IPv6 address', *SUBNET, '--dns-server', '2001:db8::1'),
        ('network interface', *SUBNET, '--interface', '*'),
    )
    @ddt.unpack
    def test_the_other_commands_refuse(self, cause, *words):
        self.assertIn(cause, kea_command.run(*words).error())

    @ddt.data(('', 'set both'), ('secret\u20ac', 'must be ASCII'))
    @ddt.unpack
    def test_a_login_that_kea_could_not_ask_for(self, password, cause):
        flags = ('--http-socket', 'http://192.0.2.2:8000')
        line = self.config(*flags, username='ironic', password=password).error()
        self.assertIn(cause, line)
        self.assertNotIn('secret', line)

    def test_status_has_one_row_for_a_dead_url(self):
        url = f'unix://{self.folder}/none'
        [row] = kea_command.run('status', '--json', urls=url).json(status=1)
        self.assertEqual(
            (url, None, 'No such file or directory'),
            (row['url'], row['ip_version'], row['problem']),
        )

    def test_a_table_shows_no_control_characters(self):
        out = self.useFixture(fixtures.StringStream('stdout')).stream
        with fixtures.MonkeyPatch('sys.stdout', out):
            kea_output.show([{'name': 'a\x1b[2J\nb'}], ['name'], as_json=False)
        out.seek(0)
        self.assertIn(r'a\x1b[2J\nb', out.read())
