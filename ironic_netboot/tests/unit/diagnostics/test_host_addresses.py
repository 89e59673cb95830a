"""Whose host a TFTP server is."""

import ddt

from ironic_netboot.diagnostics import host_addresses
from ironic_netboot.diagnostics.host_addresses import Host
from ironic_netboot.tests.unit import base


@ddt.ddt
class TftpServerTest(base.TestCase):
    @ddt.unpack
    @ddt.data(
        ('second-nic', 'of-b', 'a'),
        ('shared', 'shared', None),
        # The second conductor is dead, or of an older release.
        ('shared', None, None),
        ('of-b', 'of-b', 'b'),
    )
    def test_the_owner_of_the_first_conductors(self, of_a, of_b, owner):
        hosts = {'a': Host({'of-a'}, {of_a}), 'b': Host({'of-b'}, {of_b} - {None})}
        addresses = host_addresses.by_conductor(hosts)
        self.assertEqual(owner, host_addresses.sole_owner({of_a}, addresses))

    def test_a_conductor_tells_it(self):
        self.config(group='pxe', tftp_server='192.0.2.21')
        self.patch(host_addresses, 'resolve', lambda name: {name})
        self.assertEqual({'192.0.2.21'}, host_addresses._ask('conductor-a').tftp)
