"""Pairs of real servers, as ``kea config`` writes them."""

import ipaddress
import signal

from ironic_netboot.kea import control
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.control import leases
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import kea_control_base as base

NAMES = ('kea1', 'kea2')


class Pair:
    """One story a pair, since it takes seconds to form."""

    scheme = 'http'
    options = {}

    def start_pair(self):
        subnet = self.bridge.subnet
        self.peer_urls = [
            f'{self.scheme}://{network.Endpoint("127.0.0.1")}' for _ in NAMES
        ]
        flags = ['--ha-mode', self.mode, '--ha-failover-after', 3]
        for name, url in zip(NAMES, self.peer_urls, strict=True):
            flags += ['--ha-peer', f'{name}={url}']
        if self.scheme == 'https':
            flags += self.tls_flags()
        self.servers = []
        for number, name in enumerate(NAMES, start=11):
            # Each has an interface of its own on the link, as on two hosts.
            network.ip(f'link add {name} up type veth peer name {name}-port')
            network.ip(f'link set {name}-port master {self.bridge.name} up')
            network.ip(f'address add {subnet[number]}/{subnet.prefixlen} dev {name}')
            own = ('--ha-name', name, '--interface', name)
            configuration = self.configuration(
                subnet.version,
                *(*flags, *own, '--listen-address', subnet[number]),
                name=name,
                **self.options,
            )
            self.servers.append(self.start_kea(configuration, name))
        self.urls = [server.url for server in self.servers]
        self.wait_for_states(self.mode, self.mode)

    def command(self, *words, urls=None):
        return kea_command.run(
            *words, urls=','.join(urls or self.urls), retries=0, **self.options
        )

    def wait_for_states(self, *states):
        def reached():
            result = self.command('status', '--json')
            return states == tuple(
                row['ha_state'] for row in result.json(result.status)
            )

        process.wait_for(reached, f'the states {states}')

    def lease_to_new_macs(self):
        """Enough for both halves of a load-balancing pair."""
        macs = [dhcp_client.new_mac() for _ in range(12)]
        return {mac: base.lease(self.host, mac) for mac in macs}

    def assert_found(self, given, urls):
        found = leases.of_macs(
            control.Client(urls), given, [self.bridge.subnet.version]
        )
        self.assertEqual(given, {each.mac: str(each.address) for each in found})

    def test_a_pair(self):
        self.start_pair()
        self.host = self.plug_in_client()
        self.check_the_partners_listener_takes_no_other_commands()
        self.check_a_subnet_reaches_both()

        for daemon in control.Client(self.urls).daemons(self.bridge.subnet.version):
            # As when a subnet is refused: the pair must go on working.
            daemon.config_test(daemon.config_get())
        self.check_a_reload_keeps_the_pair()

        given = self.lease_to_new_macs()
        for url in self.urls:
            self.assert_found(given, [url])
        if self.mode == ha.LOAD_BALANCING:
            self.check_a_changing_client_id()
            middle = self.bridge.subnet[175]
            halves = {ipaddress.ip_address(each) > middle for each in given.values()}
            self.assertEqual({False, True}, halves)

        primary, _ = self.servers
        primary.kill()
        self.assert_found(given, self.urls)
        self.wait_for_states(None, 'partner-down')
        self.assertEqual(1, self.command('status').status)
        mac, address = next(iter(given.items()))
        self.assertEqual(address, base.lease(self.host, mac))
        given |= self.lease_to_new_macs()
        self.assertEqual(24, len(set(given.values())))
        self.assert_found(given, self.urls)
        self.assertIn(primary.url, self.add_subnet(2).error())

        primary.start()
        self.assert_found(given, self.urls)
        self.wait_for_states(self.mode, self.mode)
        self.assert_found(given, [primary.url])
        self.assertEqual([2, 2], self.subnet_counts())

    def check_the_partners_listener_takes_no_other_commands(self):
        certificate, key = self.tls_files()
        client = control.Client(
            self.peer_urls, cafile=certificate, certfile=certificate, keyfile=key
        )
        with self.assertRaisesRegex(control.Denied, 'HTTP 403'):
            client.call(self.bridge.subnet.version, 'config-get')

    def check_a_reload_keeps_the_pair(self):
        for server in self.servers:
            before = server.log().count('HA_INIT_OK')
            server.signal(signal.SIGHUP)
            server.wait_until(
                lambda s=server, n=before: s.log().count('HA_INIT_OK') > n,
                'it had reloaded',
            )
        self.wait_for_states(self.mode, self.mode)

    def check_a_changing_client_id(self):
        """Each stage of a boot may be assigned to the other server."""
        mac, seen = dhcp_client.new_mac(), set()
        for number in range(8):
            address = self.host.lease(
                ('client_id', bytes([0, number])), mac=mac
            ).address
            self.assert_found({mac: str(address)}, self.urls)
            seen.add(address)
        self.assertGreater(len(seen), 1)

    def check_a_subnet_reaches_both(self):
        self.assertIn('paired with kea2', self.add_subnet(1, self.urls[:1]).error())
        self.assertEqual([1, 1], self.subnet_counts())
        rows = self.add_subnet(1).json()
        self.assertEqual(['added', 'added'], [row['result'] for row in rows])
        self.wait_for_states(self.mode, self.mode)
        for server in self.servers:
            daemon = server.ask('config-get')['arguments'][f'Dhcp{server.version}']
            pools = daemon[f'subnet{server.version}'][-1]['pools']
            self.assertEqual(2 if self.mode == ha.LOAD_BALANCING else 1, len(pools))

    def add_subnet(self, number, urls=None):
        subnet = ipaddress.ip_network(
            f'2001:db8:{number}::/64' if self.ipv6 else f'10.0.{number}.0/24'
        )
        return self.command(
            *('subnet', 'add', subnet, '--pool', f'{subnet[10]}-{subnet[20]}'),
            *(() if self.ipv6 else ('--router', subnet[1])),
            '--json',
            urls=urls,
        )

    def subnet_counts(self):
        return [row['subnets'] for row in self.command('status', '--json').json()]


@kea_base.on_each_release
class TestHotStandbyOnIPv6(Pair, base.ControlTestCase):
    mode = ha.HOT_STANDBY
    scheme = 'https'
    ipv6 = True


@kea_base.on_each_release
class TestLoadBalancingOnIPv4(Pair, base.ControlTestCase):
    mode = ha.LOAD_BALANCING

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.options = {'hosts_connection': cls.start_database().url}
