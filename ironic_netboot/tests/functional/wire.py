"""DHCP clients that deal in octets, for tests in which each one counts."""

import contextlib
import dataclasses
import fcntl
import ipaddress
import itertools
import os
import select
import time

from ironic_netboot.lab import network
from ironic_netboot.tests.functional import dhcp_client

OFFER, ACK, NAK = 2, 5, 6
BIOS = {93: b'\0\0', 60: b'PXEClient:Arch:00000:UNDI:002001'}
UEFI = {93: b'\0\7', 60: b'PXEClient:Arch:00007:UNDI:003016'}
HTTP = {93: b'\0\x10', 60: b'HTTPClient:Arch:00016:UNDI:003001'}
# Its features: HTTP, TFTP and bzImage.
IPXE = BIOS | {77: b'iPXE', 175: b'\x13\1\1\x15\1\1\x18\1\1'}
#: A card's ROM, which has no bzImage.
SMALL_IPXE = IPXE | {175: b'\x13\1\1\x15\1\1'}

_COOKIE = bytes([99, 130, 83, 99])
_SOCKETS_NAMESPACE = 0x894C
_NUMBERS = itertools.count(1)


def infiniband_id(number):
    """Return a client id as Mellanox makes it, and the MAC that Ironic enrols."""
    guid = bytes.fromhex('0002c90300') + number.to_bytes(3)
    mac = (guid[:3] + guid[5:]).hex(':')
    return bytes.fromhex('ff000000000002000002c900') + guid, mac


def pack(options, width):
    return b''.join(
        code.to_bytes(width) + len(value).to_bytes(width) + value
        for code, value in options.items()
    )


def unpack(data, width):
    """Of two DHCPv4 options with one code, the first counts. DHCPv6 adds them up."""
    options = {}
    while data and not (width == 1 and data[0] == 255):
        end = 2 * width + int.from_bytes(data[width : 2 * width])
        code = int.from_bytes(data[:width])
        if width == 2 or code not in options:
            options[code] = options.get(code, b'') + data[2 * width : end]
        data = data[end:]
    return options


@dataclasses.dataclass
class Answer4:
    data: bytes

    def __post_init__(self):
        self.options = unpack(self.data[240:], 1)
        self.kind = self.options[53][0]
        self.address = ipaddress.ip_address(self.data[16:20])
        self.next_server = ipaddress.ip_address(self.data[20:24])
        self.server = ipaddress.ip_address(self.options[54])

    def as_a_rom_reads(self, code):
        """Return option 66 or 67 up to a zero, however far, or else its field."""
        rest = self.data[240:]
        while rest[0] not in (code, 255):
            rest = rest[2 + rest[1] :]
        field = self.data[44:108] if code == 66 else self.data[108:236]
        return (rest[2:] if rest[0] == code else field).partition(b'\0')[0]

    def text(self, code):
        """Return option 66 or 67 as a sound client reads it, or else its field."""
        field = self.data[44:108] if code == 66 else self.data[108:236]
        return self.options.get(code, field).partition(b'\0')[0]


@dataclasses.dataclass
class Answer6:
    options: dict

    def __post_init__(self):
        lease = unpack(self.options.get(3, b'')[12:], 2).get(5, bytes(24))
        self.lifetimes = lease[16:24]
        self.address = ipaddress.ip_address(lease[:16]) if any(lease[20:24]) else None


class Client:
    """One host on the bridge, which plays any number of machines, or their relay."""

    def __init__(self, bridge, relay=None):
        self.host = dhcp_client.plug_in(bridge, relay)
        self.relay = relay
        self.server = bridge.gateway if relay else self.EVERYONE

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.host.close()

    @contextlib.contextmanager
    def namespace(self):
        descriptor = fcntl.ioctl(self.host, _SOCKETS_NAMESPACE)
        try:
            with network.in_namespace(descriptor):
                yield
        finally:
            os.close(descriptor)

    def send(self, request, to=None):
        # A new link may have no route yet.
        with contextlib.suppress(OSError):
            self.host.sendto(request[1], (to or self.server, self.PORT))

    def receive(self, seconds):
        """Return the number of a request and an answer to it, or None."""
        if select.select([self.host], [], [], seconds)[0]:
            return self.read(self.host.recv(4096))
        return None

    def answers(self, request, seconds):
        """Send it once, and return all answers until there is silence for so long."""
        self.send(request)
        found = iter(lambda: self.receive(seconds), None)
        return [answer for number, answer in found if number == request[0]]

    def exchange(self, request, seconds=30, to=None):
        """Resend as any client does. Return the first answer, or None."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self.send(request, to)
            for number, answer in iter(lambda: self.receive(0.5), None):
                if number == request[0]:
                    return answer
        return None

    def lease(self, mac, options=None, seconds=30):
        """Return the answer to the request that follows an offer, or None."""
        offer = self.exchange(self.first(mac, options or {}), seconds)
        return offer and self.exchange(self.second(mac, options or {}, offer))


class Client4(Client):
    EVERYONE, PORT = '255.255.255.255', 67
    ASKED = bytes([1, 2, 3, 6, 12, 15, 26, 28, 42, 43, 119, 121, 150, 175, 249])
    ASKED += bytes(range(230, 237))

    def first(self, mac, options, own=0):
        """With no ``mac`` it is InfiniBand's, and must have a client id."""
        number = next(_NUMBERS)
        hardware = bytes.fromhex((mac or '').replace(':', ''))
        head = b''.join(
            (
                bytes([1, 1 if mac else 32, len(hardware), bool(self.relay)]),
                number.to_bytes(4),
                b'\0\0' + (b'\0\0' if own else b'\x80\0'),
                int(own).to_bytes(4) + bytes(8),
                ipaddress.IPv4Address(self.relay or 0).packed,
                hardware.ljust(208, b'\0') + _COOKIE,
            )
        )
        options = {53: b'\1', 55: self.ASKED + bytes([66, 67])} | options
        return number, head + pack(options, 1) + b'\xff'

    def second(self, mac, options, offer):
        chosen = {53: b'\3', 50: offer.address.packed, 54: offer.options[54]}
        return self.first(mac, options | chosen)

    def renew(self, mac, options, lease):
        """Ask the server of the lease. The host must have the leased address."""
        request = self.first(mac, options | {53: b'\3'}, lease.address)
        return self.exchange(request, 5, str(lease.server))

    def read(self, data):
        is_answer = data[0] == 2
        return (int.from_bytes(data[4:8]), Answer4(data)) if is_answer else (None, None)


class Client6(Client):
    EVERYONE, PORT = 'ff02::1:2', 547
    ASKED = (23, 24, 31, 41, 56, 59, 60, 65010)

    def first(self, mac, options, kind=b'\1'):
        number = next(_NUMBERS)
        hardware = bytes.fromhex(mac.replace(':', ''))
        options = {
            1: b'\0\3\0\1' + hardware,
            3: (1).to_bytes(4) + bytes(8),
            6: b''.join(code.to_bytes(2) for code in self.ASKED),
        } | options
        packet = kind + number.to_bytes(3) + pack(options, 2)
        if self.relay:
            ends = (ipaddress.ip_address(e).packed for e in (self.relay, 'fe80::d'))
            outer = {79: b'\0\1' + hardware, 9: packet}
            packet = b'\x0c\0' + b''.join(ends) + pack(outer, 2)
        return number, packet

    def second(self, mac, options, offer, kind=b'\3'):
        held = pack({5: offer.address.packed + bytes(8)}, 2) if offer.address else b''
        chosen = {2: offer.options[2], 3: offer.options[3][:4] + bytes(8) + held}
        return self.first(mac, options | chosen, kind)

    def renew(self, mac, options, lease):
        return self.exchange(self.second(mac, options, lease, b'\5'), seconds=5)

    def read(self, data):
        if self.relay:
            data = unpack(data[34:], 2)[9]
        return int.from_bytes(data[1:4]), Answer6(unpack(data[4:], 2))


CLIENTS = {4: Client4, 6: Client6}
