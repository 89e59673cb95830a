import ipaddress
import pathlib
import subprocess
import sys

import ddt
import testtools

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config
from ironic_netboot.kea import control

ip = ipaddress.ip_address


def subnet(text, *routers):
    network = ipaddress.ip_network(text)
    return addresses.Subnet(
        network, (addresses.Pool(network[10], network[20]),), tuple(map(ip, routers))
    )


def plan(script_url='http://vip/boot.ipxe', tftp_server='10.0.0.1'):
    return boot.Plan(script_url, ip(tftp_server), {boot.Firmware.BIOS: 'bios.kpxe'})


LOCAL = subnet('10.0.0.0/24')


def build(**fields):
    fields = {'interface': 'eth0', 'subnets': (LOCAL,), 'plan': plan()} | fields
    return config.build(config.Server(**fields))['Dhcp4']


@ddt.ddt
class TestConfig(testtools.TestCase):
    def assert_refused(self, cause, **fields):
        error = self.assertRaises(exception.InvalidConfiguration, build, **fields)
        self.assertIn(cause, str(error))

    @ddt.data('eth0.100', 'br-provision', 'enp0s31f6', 'bond_0')
    def test_interface(self, name):
        self.assertEqual(
            [name], build(interface=name)['interfaces-config']['interfaces']
        )

    @ddt.data('', '*', 'eth0/10.0.0.1', 'eth0,eth1', 'a"b', 'eth0\n', 'a' * 16)
    def test_refused_interface(self, name):
        self.assert_refused('network interface', interface=name)

    @ddt.data(
        ('overlap', {'subnets': (LOCAL, subnet('10.0.0.128/25'))}),
        ('mix IPv4 and IPv6', {'subnets': (LOCAL, subnet('fd00::/64'))}),
        ('holds 10.0.0.10', {'subnets': (subnet('10.0.0.0/24', '10.0.0.10'),)}),
        ('holds 10.0.0.11', {'plan': plan(tftp_server='10.0.0.11')}),
        ('holds 10.0.0.12', {'plan': plan(script_url='http://10.0.0.12/a')}),
        ('holds 10.0.0.20', {'dns_servers': (ip('10.0.0.20'),)}),
        ('subnet is IPv4', {'dns_servers': (ip('fd00::1'),)}),
        ('subnet is IPv4', {'listen_address': ip('fd00::1')}),
        ('absolute', {'state_dir': pathlib.Path('kea')}),
        ('ASCII', {'state_dir': pathlib.Path('/\u20ac')}),
        ('too long', {'state_dir': pathlib.Path('/', 'a' * 100)}),
    )
    @ddt.unpack
    def test_refused(self, cause, fields):
        self.assert_refused(cause, **fields)

    def test_subnet_keeps_its_id_when_others_come(self):
        [alone] = control.subnets_of(build())
        other, same = control.subnets_of(build(subnets=(subnet('9.0.0.0/24'), LOCAL)))
        self.assertEqual(alone['id'], same['id'])
        self.assertNotEqual(other['id'], same['id'])

    @ddt.data((127, True), (128, False))
    @ddt.unpack
    def test_file_field_is_filled_only_if_the_url_fits(self, length, filled):
        url = 'http://vip/'.ljust(length, 'a')
        ipxe = build(plan=plan(url))['client-classes'][0]
        self.assertEqual(url if filled else None, ipxe.get('boot-file-name'))
        self.assertEqual(url, ipxe['option-data'][0]['data'])

    def test_package_stands_alone(self):
        code = 'import sys, ironic_netboot.kea.config; print(*sys.modules)'
        modules = subprocess.check_output([sys.executable, '-c', code], text=True)
        self.assertEqual(set(), {'ironic', 'neutron'} & set(modules.split()))
