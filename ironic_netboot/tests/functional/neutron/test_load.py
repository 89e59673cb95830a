"""The benchmark's clients count only the leases that a real server gave them."""

import dataclasses
import ipaddress
import pathlib
import tempfile
import unittest

import ddt

from benchmarks import dhcp_load
from benchmarks import neutron_frames
from benchmarks import neutron_load
from ironic_netboot.common import exception
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab.neutron import wire

SUBNETS = {4: '192.0.2.0/24', 6: '2001:db8::/64'}
BOOT_FILE = 'tftp://boot/snponly.efi'
KNOWN = 3
RATE = 1000


def address(version, number):
    return ipaddress.ip_network(SUBNETS[version])[10 + number]


def client(version, number):
    packed = address(version, number).packed
    return neutron_frames.Client(
        number, dhcp_load.mac(number), packed, BOOT_FILE.encode(), number % 2 == 1
    )


@ddt.ddt
class GeneratorTest(unittest.TestCase):
    def setUp(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(network.private_namespace())
        wire.add_bridge('load')
        wires = [wire.Wire('load', cidr) for cidr in SUBNETS.values()]
        station = self.enterContext(wire.Station(wires[0], '02:02:00:00:00:01'))
        for each in wires:
            each.host_address(1)
        process.wait_for(
            lambda: 'fe80::' in network.ip(f'address show {wires[0].name}'), 'a carrier'
        )
        self.generator = neutron_load.Generator(station)
        command = [
            process.require_program('dnsmasq', 'dnsmasq-base'),
            *('--keep-in-foreground', '--conf-file=/dev/null', '--pid-file='),
            *('--user=root', '--log-facility=-', '--port=0', '--leasefile-ro'),
            *('--dhcp-range=192.0.2.0,static', '--dhcp-range=2001:db8::,static'),
            *(f'--dhcp-option={code},{BOOT_FILE}' for code in (67, 'option6:59')),
            *(
                f'--dhcp-host={dhcp_load.mac(n)},{address(4, n)},[{address(6, n)}]'
                for n in range(KNOWN)
            ),
        ]
        server = self.enterContext(process.Process('dnsmasq', command, folder))
        server.wait_until(lambda: 'DHCPv6, static' in server.log(), 'it listened')

    @ddt.data(4, 6)
    def test_a_stranger_is_a_drop(self, version):
        known = [client(version, number) for number in range(KNOWN)]
        served = self.generator.trial(RATE, known)
        self.assertEqual((KNOWN, True), (served.leases, served.clean))
        mixed = self.generator.trial(RATE, [known[0], client(version, KNOWN)])
        self.assertEqual((1, 1, False), (mixed.leases, mixed.dropped, mixed.clean))

    @ddt.data(4, 6)
    def test_a_wrong_lease_is_an_error(self, version):
        for wrong, message in (
            (
                {'address': address(version, 1).packed},
                f'got {address(version, 0)}, not',
            ),
            ({'boot_file': b'undionly'}, 'does not name undionly'),
        ):
            with self.assertRaisesRegex(exception.LabError, message):
                changed = dataclasses.replace(client(version, 0), **wrong)
                self.generator.trial(RATE, [changed])
