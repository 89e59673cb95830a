"""A site moves from dnsmasq to Kea and back, by the manual's steps."""

import copy
import ipaddress
import json

from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.dnsmasq import rivals
from ironic_netboot.tests.functional.kea import kea_base

SITE = """interface=provision
port=0
dhcp-leasefile=leases
dhcp-range=10.1.0.10,10.1.1.120,12h
dhcp-range=2001:db8::100,2001:db8::270,12h
dhcp-host=52:54:00:00:00:00,10.1.1.200,infinite
dhcp-host=id:00:03:00:01:52:54:00:00:00:00,[2001:db8::20],infinite
"""


def machines(group, count, version):
    """Yield a MAC and options. Some have a client id, and on IPv4 some only that."""
    for number in range(count):
        mac = f'52:54:00:{group:02x}:00:{number:02x}'
        if version == 4 and number % 20 == 19:
            yield None, {61: wire.infiniband_id(group * 256 + number)[0]}
        elif version == 4 and number % 2:
            yield mac, {61: b'\xff' + mac.encode(), 12: b'node%d-%d' % (group, number)}
        else:
            yield mac, {}


@kea_base.on_each_release
class TestMove(kea_base.KeaTestCase):
    def setUp(self):
        self.enterContext(network.private_namespace())
        self.bridge = network.Bridge(ipv6=True)
        network.ip(f'address add 10.1.0.1/23 dev {self.bridge.name}')
        ipv4 = copy.copy(self.bridge)
        ipv4.subnet = ipaddress.ip_network('10.1.0.0/23')
        self.clients = {4: self.enterContext(wire.Client4(ipv4))}
        with self.clients[4].namespace():
            network.ip('address delete fe80::c/64 dev eth0')
        self.clients[6] = self.enterContext(wire.Client6(self.bridge))
        self.path = self.folder / 'dnsmasq.conf'
        self.path.write_text(SITE)
        self.held = {4: [], 6: []}

    def join(self, group, count):
        """Lease to new machines, and see that none gets an address that is held."""
        for version, client in self.clients.items():
            for each in machines(group, count, version):
                self.held[version].append((*each, client.lease(*each)))
                self.assertIsNotNone(self.held[version][-1][2], each)
            addresses = {lease.address for *_, lease in self.held[version]}
            self.assertEqual(len(self.held[version]), len(addresses - {None}))
        script = self.folder / 'addresses'
        script.write_text(
            ''.join(
                f'address add {e[2].address}/23 dev eth0\n'
                for e in self.held[4][-count:]
            )
        )
        with self.clients[4].namespace():
            network.ip(f'-batch {script}')

    def assert_all_renew(self):
        for version, client in self.clients.items():
            for mac, options, lease in self.held[version]:
                answer = client.renew(mac, options, lease)
                self.assertEqual(lease.address, answer and answer.address, mac)

    def dnsmasq(self):
        return rivals.dnsmasq(self.path, self.folder, '--quiet-dhcp', '--quiet-dhcp6')

    def test_200_machines_keep_their_addresses(self):
        with self.dnsmasq() as old:
            self.join(0, 200)
            servers = [self.convert(version) for version in (4, 6)]
            old.stop()
        configs = [
            word for each in servers for word in ('--kea-config', each.config_path)
        ]
        importing = ('import-leases', self.folder / 'leases', *configs)
        self.assertEqual('400 imported, 0 present', self.run_kea(*importing)[:23])
        self.assertEqual('0 imported, 400 present', self.run_kea(*importing)[:23])

        with servers[0], servers[1]:
            self.assertIn('stop Kea first', kea_command.bare(*importing).error())
            self.join(1, 50)
            self.assert_all_renew()
        # A late run takes nothing from the leases that Kea has given meanwhile.
        self.assertIn('0 held, 0 unusable', self.run_kea(*importing))

        (self.folder / 'leases').write_text(self.run_kea('export-leases', *configs))
        with self.dnsmasq():
            self.join(2, 50)
            self.assert_all_renew()

    def convert(self, version):
        flags = (f'-{version}', '--state-dir', self.state_dir())
        built = json.loads(self.run_kea('config', '--from-dnsmasq', self.path, *flags))
        return kea.Server(self.folder / 'server', built, self.release)

    def run_kea(self, *words):
        result = kea_command.bare(*words)
        self.assertEqual(0, result.status, result)
        self.assertNotIn('--server-duid', result.err)
        return result.out

    def test_a_mac_with_two_leases_keeps_both_from_others(self):
        self.path.write_text('interface=provision\ndhcp-range=10.1.0.10,10.1.0.12')
        stale = self.folder / 'two'
        stale.write_text(
            '4000000000 52:54:00:00:00:01 10.1.0.10 * 01:52:54:00:00:00:01\n'
            '4000000600 52:54:00:00:00:01 10.1.0.11 node ff:01:02:03:04:05\n'
        )
        built = kea_command.bare(
            'config',
            '--from-dnsmasq',
            self.path,
            '--state-dir',
            self.state_dir('two.d'),
        ).json()
        server = kea.Server(self.folder / 'two.d', built, self.release)
        printed = self.run_kea(
            'import-leases', stale, '--kea-config', server.config_path
        )
        self.assertIn(f'{stale}:1: 10.1.0.10: held: ', printed)
        with server:
            found = [
                self.clients[4].lease(f'52:54:00:00:00:0{n}', seconds=2)
                for n in (2, 1, 3)
            ]
        self.assertEqual(
            ['10.1.0.12', '10.1.0.11', None], [e and str(e.address) for e in found]
        )
