"""The flags for what a site tells all its clients."""

import ipaddress

from ironic_netboot.lab import kea
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import modes_base as base
from ironic_netboot.tests.functional.kea.modes_base import MAC

SEARCH = b'\1a\7example\0\1b\4test\0'
STRANGER = '52:54:00:bb:00:01'


def packed(*addresses):
    return b''.join(ipaddress.ip_address(each).packed for each in addresses)


@kea_base.on_each_release
class TestSiteOptions(base.ModesTestCase):
    def serve(self, version, *flags, **kea_options):
        bridge, name = self.bridge_for(version), self._testMethodName[:20]
        result = self.command(name, *self.network_flags(bridge), *flags, **kea_options)
        self.enterContext(kea.Server(self.folder / name, result.json(), self.release))
        return self.enterContext(wire.CLIENTS[version](bridge))

    def test_ipv4(self):
        client = self.serve(
            *(4, '--ntp-server', '192.0.2.7', '--ntp-server', '192.0.2.8,192.0.2.9'),
            *('--domain', 'lab.example', '--domain-search', 'a.example,b.test.'),
            *('--lease-time', '12h', '--mtu', 9000),
        )
        expected = {
            42: packed('192.0.2.7', '192.0.2.8', '192.0.2.9'),
            15: b'lab.example',
            119: SEARCH,
            51: (12 * 3600).to_bytes(4),
            26: (9000).to_bytes(2),
        }
        for mac, options in ((MAC, {}), (None, {61: base.INFINIBAND_ID})):
            found = client.lease(mac, options).options
            self.assertEqual(expected, {code: found.get(code) for code in expected})

    def test_ipv6(self):
        client = self.serve(
            *(6, '--ntp-server', '2001:db8::7,2001:db8::8', '--lease-time', 'infinite'),
            *('--domain', 'a.example', '--domain-search', 'b.test'),
            *('--server-duid', '00:01:00:01:2a:2b:2c:2d:52:54:00:12:34:56'),
        )
        answer = client.lease(MAC)
        expected = {
            56: b''.join(b'\0\1\0\x10' + packed(f'2001:db8::{n}') for n in (7, 8)),
            31: packed('2001:db8::7', '2001:db8::8'),
            24: SEARCH,
            2: bytes.fromhex('000100012a2b2c2d525400123456'),
        }
        self.assertEqual(
            expected, {code: answer.options.get(code) for code in expected}
        )
        self.assertEqual(b'\xff' * 8, answer.lifetimes)

    def test_known_machines_from_a_folder_as_bifrost_keeps_it(self):
        folder = self.folder / 'hosts.d'
        folder.mkdir()
        (folder / 'node1').write_text(f'{MAC},192.0.2.21,node1,12h\n')
        (folder / 'node2').write_text('52:54:00:aa:00:02,node2,12h\n')
        (folder / 'node3').write_text('52:54:00:aa:00:03,ignore\n')
        client = self.serve(4, '--hosts', folder, '--known-only')
        first, second = client.lease(MAC, wire.BIOS), client.lease('52:54:00:aa:00:02')
        self.assertEqual(
            ('192.0.2.21', b'node1'), (str(first.address), first.options[12])
        )
        self.assertEqual(base.LOADER.encode(), first.text(67))
        self.assertEqual((12 * 3600).to_bytes(4), second.options[51])
        for mac in (STRANGER, '52:54:00:aa:00:03'):
            self.assertIsNone(client.lease(mac, seconds=1))
        self.assertIsNone(client.lease(None, {61: base.INFINIBAND_ID}, seconds=1))

    def test_known_by_the_host_database(self):
        self.server('provider')
        client = self.serve(
            *(4, '--known-only', '--hooks-dir', self.release.hooks_dir),
            hosts_connection=self.database.url,
        )
        self.assertEqual(wire.ACK, client.lease(MAC).kind)
        self.assertIsNone(client.lease(STRANGER, seconds=1))
