import ddt
import testtools

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses


def subnet(network, pools, routers=''):
    return addresses.Subnet(
        addresses.parse_network(network),
        tuple(map(addresses.Pool.parse, pools.split(','))),
        tuple(map(addresses.parse_address, routers.split())),
    )


@ddt.ddt
class TestSubnet(testtools.TestCase):
    @ddt.data(
        ('10.0.0.0/24', ' 10.0.0.1 - 10.0.0.254', '10.0.0.1-10.0.0.254'),
        ('10.0.0.0/255.255.255.0', '10.0.0.9-10.0.0.9', '10.0.0.9-10.0.0.9'),
        ('10.0.0.0/31', '10.0.0.0-10.0.0.0', '10.0.0.0-10.0.0.0'),
        ('FD00::/120', '[FD00::1]-fd00:0::00ff', 'fd00::1-fd00::ff'),
    )
    @ddt.unpack
    def test_usual_spellings(self, network, pool, expected):
        self.assertEqual(expected, str(subnet(network, pool).pools[0]))

    @ddt.data(
        ('not a subnet', '10.0.0.0', '10.0.0.1-10.0.0.2'),
        ('not a subnet', '10.0.0.0/33', '10.0.0.1-10.0.0.2'),
        ('its subnet is 10.0.0.0/24', '10.0.0.1/24', '10.0.0.1-10.0.0.2'),
        ('not a pool', '10.0.0.0/24', '10.0.0.1'),
        ("'20' is not an IP address", '10.0.0.0/24', '10.0.0.1-20'),
        ('not an IP address', 'fe80::/64', 'fe80::1%eth0-fe80::9'),
        ('mixes IPv4 and IPv6', '10.0.0.0/24', '10.0.0.1-fd00::1'),
        ('ends before it begins', '10.0.0.0/24', '10.0.0.9-10.0.0.1'),
        ('not inside', '10.0.0.0/24', '10.0.0.9-10.0.1.9'),
        ('not inside', '::/64', '10.0.0.1-10.0.0.9'),
        ('holds 10.0.0.0', '10.0.0.0/24', '10.0.0.0-10.0.0.9'),
        ('holds 10.0.0.255', '10.0.0.0/24', '10.0.0.9-10.0.0.255'),
        ('overlap', '10.0.0.0/24', '10.0.0.5-10.0.0.6,10.0.0.1-10.0.0.9'),
        ('not a host of', '10.0.0.0/24', '10.0.0.5-10.0.0.6', '10.0.1.1'),
        ('not a host of', '10.0.0.0/24', '10.0.0.5-10.0.0.6', '10.0.0.255'),
        ('router advertisements', 'fd00::/64', 'fd00::5-fd00::6', 'fd00::1'),
    )
    @ddt.unpack
    def test_refused(self, cause, *arguments):
        error = self.assertRaises(exception.InvalidConfiguration, subnet, *arguments)
        self.assertIn(cause, str(error))
