"""Files as operators have them, held against dnsmasq on the wire."""

import pathlib
import tempfile
import unittest

from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.dnsmasq import rivals
from ironic_netboot.tests.functional.dnsmasq.rivals import Machine
from ironic_netboot.tests.functional.kea import kea_base

HEAD = 'interface=provision\ndhcp-range=192.0.2.100,192.0.2.200,12h\n'
POOL = '192.0.2.100-192.0.2.200'
BIOS = Machine('bios', '52:54:00:aa:00:01', wire.BIOS)
UEFI = Machine('uefi', '52:54:00:aa:00:02', wire.UEFI)


def add_office(bridge):
    network.ip('link add office0 up type veth peer name office1')
    network.ip('link set office1 up')
    network.ip('address add 10.9.0.1/24 dev office0')


@kea_base.on_each_release
class TestRealFiles(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.rivals = cls.enterClassContext(rivals.Rivals(cls.scratch, 4, add_office))

    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / 'dnsmasq.conf'

    def alike(self, text, *machines, flags=(), using=None):
        """Return Kea's answers, which are dnsmasq's, and keep the remarks."""
        self.path.write_text(text)
        expected, found, self.remarks = (using or self.rivals).compare(
            self.path, self.release, machines or [BIOS], flags
        )
        self.assertEqual({}, rivals.differences(expected, found))
        return list(found.values())

    def test_the_smallest_file(self):
        [answer] = self.alike(HEAD)
        self.assertEqual(
            (POOL, (12 * 3600).to_bytes(4)), (answer['address'], answer[51])
        )
        with rivals.Rivals(self.scratch, 6) as ipv6:
            text = 'interface=provision\ndhcp-range=2001:db8::100,2001:db8::200\n'
            [answer] = self.alike(text, Machine('plain', BIOS.mac, {}), using=ipv6)
        self.assertEqual('2001:db8::100-2001:db8::200', answer['address'])

    def test_never_a_link_that_the_file_did_not_select(self):
        self.enterContext(network.private_namespace())
        add_office(network.Bridge())
        office = 'dhcp-range=10.9.0.100,10.9.0.200\n'
        for selection in (
            *('interface=lo', 'INTERFACE=lo', 'interface=', 'listen-address=127.0.0.1'),
            *('local-service=host', 'interface=office0\nno-dhcp-interface=office0'),
        ):
            self.path.write_text(f'{office}{selection}\n')
            result = kea_command.run('config', '--from-dnsmasq', self.path)
            self.assertIn('found no IPv4 address', result.error(), selection)
        self.path.write_text(f'{office}{HEAD}')
        daemon = kea_command.run('config', '--from-dnsmasq', self.path).json()['Dhcp4']
        self.assertEqual(['provision'], daemon['interfaces-config']['interfaces'])

    def test_debians_folder(self):
        (self.folder / 'dnsmasq.d').mkdir()
        for name, text in (
            ('hosts.conf', f'dhcp-host={BIOS.mac},192.0.2.21\ndhcp-ignore=tag:!known'),
            ('boot', 'dhcp-boot=from-the-folder'),
            ('hosts.conf.dpkg-old', f'dhcp-host={UEFI.mac}'),
        ):
            (self.folder / 'dnsmasq.d' / name).write_text(text)
        value = 'dnsmasq.d,.dpkg-dist,.dpkg-old,.dpkg-new'
        flags = ('--leasefile-ro', '-7', self.folder / value)
        text = f'{HEAD}port=0\ndhcp-boot=from-the-file\n'
        known, unknown = self.alike(text, BIOS, UEFI, flags=flags)
        self.assertEqual(
            ('192.0.2.21', b'from-the-file'), (known['address'], known[67])
        )
        self.assertFalse(unknown['answered'])
        [remark] = (each for each in self.remarks if each.serious)
        self.assertIn(f'{self.folder}/dnsmasq.d: ', str(remark))

        # With the service's own settings there is no need to guess.
        defaults = self.folder / 'default' / 'dnsmasq'
        defaults.parent.mkdir()
        defaults.write_text(f'# A comment\nCONFIG_DIR=/etc/{value}\n')
        self.assertFalse(self.alike(text, UEFI, flags=flags)[0]['answered'])
        self.assertFalse(any(each.serious for each in self.remarks))
        defaults.write_text(f'#CONFIG_DIR=/etc/{value}\n')
        self.assertTrue(self.alike(text, UEFI)[0]['answered'])

    def test_a_shared_network(self):
        shared = 'shared-network=provision,203.0.113.0\n'
        shared += 'dhcp-range=203.0.113.100,203.0.113.200,255.255.255.0\n'
        [alone] = self.alike(f'interface=provision\n{shared}')
        self.assertEqual(
            ('203.0.113.100-203.0.113.200', None), (alone['address'], alone.get(3))
        )
        fixed, other = self.alike(
            f'{shared}{HEAD}dhcp-host={BIOS.mac},203.0.113.21', BIOS, UEFI
        )
        self.assertEqual(('203.0.113.21', POOL), (fixed['address'], other['address']))

    def test_pxe_service(self):
        text = f'{HEAD}pxe-prompt="Press F8",0\npxe-service=x86PC,"Install",pxelinux\n'
        bios, uefi = self.alike(
            f'{text}pxe-service=x86PC,Disk\ndhcp-boot=a.efi', BIOS, UEFI
        )
        self.assertEqual((b'pxelinux.0', b'a.efi'), (bios[67], uefi[67]))

    def test_options_inside_options(self):
        text = f'{HEAD}dhcp-option=43,Raspberry Pi Boot\ndhcp-option=encap:175,176,1b\n'
        [answer] = self.alike(text)
        self.assertEqual(
            (b'Raspberry Pi Boot', b'\xb0\1\1\xff'), (answer[43], answer[175])
        )
        phone = Machine('phone', UEFI.mac, {60: b'Phone'})
        bios, phone = self.alike(
            f'{HEAD}dhcp-option=vendor:Phone,2,192.0.2.9', BIOS, phone
        )
        self.assertEqual(
            (None, bytes([2, 4, 192, 0, 2, 9, 255])), (bios.get(43), phone[43])
        )

    def test_long_chains_of_tags_and_many_wildcards(self):
        lines = ['dhcp-match=set:t0,option:client-arch,7']
        for n in range(60):
            lines += [
                f'tag-if=set:u{n},tag:t{n}',
                f'tag-if=set:t{n + 1},tag:t{n},tag:u{n}',
            ]
        lines += ['dhcp-boot=tag:t60,far.efi', 'dhcp-boot=tag:w399,near.kpxe']
        lines += [
            f'dhcp-host=52:54:{n // 256 + 1}:{n % 256:x}:*:*,set:w{n}'
            for n in range(400)
        ]
        last = Machine('last', '52:54:02:8f:00:01', wire.BIOS)
        answers = self.alike(HEAD + '\n'.join(lines), BIOS, UEFI, last)
        self.assertEqual(
            [b'', b'far.efi', b'near.kpxe'], [each[67] for each in answers]
        )
        self.assertLess(
            max(e.stat().st_size for e in self.scratch.glob('*/*.conf')), 300_000
        )


@kea_base.on_each_release
class TestPrefixOfAHost(kea_base.KeaTestCase):
    ipv6 = True

    def test_each_boot_stage_gets_an_address_of_it(self):
        client = self.enterContext(wire.Client6(self.bridge))
        # dnsmasq goes by the MAC on the wire, and Kea by the one in the DUID.
        with client.namespace():
            network.ip(f'link set eth0 address {BIOS.mac}')
        path = self.folder / 'dnsmasq.conf'
        path.write_text(
            f'port=0\ndhcp-range=::,static,constructor:provision\ndhcp-host={BIOS.mac},[2001:db8::20/126]\n'
        )
        built = kea_command.run(
            'config', '--from-dnsmasq', path, '--state-dir', self.state_dir()
        ).json()
        for server in (
            rivals.dnsmasq(path, self.folder),
            kea.Server(self.folder / 'server', built, self.release),
        ):
            with server:
                stages = ({3: each.to_bytes(4) + bytes(8)} for each in range(1, 5))
                held = sorted(client.lease(BIOS.mac, each).address for each in stages)
            self.assertEqual(
                [self.bridge.subnet[0x20 + each] for each in range(4)], held
            )
