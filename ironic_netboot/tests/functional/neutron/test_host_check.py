"""A reservation that Kea refuses costs only its own port."""

import dataclasses
import ipaddress
import pathlib
import tempfile
import unittest
import uuid

from ironic_netboot.common import exception
from ironic_netboot.lab import kea_releases
from ironic_netboot.neutron import host_check
from ironic_netboot.neutron import option_text
from ironic_netboot.neutron import plan

DHCP4 = kea_releases.V3_0.program('kea-dhcp4')
SUBNET = plan.Subnet(
    str(uuid.UUID(int=1)),
    ipaddress.ip_network('10.0.0.0/24'),
    ipaddress.ip_address('10.0.0.2'),
    stateless=False,
    options=(),
)
BOOT_FILE = option_text.parse(4, '67', 'secret')


def host(number, **changes):
    good = plan.Host(
        port_id=str(uuid.uuid4()),
        mac=f'02:00:00:00:00:{number:02x}',
        client_id=None,
        subnet=SUBNET,
        addresses=(f'10.0.0.{number}',),
        name='node',
        options=(BOOT_FILE,),
    )
    return dataclasses.replace(good, **changes)


def network(*hosts):
    return plan.Plan(4, 'tap0', 600, 300, 500, (SUBNET,), hosts)


class HostCheckTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_refused_ports_lose_their_options_or_their_answer(self):
        good = [host(number) for number in range(10, 15)]
        long_id, no_address = host(20, client_id=bytes(300)), host(21, addresses=('x',))
        wanted = network(long_id, *good, no_address)
        with self.assertLogs(host_check.LOG, 'ERROR') as logged:
            found = host_check.loadable(DHCP4, wanted, self.folder)

        bare = dataclasses.replace(long_id, client_id=None, name='', options=())
        self.assertEqual((bare, *good), found.hosts)
        said = '\n'.join(logged.output)
        self.assertEqual(2, len(logged.output))
        self.assertIn(f'{long_id.port_id}, so it gets its address without', said)
        self.assertIn(f'{no_address.port_id}, so it gets no answer', said)
        self.assertNotIn('secret', said)
        # So that the next change of any port does not restart Kea again.
        self.assertEqual(found, host_check.with_known_remedies(wanted))
        mended = network(dataclasses.replace(long_id, client_id=b'short'))
        self.assertEqual(mended, host_check.with_known_remedies(mended))

    def test_a_broken_kea_does_not_pass_for_bad_ports(self):
        with (
            self.assertNoLogs(host_check.LOG),
            self.assertRaisesRegex(exception.NetbootError, 'refuses the network'),
        ):
            host_check.loadable('/bin/false', network(host(10)), self.folder)
