"""Links as real hosts have them: late, with several addresses, or shared."""

import os
import socket
import time

import ddt
from scapy.layers import inet

from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import modes_base as base
from ironic_netboot.tests.functional.kea.modes_base import MAC
from ironic_netboot.tests.functional.kea.modes_base import MODES

_TAGGED = bytes.fromhex('81000005')


def start_without_waiting(server):
    process.Process.start(server)
    server.wait_until(server.control_socket.exists, 'it took commands')
    return server


@kea_base.on_each_release
class TestLateCarrier(base.ModesTestCase):
    def test_kea_answers_once_the_link_is_up(self):
        """All wait at once, each in a namespace. The provider's database is in ours."""
        waiting = {('provider', 4): self.start_unplugged('provider', self.bridge)}
        for mode, version in (
            *((m, 4) for m in MODES if m != 'provider'),
            ('static', 6),
            ('converted', 6),
        ):
            with network.private_namespace():
                waiting[mode, version] = self.start_unplugged(
                    mode, network.Bridge(version == 6)
                )
        time.sleep(70)
        for key, (namespace, bridge, server) in waiting.items():
            with self.subTest(key), network.in_namespace(namespace):
                self.assertNotEqual(
                    'ready', server.ask('status-get')['arguments']['sockets']['status']
                )
                with wire.CLIENTS[key[1]](bridge) as client:
                    self.assertIn(client.lease(MAC).address, bridge.subnet)

    def start_unplugged(self, mode, bridge):
        network.ip('link set carrier1 down')
        process.wait_for(
            lambda: 'NO-CARRIER' in network.ip(f'link show {bridge.name}'), 'no carrier'
        )
        server = self.server(mode, bridge)
        self.addCleanup(server.kill)
        namespace = os.open('/proc/thread-self/ns/net', os.O_RDONLY)
        self.addCleanup(os.close, namespace)
        return namespace, bridge, start_without_waiting(server)


@kea_base.on_each_release
@ddt.ddt
class TestSeveralAddresses(base.ModesTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        network.ip(f'-4 address flush dev {cls.bridge.name}')
        # A management address, ours, and a virtual IP.
        for address in ('203.0.113.9/24', '192.0.2.1/24', '192.0.2.6/24'):
            network.ip(f'address add {address} dev {cls.bridge.name}')
        cls.client = cls.enterClassContext(wire.Client4(cls.bridge))

    @ddt.data(*MODES)
    def test_one_offer_from_our_address(self, mode):
        with self.server(mode):
            self.client.lease(MAC)
            offers = self.client.answers(self.client.first(MAC, {}), 1)
        self.assertEqual(['192.0.2.1'], [str(each.server) for each in offers])


@kea_base.on_each_release
class TestSharedHost(base.ModesTestCase):
    """The limits that the manual gives, and its ways round them."""

    def setUp(self):
        self.enterContext(network.private_namespace())
        self.bridge = network.Bridge()
        self.client = self.enterContext(wire.Client4(self.bridge))

    def libvirts_dnsmasq(self):
        network.ip('link add virbr0 up type veth peer name vnet0')
        network.ip('link set vnet0 up')
        network.ip('address add 203.0.113.1/24 dev virbr0')
        command = [
            *(process.require_program('dnsmasq', 'dnsmasq-base'), '--no-daemon'),
            *('--conf-file=/dev/null', '--port=0', '--leasefile-ro', '--bind-dynamic'),
            *('--interface=virbr0', '--dhcp-range=203.0.113.2,203.0.113.254'),
        ]
        server = self.enterContext(process.Process('libvirt', command, self.folder))
        server.wait_until(lambda: ':67 ' in process.run('ss', '-uln'), 'it listened')
        return server

    def test_another_dhcp_server_keeps_kea_waiting_until_it_stops(self):
        other = self.libvirts_dnsmasq()
        flags = self.network_flags(self.bridge)
        self.assertIn('port 67', self.command('noted', *flags).err)
        server = self.server('static')
        self.addCleanup(server.kill)
        start_without_waiting(server)
        self.assertIsNone(self.client.lease(MAC, seconds=2))
        self.assertIn('Address already in use', server.log())
        other.kill()
        self.assertEqual(wire.ACK, self.client.lease(MAC).kind)

    def test_in_a_namespace_kea_runs_beside_it(self):
        self.libvirts_dnsmasq()
        with open('/proc/thread-self/ns/net') as host, network.private_namespace():
            outside = f'/proc/{os.getpid()}/fd/{host.fileno()}'
            pair = f'{self.bridge.name} up type veth peer name kea0'
            network.ip(f'link add {pair} netns {outside}')
            network.ip(f'address add 192.0.2.4/24 dev {self.bridge.name}')
            with network.in_namespace(host.fileno()):
                network.ip(f'link set kea0 master {self.bridge.name} up')
            self.enterContext(self.server('static'))
        self.assertEqual('192.0.2.4', str(self.client.lease(MAC).server))

    def is_answered(self, tag):
        number, request = self.client.first(MAC, {})
        packet = inet.IP(src='0.0.0.0', dst='255.255.255.255') / inet.UDP(
            sport=68, dport=67
        )
        with (
            self.client.namespace(),
            socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw,
        ):
            raw.bind(('eth0', 0))
            head = b'\xff' * 6 + raw.getsockname()[4] + tag + b'\x08\0'
            raw.send(head + bytes(packet / request))
        return number in dict(iter(lambda: self.client.receive(1), None))

    def test_a_request_for_another_vlan(self):
        with self.server('static'):
            self.client.lease(MAC)
            self.assertTrue(self.is_answered(b''))
            self.assertEqual(self.release.version < '3.2', self.is_answered(_TAGGED))
