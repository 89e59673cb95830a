"""``kea config --keep-dnsmasq``, on files like those of a Bifrost site."""

from ironic_netboot.lab import kea
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import modes_base as base
from ironic_netboot.tests.functional.kea.modes_base import MAC
from ironic_netboot.tests.functional.kea.test_site_options import packed

CLEANED, STRANGER = '52:54:00:bb:00:01', '52:54:00:bb:00:02'
SMALLEST = 'listen-address=192.0.2.1\ndhcp-range=192.0.2.30,192.0.2.30,12h\n'
RICH = """listen-address=192.0.2.1
conf-dir=extra
dhcp-hostsdir=hosts
dhcp-range=192.0.2.200,static,255.255.255.0,12h
dhcp-ignore=tag:!known
domain=lab.example
dhcp-option=42,192.0.2.7
dhcp-match=set:ipxe,175
dhcp-boot=tag:ipxe,http://192.0.2.1:8080/boot.ipxe
dhcp-boot=/old.kpxe
"""
FILES = {
    'hosts/server': f'{MAC},192.0.2.40,server,12h\n',
    'hosts/cleaned': f'{CLEANED},192.0.2.41\n',
    f'hosts/ironic-{CLEANED}.conf': f'{CLEANED},ignore\n',
    'extra/ironic-netboot.conf': 'no-dhcp-interface=*\n',
    'extra/routes': 'dhcp-option=121,198.51.100.0/24,192.0.2.9\n',
}
PAIR = (
    *('--ha-name', 'a', '--ha-peer', 'a=http://192.0.2.1:8004'),
    *('--ha-peer', 'b=http://192.0.2.2:8004'),
)


@kea_base.on_each_release
class TestKept(base.ModesTestCase):
    def run_on(self, text, *flags, files=(), **kea_options):
        self.name = self._testMethodName[:20]
        folder = self.folder / f'{self.name}-site'
        for name, content in {'main.conf': text, **dict(files)}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content)
        return self.command(
            *(self.name, '--interface', self.bridge_for(4).name),
            *('--subnet', '192.0.2.0/24', '--tftp-server', '192.0.2.5'),
            *('--root-script-url', 'http://192.0.2.5:6386/v1/boot/boot.ipxe'),
            *('--keep-dnsmasq', folder / 'main.conf', '--strict', *flags),
            **kea_options,
        )

    def serve(self, text, *flags, files=()):
        written = self.run_on(text, *flags, files=files).json()
        self.enterContext(kea.Server(self.folder / self.name, written, self.release))
        return self.enterContext(wire.Client4(self.bridge_for(4)))

    def assert_has(self, expected, answer):
        self.assertEqual(
            expected, {code: answer.options.get(code) for code in expected}
        )

    def test_the_smallest_file(self):
        answer = self.serve(SMALLEST).lease(MAC)
        self.assertEqual('192.0.2.30', str(answer.address))
        self.assert_has({3: packed('192.0.2.1'), 51: (43200).to_bytes(4)}, answer)
        self.assertEqual(b'undionly.kpxe', answer.text(67))

    def test_all_but_the_boot_files_is_kept(self):
        client = self.serve(RICH, files=FILES)
        answer = client.lease(MAC, {77: b'iPXE'})
        self.assertEqual('192.0.2.40', str(answer.address))
        self.assertEqual(b'http://192.0.2.5:6386/v1/boot/boot.ipxe', answer.text(67))
        expected = {
            6: packed('192.0.2.1'),
            15: b'lab.example',
            42: packed('192.0.2.7'),
            121: b'\x18\xc6\x33\x64' + packed('192.0.2.9'),
        }
        self.assert_has(expected, answer)
        firmware = client.lease(CLEANED, {93: b'\0\7'})
        self.assertEqual('192.0.2.41', str(firmware.address))
        self.assertEqual(b'snponly.efi', firmware.text(67))
        self.assertEqual('192.0.2.5', str(firmware.next_server))
        self.assertEqual([], list(client.answers(client.first(STRANGER, {}), 2)))

    def test_flags_win(self):
        client = self.serve(
            SMALLEST + 'dhcp-option=42,192.0.2.7\n',
            *('--pool', '192.0.2.60-192.0.2.60', '--no-router', '--lease-time', '5m'),
            *('--ntp-server', '192.0.2.8', '--dns-server', '192.0.2.5', '--mtu', 9000),
            *(
                '--relayed-subnet',
                '198.51.100.0/24,198.51.100.9-198.51.100.9,198.51.100.1',
            ),
        )
        answer = client.lease(MAC)
        self.assertEqual('192.0.2.60', str(answer.address))
        expected = {
            3: None,
            6: packed('192.0.2.5'),
            26: (9000).to_bytes(2),
            42: packed('192.0.2.8'),
            51: (300).to_bytes(4),
        }
        self.assert_has(expected, answer)

    def test_what_cannot_be_kept_is_named(self):
        switch = FILES | {'extra/switch': 'dhcp-option=tag:switch,67,setup.py\n'}
        for cause, text, flags in (
            ('switch:1: dhcp-option: not converted', RICH, ()),
            ('only IPv4 is kept', SMALLEST + 'dhcp-range=2001:db8::,static\n', ()),
            ('holds 192.0.2.5', SMALLEST.replace('30,1', '4,1', 1), ()),
            ('hot-standby pair', SMALLEST, ('--ha-mode', 'load-balancing', *PAIR)),
            (
                'does not go with --router',
                SMALLEST,
                ('--no-router', '--router', '192.0.2.9'),
            ),
            (
                'no dhcp-range for 192.0.2.0/24',
                SMALLEST.replace('2.30', '3.30').replace('12h', '255.255.255.0'),
                (),
            ),
        ):
            with self.subTest(cause):
                result = self.run_on(text, *flags, files=switch)
                self.assertIn(cause, result.error())
