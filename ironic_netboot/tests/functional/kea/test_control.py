"""The control client and the commands, against real daemons and agents."""

import ipaddress
import time
from unittest import mock

import ddt

from ironic_netboot.kea import control
from ironic_netboot.kea.control import leases
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import kea_control_base as base

LOGIN = {'username': 'ironic', 'password': 'se"cr:et 1'}
LISTEN = {4: (), 6: ('--listen-address', '2001:db8::1')}
DEAD = 'http://127.0.0.1:9'


class Channel:
    """What must work whichever way a command travels."""

    @classmethod
    def start_servers(cls, flags=lambda version: (), **kea_options):
        cls.servers = {
            version: cls.start_kea(
                cls.configuration(
                    version, *LISTEN[version], *flags(version), **kea_options
                )
            )
            for version in (4, 6)
        }
        cls.hosts = {
            version: cls.plug_in_client(cls.bridge_for(version)) for version in (4, 6)
        }

    def client(self, *before, **changes):
        return control.Client([*before, *self.urls], **self.credentials | changes)

    def command(self, *words):
        return kea_command.run(*words, urls=','.join(self.urls), **self.credentials)

    def test_leases_of_a_mac_and_of_an_address(self):
        mac, other = dhcp_client.new_mac(), dhcp_client.new_mac()
        given = [
            base.lease(self.hosts[4], mac),
            base.lease(self.hosts[6], mac, iaid=1),
            base.lease(self.hosts[6], mac, iaid=2),
        ]
        for host in self.hosts.values():
            base.lease(host, other)

        client = self.client()
        with mock.patch.object(leases, 'PAGE_SIZE', 2):
            found = leases.of_macs(client, [mac.upper()])
        self.assertEqual(sorted(given), base.addresses(found))
        for each in found:
            self.assertEqual(each, leases.of_address(client, each.address))
        self.assertEqual([], leases.of_macs(client, [dhcp_client.new_mac()]))
        for unused in ('192.0.2.9', '2001:db8::9'):
            self.assertIsNone(leases.of_address(client, ipaddress.ip_address(unused)))

    def test_statistics(self):
        def acks():
            return self.client().ask(4, lambda each: each.statistic('pkt4-ack-sent'))

        before = acks()
        base.lease(self.hosts[4], dhcp_client.new_mac())
        self.assertGreater(acks(), before)
        self.assertIsNone(self.client().ask(6, lambda each: each.statistic('none')))

    def test_status(self):
        base.lease(self.hosts[6], dhcp_client.new_mac())
        rows = self.command('status', '--json').json()
        self.assertEqual([4, 6], [row['ip_version'] for row in rows])
        for row in rows:
            self.assertRegex(row['kea_version'], rf'^{self.release.version}\.\d+\b')
        self.assertGreater(rows[1]['leases'], 0)

    def test_added_subnets_serve_clients_and_survive_a_restart(self):
        relayed = {
            4: ('198.51.100.0/24', '--router', '198.51.100.1'),
            6: ('2001:db8:1::/64', '--dns-server', '2001:db8::53'),
        }
        for version, (cidr, *flags) in relayed.items():
            subnet, server = ipaddress.ip_network(cidr), self.servers[version]
            words = ('subnet', 'add', cidr, '--pool', f'{subnet[16]}-{subnet[31]}')
            [row] = self.command(*words, *flags, '--json').json()
            native = self.release.version >= '3'
            self.assertEqual(
                f'subnet{version}-add' if native else 'config-set', row['command']
            )
            relay = self.plug_in_client(self.bridge_for(version), str(subnet[1]))
            pool = [str(subnet[each]) for each in range(16, 32)]
            self.assertIn(base.lease(relay, dhcp_client.new_mac()), pool)

            server.kill()
            server.start()
            self.assertIn(base.lease(relay, dhcp_client.new_mac()), pool)
            [row] = self.command(*words, *flags, '--json').json()
            self.assertEqual('present', row['result'])
        # InfiniBand's clients are served there too.
        running = self.client().ask(4, control.Daemon.config_get)
        self.assertEqual(2, len(control.twins_of(running)))

    def test_a_bad_configuration_never_reaches_config_set(self):
        def spoil(daemon):
            daemon.config_set(daemon.config_get() | {'subnet4': [{'subnet': 'bad'}]})

        with self.assertRaisesRegex(control.Rejected, 'rejected config-test'):
            self.client().ask(4, spoil)
        base.lease(self.hosts[4], dhcp_client.new_mac())

    def test_a_dead_url_is_passed_over(self):
        client = self.client(DEAD, f'unix://{self.folder}/none', retries=0)
        answer = client.call(6, 'status-get')
        self.assertEqual(self.servers[6].pid, answer['pid'])


class Guarded(Channel):
    """A channel with TLS, client certificates and a password."""

    @classmethod
    def make_credentials(cls):
        certificate, key = cls.tls_files()
        cls.credentials = LOGIN | {
            'cafile': certificate,
            'certfile': certificate,
            'keyfile': key,
        }

    def test_wrong_credentials_are_named_but_not_shown(self):
        for changes, cause in (
            ({'password': 'wrong-secret'}, "refused user 'ironic'"),
            ({'username': None, 'password': None}, 'wants a username'),
            ({'cafile': None}, 'certificate is not trusted'),
        ):
            with self.assertRaisesRegex(control.Denied, cause) as caught:
                self.client(**changes).call(4, 'status-get')
            self.assertIn(self.urls[0], str(caught.exception))
            self.assertNotIn('secret', str(caught.exception))

    def test_a_client_certificate_is_needed(self):
        client = self.client(certfile=None, keyfile=None, retries=0)
        self.assertRaises(control.Unreachable, client.call, 4, 'status-get')


@kea_base.on_each_release_with_an_agent
class TestAgent(Guarded, base.ControlTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.make_credentials()
        cls.start_servers()
        certificate, key = cls.tls_files()
        user = {'user': LOGIN['username'], 'password': LOGIN['password']}
        settings = {
            'trust-anchor': certificate,
            'cert-file': certificate,
            'key-file': key,
            'authentication': {'type': 'basic', 'clients': [user]},
        }
        cls.agent = cls.start_agent(*cls.servers.values(), settings=settings)
        cls.urls = [cls.agent.url]

    def test_one_daemon_down_leaves_the_others_leases(self):
        mac = dhcp_client.new_mac()
        address = base.lease(self.hosts[4], mac)
        self.servers[6].kill()
        self.addCleanup(self.servers[6].start)

        result = self.command('leases', '--mac', mac, '--json')
        self.assertEqual([address], [row['address'] for row in result.json()])
        self.assertIn('note: kea-dhcp6 at https://', result.err)
        self.assertIn('kea-dhcp6 at', self.command('leases', '-6').error())
        rows = self.command('status', '--json').json(status=1)
        self.assertEqual([False, True], [bool(row['problem']) for row in rows])

    def test_a_hung_agent_times_out_and_the_next_url_answers(self):
        self.agent.freeze()
        self.addCleanup(self.agent.thaw)
        with self.assertRaisesRegex(control.Unreachable, 'no answer in 0.2 s'):
            self.client(timeout=0.2, retries=0).call(4, 'status-get')
        urls = [self.agent.url, self.servers[4].url]
        client = control.Client(urls, timeout=1, **self.credentials)
        with self.assertLogs(control.LOG) as logs:
            self.assertEqual(self.servers[4].pid, client.call(4, 'status-get')['pid'])
        self.assertIn(self.agent.url, logs.output[0])

    def test_an_agent_for_one_version(self):
        folder = self.folder / 'lone'
        folder.mkdir()
        agent = kea.ControlAgent(self.servers[4])
        # Its own files, so that it does not look like the first agent.
        agent.command[-1] = agent.config_path.rename(folder / 'lone.conf')
        with agent:
            client = control.Client([agent.url])
            self.assertRaises(control.NotServed, client.call, 6, 'status-get')
            self.assertEqual([], leases.of_macs(client, [dhcp_client.new_mac()]))


class TestHttpSocket(Guarded, base.ControlTestCase):
    release = kea_releases.V3_0

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.make_credentials()
        urls = {each: f'https://{network.Endpoint("127.0.0.1")}' for each in (4, 6)}
        cls.start_servers(
            lambda version: ('--http-socket', urls[version], *cls.tls_flags()), **LOGIN
        )
        cls.urls = list(urls.values())


@kea_base.on_each_release
@ddt.ddt
class TestUnixSocket(Channel, base.ControlTestCase):
    credentials = {}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_servers()
        cls.urls = [server.url for server in cls.servers.values()]

    def test_a_hung_server_times_out(self):
        self.servers[4].freeze()
        self.addCleanup(self.servers[4].thaw)
        client = control.Client([self.servers[4].url], timeout=0.2, retries=1)
        with self.assertRaisesRegex(control.Unreachable, 'kea4.sock: no answer in 0.2'):
            client.call(4, 'status-get')

    def test_expired_and_declined_leases_show_only_with_all(self):
        mac = dhcp_client.new_mac()
        for address, details in (
            ('192.0.2.20', {'expire': int(time.time()) - 5, 'valid-lft': 60}),
            ('192.0.2.21', {'state': 1}),
        ):
            lease = {'ip-address': address, 'hw-address': mac, **details}
            self.assertEqual(0, self.servers[4].ask('lease4-add', lease)['result'])
        self.assertEqual([], leases.of_macs(self.client(), [mac]))
        self.assertEqual([], self.command('leases', '--mac', mac, '--json').json())
        rows = self.command('leases', '--all', '--json').json()
        states = {row['address']: row['state'] for row in rows}
        self.assertEqual('expired', states['192.0.2.20'])
        self.assertEqual('declined', states['192.0.2.21'])

    def test_the_table_of_leases(self):
        mac = dhcp_client.new_mac()
        address = base.lease(self.hosts[4], mac)
        table = self.command('leases', '--address', address).out
        self.assertRegex(table, rf'\| {address} +\| {mac} +\| active +\| 20\d\d-')

    @ddt.data(
        ('192.0.2.0/25', (), 'overlaps subnet 192.0.2.0/24'),
        ('192.0.2.0/24', (), 'has that subnet with other settings'),
        ('203.0.113.0/24', ('--interface', 'eth9'), 'does not listen on eth9'),
    )
    @ddt.unpack
    def test_a_refused_subnet_changes_nothing(self, cidr, flags, cause):
        subnet = ipaddress.ip_network(cidr)
        before = self.servers[4].ask('config-get')
        result = self.command(
            *('subnet', 'add', cidr, '--pool', f'{subnet[30]}-{subnet[40]}'),
            *('--router', subnet[1], *flags),
        )
        self.assertIn(cause, result.error())
        self.assertEqual(before, self.servers[4].ask('config-get'))

    def test_no_subnet_is_added_that_kea_could_not_save(self):
        path = self.servers[4].config_path
        kept = path.rename(path.with_suffix('.kept'))
        path.mkdir()
        self.addCleanup(kept.rename, path)
        self.addCleanup(path.rmdir)
        before = self.servers[4].ask('config-get')
        result = self.command(
            *('subnet', 'add', '203.0.113.0/24', '--router', '203.0.113.1'),
            *('--pool', '203.0.113.10-203.0.113.20'),
        )
        self.assertIn('rejected config-write', result.error())
        self.assertEqual(before, self.servers[4].ask('config-get'))
