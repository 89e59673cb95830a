"""Real dnsmasq, and real Kea with the converted file, answer clients alike."""

import contextlib
import ipaddress
import itertools
import pathlib
import tempfile
import unittest

from scapy.layers import dhcp

from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base

SAMPLES = pathlib.Path(__file__).parents[2] / 'dnsmasq_samples'
FIXED, TAGGED, IGNORED = (f'52:54:00:aa:00:0{each}' for each in (1, 2, 3))
STRANGER = '52:54:00:bb:00:04'
_NUMBERS = itertools.count(1)


def pack(options, width):
    return b''.join(
        code.to_bytes(width) + len(value).to_bytes(width) + value
        for code, value in options.items()
    )


def unpack(data, width):
    options = {}
    while data and not (width == 1 and data[0] == 255):
        end = 2 * width + int.from_bytes(data[width : 2 * width])
        options[int.from_bytes(data[:width])] = data[2 * width : end]
        data = data[end:]
    return options


class Client:
    """Returns options as raw octets, and tells silence from slowness."""

    def __init__(self, bridge, relay):
        self.host = dhcp_client.plug_in(bridge, relay)
        self.relay = relay
        self.server = bridge.gateway if relay else self.EVERYONE

    def exchange(self, *requests):
        """Send all, until the last has an answer. Return each one's answer."""
        answers = {}
        self.host.settimeout(0.5)
        for _ in range(120):
            with contextlib.suppress(OSError):
                for _, packet in requests:
                    self.host.sendto(packet, (self.server, self.PORT))
                while requests[-1][0] not in answers:
                    number, answer = self.read(self.host.recv(4096))
                    answers[number] = answer
                return [answers.get(number) for number, _ in requests]
        raise AssertionError('no DHCP answer')

    def ask(self, mac, options, witness):
        """A server answers in order, so the witness's answer ends the wait."""
        offer, _ = self.exchange(self.first(mac, options), self.first(witness, {}))
        return offer and self.summary(*self.exchange(self.second(mac, options, offer)))


class Client4(Client):
    EVERYONE, PORT = '255.255.255.255', 67
    ASKED = bytes([1, 2, 3, 6, 12, 15, 26, 28, 42, 119, 121, 150, *range(230, 237)])
    KINDS = {
        'plain': {},
        'old rom': {55: ASKED, 60: b'PXEClient'},
        'bios': {93: b'\0\0', 60: b'PXEClient:Arch:00000:UNDI:002001'},
        'x64': {93: b'\0\7', 60: b'PXEClient:Arch:00007:UNDI:003016'},
        'x64 second': {93: b'\0\6\0\x09'},
        'arm64': {93: b'\0\x0b', 60: b'PXEClient:Arch:00011:UNDI:003000'},
        'http': {93: b'\0\x10', 60: b'HTTPClient:Arch:00016:UNDI:003001'},
        'by id': {61: b'\1\2\3'},
        'switch port': {82: b'\1\4ge-7\2\2\x0a\x0b'},
        'gpxe': {93: b'\0\0', 77: b'gPXE'},
        'ipxe': {93: b'\0\7', 77: b'iPXE', 175: b'\x13\1\1'},
    }

    def first(self, mac, options):
        number = next(_NUMBERS)
        head = dhcp.BOOTP(
            xid=number,
            chaddr=bytes.fromhex(mac.replace(':', '')),
            flags=0x8000,
            giaddr=self.relay or '0.0.0.0',
            options=dhcp.dhcpmagic,
        )
        options = {53: b'\1', 55: self.ASKED + bytes([66, 67])} | options
        return number, bytes(head) + pack(options, 1) + b'\xff'

    def second(self, mac, options, offer):
        server = unpack(offer[240:], 1)[54]
        return self.first(mac, options | {53: b'\3', 50: offer[16:20], 54: server})

    def read(self, data):
        return int.from_bytes(data[4:8]) if data[0] == 2 else None, data

    def summary(self, ack):
        options = unpack(ack[240:], 1)
        # dnsmasq shortens the times to renew at random.
        options = {code: options[code] for code in options.keys() - {58, 59}}
        # A client takes the option, or else the field. Kea fills in both.
        return options | {
            'address': ipaddress.ip_address(ack[16:20]),
            'next server': ipaddress.ip_address(ack[20:24]),
            66: options.get(66, ack[44:108]).rstrip(b'\0'),
            67: options.get(67, ack[108:236]).rstrip(b'\0'),
        }


class Client6(Client):
    EVERYONE, PORT = 'ff02::1:2', 547
    PXE = {16: b'\0\0\1\x57\0\x14PXEClient:Arch:00007'}
    KINDS = {
        'plain': {},
        'x64': PXE | {61: b'\0\7'},
        'arm64': PXE | {61: b'\0\x0b'},
        'riscv': PXE | {61: b'\0\x1b'},
        'other vendor': {16: b'\0\0\1\x58\0\x09PXEClient', 61: b'\0\7'},
        'ipxe': PXE | {61: b'\0\7', 15: b'\0\4iPXE'},
    }

    def first(self, mac, options, kind=b'\1'):
        number = next(_NUMBERS)
        options = {
            1: bytes.fromhex('00030001' + mac.replace(':', '')),
            3: (1).to_bytes(4) + bytes(8),
            6: b''.join(code.to_bytes(2) for code in (23, 24, 56, 59)),
        } | options
        packet = kind + number.to_bytes(3) + pack(options, 2)
        if self.relay:
            ends = (
                ipaddress.ip_address(each).packed for each in (self.relay, 'fe80::d')
            )
            packet = b'\x0c\0' + b''.join(ends) + pack({9: packet}, 2)
        return number, packet

    def second(self, mac, options, offer):
        return self.first(mac, options | {2: offer[2], 3: offer[3]}, b'\3')

    def read(self, data):
        if self.relay:
            data = unpack(data[34:], 2)[9]
        return int.from_bytes(data[1:4]), unpack(data[4:], 2)

    def summary(self, reply):
        lease = unpack(reply[3][12:], 2)[5]
        # Not the server's id, its preference or a status of success.
        return {code: reply[code] for code in reply.keys() - {2, 3, 7, 13}} | {
            'address': ipaddress.ip_address(lease[:16]),
            'lifetimes': lease[16:24],
        }


class Comparison:
    """Each server gets a network of its own, and the same clients."""

    client = Client4
    relays = (None,)
    pools = ()
    # The kinds of client that the listed hosts play, all from the same pool.
    roles = ('plain', 'old rom', 'bios', 'x64', 'http', 'gpxe', 'ipxe')

    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.expected = cls.answers(cls.dnsmasq)

    @classmethod
    @contextlib.contextmanager
    def dnsmasq(cls):
        path = SAMPLES / cls.sample
        command = [
            *('env', '-C', path.parent),
            process.require_program('dnsmasq', 'dnsmasq-base'),
            *('--no-daemon', '--no-ping', '--no-hosts', '--no-resolv'),
            f'--conf-file={path}',
            f'--dhcp-leasefile={cls.folder}/leases',
        ]
        with process.Process('dnsmasq', command, cls.folder) as server:
            server.wait_until(lambda: 'DHCP' in server.log(), 'it started')
            yield

    @classmethod
    def kea(cls, release, name):
        state_dir = kea.state_dir(cls.folder / name)
        converted = kea_command.run(
            *('config', '--from-dnsmasq', SAMPLES / cls.sample),
            *('--state-dir', state_dir, '--hooks-dir', release.hooks_dir),
        ).json()
        # One thread keeps the answers in order, which Client.ask relies on.
        [daemon] = converted.values()
        daemon['multi-threading'] = {'enable-multi-threading': False}
        if name == 'Kea30':
            # Otherwise a lease that is asked for again is shorter by its age.
            daemon['cache-threshold'] = 0.0
        return kea.Server(cls.folder / name, converted, release)

    @classmethod
    def answers(cls, start):
        found = {}
        with network.private_namespace(), contextlib.ExitStack() as stack:
            bridge = network.Bridge(cls.client is Client6)
            clients = [cls.client(bridge, relay) for relay in cls.relays]
            for client in clients:
                stack.enter_context(client.host)
            stack.enter_context(start())
            for client in clients:
                for index, (kind, options) in enumerate(client.KINDS.items()):
                    stranger = f'52:54:00:bb:{len(found):02x}:{index:02x}'
                    known = (FIXED, TAGGED, IGNORED) if kind in cls.roles else ()
                    for mac in (*known, stranger):
                        answer = client.ask(mac, options, FIXED)
                        key = (client.relay, kind, mac if mac in known else STRANGER)
                        found[key] = answer and cls.by_pool(answer)
        return found

    @classmethod
    def by_pool(cls, answer):
        """dnsmasq picks a free address by a hash, and Kea takes the next one."""
        for pool in cls.pools:
            first, last = map(ipaddress.ip_address, pool.split('-'))
            if first <= answer['address'] <= last:
                return answer | {'address': pool}
        return answer | {'address': str(answer['address'])}

    def compare(self, name):
        found = self.answers(lambda: self.kea(kea_base.RELEASES[name], name))
        self.maxDiff = None
        for key, expected in self.expected.items():
            self.assertEqual(expected, found[key], key)

    def test_kea_2_2(self):
        self.compare('Kea22')

    def test_kea_2_6_matrix(self):
        self.compare('Kea26')

    def test_kea_3_0(self):
        self.compare('Kea30')

    def test_dnsmasq_does_what_the_sample_says(self):
        for key, wanted in self.landmarks.items():
            answer = self.expected[key]
            self.assertEqual(wanted is None, answer is None, key)
            self.assertEqual(
                wanted, answer and {k: answer.get(k) for k in wanted or ()}
            )


class TestBifrost(Comparison, unittest.TestCase):
    sample = 'bifrost/dnsmasq.conf'
    landmarks = {
        (None, 'x64', FIXED): {'address': '192.0.2.21', 67: b'/snponly.efi'},
        (None, 'bios', TAGGED): {3: None, 26: (9000).to_bytes(2)},
        (None, 'bios', STRANGER): None,
        (None, 'bios', IGNORED): None,
    }


class TestMetal3(Comparison, unittest.TestCase):
    sample = 'metal3/ipv4.conf'
    relays = (None, '198.51.100.1')
    pools = ('192.0.2.100-192.0.2.150', '198.51.100.100-198.51.100.150')
    landmarks = {
        (None, 'arm64', STRANGER): {'address': pools[0], 67: b'/snponly-arm64.efi'},
        (relays[1], 'ipxe', FIXED): {'address': '198.51.100.21'},
        (relays[1], 'x64', IGNORED): None,
    }


class TestMetal3IPv6(Comparison, unittest.TestCase):
    sample = 'metal3/ipv6.conf'
    client = Client6
    relays = (None, '2001:db8:2::1')
    pools = ('2001:db8::100-2001:db8::1ff', '2001:db8:2::100-2001:db8:2::1ff')
    landmarks = {
        (None, 'arm64', STRANGER): {59: b'tftp://[2001:db8::1]/arm64.efi'},
        (relays[1], 'ipxe', TAGGED): {'address': '2001:db8:2::22'},
        (None, 'x64', IGNORED): None,
        (None, 'x64', TAGGED): {23: ipaddress.ip_address('2001:db8::54').packed},
    }


class TestRulesOfTags(Comparison, unittest.TestCase):
    sample = 'tags/dnsmasq.conf'
    relays = TestMetal3.relays
    pools = (*TestMetal3.pools, '192.0.2.200-192.0.2.220')
    landmarks = {
        (None, 'bios', FIXED): {6: bytes([192, 0, 2, 51])},
        (None, 'ipxe', FIXED): {6: None},
        (None, 'by id', STRANGER): {'address': '192.0.2.23'},
        (relays[1], 'switch port', STRANGER): {235: b'port', 236: None},
        (None, 'arm64', STRANGER): {'address': pools[2], 6: bytes([192, 0, 2, 52])},
        (None, 'bios', IGNORED): None,
    }
