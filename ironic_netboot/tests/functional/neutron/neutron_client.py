"""A port's DHCP clients, with Scapy's packets, in a network namespace of their own.

Answers are plain data. An exchange returns the first answer, and raises NoAnswer
without one. Its ``options`` are {code: bytes}, and None leaves a usual one out.
"""

import dataclasses
import ipaddress
import itertools
import secrets
import socket
import struct
import time
import uuid

from scapy.layers import dhcp
from scapy.layers import dhcp6
from scapy.layers import inet

from ironic_netboot.lab.neutron import wire as wires

IPXE4 = {77: b'iPXE', 175: b'\xb1\x05\x01\x1a\xf4\x10\x41'}
IPXE6 = {15: b'\x00\x04iPXE'}

_IDS = itertools.count(1)
_TIMEOUT = 10
_RESEND_AFTER = 0.5
_WINDOW = 0.5
_ETH_P_IP = 0x0800
_BROADCAST_FLAG = 0x8000


class NoAnswer(AssertionError):
    pass


@dataclasses.dataclass(frozen=True)
class Relay:
    """Makes a client the router of its wire, which relays from another segment."""

    # Its address on this wire, with the prefix: the gateway of the server's subnet.
    gateway: str
    # Its address on the other segment.
    link: str
    server: str
    # DHCPv6 only: whether it tells the client's MAC, in option 79.
    tells_mac: bool = False


def mac_bytes(mac):
    return bytes.fromhex(mac.replace(':', ''))


def duid(kind, mac):
    """Return a DUID: 'll' or 'llt' with the MAC in it, or a new 'uuid' or 'en'."""
    return bytes(
        {
            'll': dhcp6.DUID_LL(lladdr=mac),
            'llt': dhcp6.DUID_LLT(lladdr=mac, timeval=800_000_000),
            'uuid': dhcp6.DUID_UUID(uuid=uuid.uuid4()),
            'en': dhcp6.DUID_EN(enterprisenum=43793, id=secrets.token_bytes(8)),
        }[kind]
    )


class _Client:
    def __init__(self, station, mac, relay):
        self.station = station
        self.mac = mac
        self._relay = relay
        if relay:
            station.ip(f'address replace {relay.gateway} dev eth0')
            station.ip(f'address replace {relay.link} dev lo')

    def _open_udp(self, family, port):
        udp = self.station.open_socket(family, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0')
        udp.bind(('', port))
        return udp

    def _listen(self, xid, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self._receiver.settimeout(left)
            try:
                answer = self._read(xid, *self._receiver.recvfrom(65535))
            except TimeoutError:
                return
            if answer:
                yield answer

    def ask(self, kind, timeout=_TIMEOUT, **fields):
        """Send any message, again and again, until it is answered."""
        xid = next(_IDS)
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self.send(kind, xid=xid, **fields)
            for answer in self._listen(xid, _RESEND_AFTER):
                return answer
        raise NoAnswer(f'{self.mac} got no answer to {kind} in {timeout} s')

    def collect(self, kind=None, window=_WINDOW, **fields):
        """Send one message, by default the first of all. Return every answer."""
        xid = next(_IDS)
        self.send(kind or self.FIRST, xid=xid, **fields)
        return list(self._listen(xid, window))


@dataclasses.dataclass(frozen=True)
class Answer4:
    # 'offer', 'ack' or 'nak'.
    kind: str
    address: str
    siaddr: str
    file: bytes
    sname: bytes
    # The parts of a long option are joined.
    options: dict

    @property
    def server(self):
        return socket.inet_ntoa(self.options[54])


def _options4(data):
    """Scapy would decode the values, and drop those that it thinks malformed."""
    options = {}
    while (data := data.lstrip(b'\0')) and data[0] != 255:
        code, end = data[0], 2 + data[1]
        options[code] = options.get(code, b'') + data[2:end]
        data = data[end:]
    return options


def _answer4(data):
    packet = dhcp.BOOTP(data[:240])
    options = _options4(data[240:])
    fields = {'file': packet.file, 'sname': packet.sname}
    # Option 52 says that these fields hold further options.
    for bit, name in enumerate(fields):
        if options.get(52, b'\0')[0] >> bit & 1:
            for code, value in _options4(fields[name]).items():
                options[code] = options.get(code, b'') + value
            fields[name] = b''
    return Answer4(
        kind=dhcp.DHCPTypes[options[53][0]],
        address=packet.yiaddr,
        siaddr=packet.siaddr,
        options=options,
        **{name: value.rstrip(b'\0') for name, value in fields.items()},
    )


class Client4(_Client):
    """Each method takes the keywords of ``send``, and ``timeout`` if it waits."""

    FIRST = 'discover'
    ASKED_FOR = (1, 3, 6, 12, 15, 26, 28, 42, 66, 67, 119, 121, 150, 249)

    def __init__(self, station, mac, relay=None):
        super().__init__(station, mac, relay)
        self._udp = self._open_udp(socket.AF_INET, 67 if relay else 68)
        # A server may send to an address that the kernel does not have yet.
        self._receiver = station.open_socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        self._receiver.bind(('eth0', _ETH_P_IP))

    def send(
        self,
        kind,
        options=None,
        asked_for=ASKED_FOR,
        chaddr=None,
        broadcast_flag=False,
        ciaddr='0.0.0.0',
        to=None,
        xid=0,
        infiniband=False,
    ):
        """Broadcast a message, or send it ``to`` one server."""
        options = {55: bytes(asked_for) or None, **(options or {})}
        encoded = [
            bytes([code, len(value)]) + value
            for code, value in options.items()
            if value is not None
        ]
        message = dhcp.BOOTP(
            xid=xid,
            chaddr=mac_bytes(chaddr or self.mac),
            ciaddr=ciaddr,
            flags=_BROADCAST_FLAG if broadcast_flag else 0,
        ) / dhcp.DHCP(options=[('message-type', kind), *encoded, 'end'])
        if infiniband:
            message.htype, message.hlen, message.chaddr = 32, 0, b''
            message.flags = _BROADCAST_FLAG
        if self._relay and not to:
            message.giaddr, message.hops = self._relay.link, 1
            to = self._relay.server
        if to:
            self._udp.sendto(bytes(message), (to, 67))
        else:
            packet = inet.IP(src=ciaddr, dst='255.255.255.255')
            packet /= inet.UDP(sport=68, dport=67) / message
            self._receiver.sendto(bytes(packet), ('eth0', _ETH_P_IP, 0, 0, b'\xff' * 6))

    def _read(self, xid, data, _sender):
        packet = inet.IP(data)
        if dhcp.BOOTP not in packet or packet.proto != socket.IPPROTO_UDP:
            return None
        if (packet[dhcp.BOOTP].op, packet[dhcp.BOOTP].xid) != (2, xid):
            return None
        return _answer4(data[4 * packet.ihl + 8 :])

    def configure(self, lease):
        """Put a lease's address on the interface, in place of any other."""
        mask = socket.inet_ntoa(lease.options[1])
        self.station.ip('-4 address flush dev eth0')
        self.station.ip(f'address add {lease.address}/{mask} dev eth0')

    def discover(self, **fields):
        return self.ask('discover', **fields)

    def request(self, offer, options=None, **fields):
        chosen = {50: socket.inet_aton(offer.address), 54: offer.options[54]}
        return self.ask('request', options=chosen | (options or {}), **fields)

    def lease(self, **fields):
        """Go from DISCOVER to ACK, and return the ACK."""
        ack = self.request(self.discover(**fields), **fields)
        assert ack.kind == 'ack', ack
        return ack

    def renew(self, lease, **fields):
        self.configure(lease)
        return self.ask('request', ciaddr=lease.address, to=lease.server, **fields)

    def rebind(self, lease, **fields):
        self.configure(lease)
        return self.ask('request', ciaddr=lease.address, **fields)

    def init_reboot(self, address, options=None, **fields):
        wanted = {50: socket.inet_aton(address)}
        return self.ask('request', options=wanted | (options or {}), **fields)

    def inform(self, lease, **fields):
        self.configure(lease)
        return self.ask('inform', ciaddr=lease.address, **fields)

    def release(self, lease, options=None, **fields):
        self.configure(lease)
        options = {54: lease.options[54], 55: None, **(options or {})}
        self.send('release', options, ciaddr=lease.address, to=lease.server, **fields)

    def decline(self, lease, options=None, **fields):
        refused = {50: socket.inet_aton(lease.address), 54: lease.options[54], 55: None}
        self.send('decline', refused | (options or {}), **fields)


@dataclasses.dataclass(frozen=True)
class Address6:
    address: str
    preferred: int
    valid: int


@dataclasses.dataclass(frozen=True)
class Association:
    """An IA_NA. A status of 0 is success."""

    t1: int
    t2: int
    status: int
    addresses: tuple


@dataclasses.dataclass(frozen=True)
class Answer6:
    # 'advertise' or 'reply'.
    kind: str
    status: int
    # By IAID.
    associations: dict
    # All but the IA_NAs. The values of a repeated option are joined.
    options: dict

    @property
    def server(self):
        return self.options[2]

    @property
    def addresses(self):
        """Those that the client may use: a lifetime of 0 takes an address away."""
        return [
            each.address
            for association in self.associations.values()
            for each in association.addresses
            if each.valid
        ]


def _options6(data):
    while data:
        code, length = struct.unpack_from('!HH', data)
        yield code, data[4 : 4 + length]
        data = data[4 + length :]


def _status(options):
    return int.from_bytes(options.get(13, b'')[:2])


def _association(value):
    iaid, t1, t2 = struct.unpack_from('!III', value)
    inner = list(_options6(value[12:]))
    addresses = tuple(
        Address6(
            str(ipaddress.IPv6Address(each[:16])), *struct.unpack_from('!II', each, 16)
        )
        for code, each in inner
        if code == 5
    )
    return iaid, Association(t1, t2, _status(dict(inner)), addresses)


def _answer6(data):
    options, associations = {}, []
    for code, value in _options6(data[4:]):
        if code == 3:
            associations.append(_association(value))
        else:
            options[code] = options.get(code, b'') + value
    kind = {2: 'advertise', 7: 'reply'}[data[0]]
    return Answer6(kind, _status(options), dict(associations), options)


class Client6(_Client):
    """Each method takes the keywords of ``send``, and ``timeout`` if it waits."""

    FIRST = 'solicit'
    # DNS, search list, FQDN, NTP, boot file and its parameters.
    ASKED_FOR = (23, 24, 39, 56, 59, 60)
    _MESSAGES = {
        'solicit': dhcp6.DHCP6_Solicit,
        'request': dhcp6.DHCP6_Request,
        'confirm': dhcp6.DHCP6_Confirm,
        'renew': dhcp6.DHCP6_Renew,
        'rebind': dhcp6.DHCP6_Rebind,
        'release': dhcp6.DHCP6_Release,
        'decline': dhcp6.DHCP6_Decline,
        'information-request': dhcp6.DHCP6_InfoRequest,
    }

    def __init__(self, station, mac, relay=None, duid_kind='ll'):
        """Set ``duid`` anew to act as the next stage of a boot."""
        super().__init__(station, mac, relay)
        self.duid = duid(duid_kind, mac)
        self._receiver = self._open_udp(socket.AF_INET6, 547 if relay else 546)

    def send(
        self, kind, options=None, asked_for=ASKED_FOR, iaids=(1,), held=None, xid=0
    ):
        """Ask for ``iaids``, or else about the addresses of the answer ``held``."""
        message = self._MESSAGES[kind](trid=xid)
        usual = {
            1: self.duid,
            6: struct.pack(f'!{len(asked_for)}H', *asked_for) or None,
            8: b'\0\0',
        }
        if held and kind not in ('rebind', 'confirm'):
            usual[2] = held.server
        for code, value in (usual | (options or {})).items():
            if value is not None:
                message /= dhcp6.DHCP6OptUnknown(optcode=code, data=value)
        for iaid in held.associations if held else iaids:
            addresses = held.associations[iaid].addresses if held else ()
            message /= dhcp6.DHCP6OptIA_NA(
                iaid=iaid,
                ianaopts=[dhcp6.DHCP6OptIAAddress(addr=a.address) for a in addresses],
            )
        if self._relay:
            self._receiver.sendto(self._relayed(message), (self._relay.server, 547))
        else:
            self._receiver.sendto(bytes(message), ('ff02::1:2', 547))

    def _relayed(self, message):
        packet = dhcp6.DHCP6_RelayForward(
            linkaddr=self._relay.link, peeraddr=self.station.link_local
        )
        if self._relay.tells_mac:
            packet /= dhcp6.DHCP6OptClientLinkLayerAddr(clladdr=self.mac)
        return bytes(packet / dhcp6.DHCP6OptRelayMsg(message=message))

    def _read(self, xid, data, _sender):
        if self._relay:
            data = dict(_options6(data[34:]))[9]
        return _answer6(data) if int.from_bytes(data[1:4]) == xid else None

    def solicit(self, **fields):
        return self.ask('solicit', **fields)

    def request(self, advertise, **fields):
        return self.ask('request', held=advertise, **fields)

    def lease(self, **fields):
        """Go from SOLICIT to REPLY, and return the REPLY."""
        advertise = self.solicit(**fields)
        assert advertise.addresses, advertise
        return self.request(advertise, **fields)

    def renew(self, lease, **fields):
        return self.ask('renew', held=lease, **fields)

    def rebind(self, lease, **fields):
        return self.ask('rebind', held=lease, **fields)

    def release(self, lease, **fields):
        return self.ask('release', held=lease, **fields)

    def inform(self, **fields):
        return self.ask('information-request', iaids=(), **fields)


class Host(wires.Station):
    """A machine with a port's MAC, and the clients ``v4`` and ``v6``."""

    def __init__(self, wire, mac, duid_kind='ll', random_link_local=False, relay=None):
        random = ipaddress.ip_address('fe80::') + secrets.randbits(64)
        super().__init__(wire, mac, str(random) if random_link_local else None)
        relays = {ipaddress.ip_address(relay.link).version: relay} if relay else {}
        self.v4 = Client4(self, mac, relays.get(4))
        self.v6 = Client6(self, mac, relays.get(6), duid_kind)
