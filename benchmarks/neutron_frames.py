"""The Ethernet frames of x64 UEFI firmware that asks for an address.

Scapy needs a millisecond for a frame, so each is made once and kept, and answers are
read without it.
"""

from collections.abc import Iterator
import dataclasses
import functools
import ipaddress
import socket
import struct
import typing
import uuid

from oslo_utils import netutils
from scapy.layers import dhcp
from scapy.layers import dhcp6
from scapy.layers import inet
from scapy.layers import inet6
from scapy.layers import l2

_X64_UEFI = 7
_VENDOR_CLASS = b'PXEClient:Arch:00007:UNDI:003016'
_ETHERNET_HEADER, _IPV6_HEADER, _UDP_HEADER = 14, 40, 8
_IPV4, _IPV6 = b'\x08\x00', b'\x86\xdd'
_CLIENT_PORT = {4: (68).to_bytes(2), 6: (546).to_bytes(2)}
_NEIGHBOUR_SOLICITATION = 135


@dataclasses.dataclass(frozen=True)
class Client:
    #: Also its transaction id.
    number: int
    mac: str
    #: Its port's, packed. It says which IP version the client speaks.
    address: bytes
    #: What its lease must name, if anything.
    boot_file: bytes = b''
    random_link_local: bool = False

    @property
    def version(self) -> int:
        return 4 if len(self.address) == 4 else 6

    @property
    def uuid(self) -> uuid.UUID:
        return uuid.uuid5(uuid.NAMESPACE_OID, self.mac)

    @functools.cached_property
    def link_local(self) -> ipaddress.IPv6Address:
        if self.random_link_local:
            return ipaddress.IPv6Address('fe80::') + int.from_bytes(self.uuid.bytes[8:])
        derived = netutils.get_ipv6_addr_by_EUI64('fe80::/64', self.mac)
        return ipaddress.IPv6Address(derived.packed)


class Answer(typing.NamedTuple):
    number: int
    #: An ACK or a REPLY, and so not an offer.
    final: bool
    server_id: bytes
    #: Empty in a refusal.
    address: bytes


class Solicitation(typing.NamedTuple):
    """A neighbour asks who has ``target``."""

    target: bytes
    mac: bytes
    address: bytes


@functools.cache
def question(client: Client, server_id: bytes | None) -> bytes:
    """Return the client's first message, or its request to a server."""
    return bytes((_question4 if client.version == 4 else _question6)(client, server_id))


def _question4(client: Client, server_id: bytes | None) -> l2.Ether:
    options: list[tuple[str, object]] = [
        ('message-type', 'request' if server_id else 'discover'),
        ('max_dhcp_size', 1472),
        ('param_req_list', [1, 3, 6, 12, 15, 28, 43, 51, 54, 58, 59, 60, 66, 67, 97]),
        ('pxe_client_architecture', _X64_UEFI.to_bytes(2)),
        ('vendor_class_id', _VENDOR_CLASS),
    ]
    if server_id:
        options.append(('server_id', socket.inet_ntoa(server_id)))
        options.append(('requested_addr', socket.inet_ntoa(client.address)))
    return (
        l2.Ether(src=client.mac, dst='ff:ff:ff:ff:ff:ff')
        / inet.IP(src='0.0.0.0', dst='255.255.255.255')
        / inet.UDP(sport=68, dport=67)
        / dhcp.BOOTP(xid=client.number, flags='B', chaddr=l2.mac2str(client.mac))
        / dhcp.DHCP(options=[*options, 'end'])
    )


def _question6(client: Client, server_id: bytes | None) -> l2.Ether:
    kind = dhcp6.DHCP6_Request if server_id else dhcp6.DHCP6_Solicit
    message, wanted = kind(trid=client.number), []
    if server_id:
        message /= dhcp6.DHCP6OptUnknown(optcode=2, data=server_id)
        address = socket.inet_ntop(socket.AF_INET6, client.address)
        wanted.append(dhcp6.DHCP6OptIAAddress(addr=address))
    return (
        l2.Ether(src=client.mac, dst='33:33:00:01:00:02')
        / inet6.IPv6(src=str(client.link_local), dst='ff02::1:2', hlim=1)
        / inet.UDP(sport=546, dport=547)
        / message
        / dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_UUID(uuid=client.uuid))
        / dhcp6.DHCP6OptElapsedTime()
        / dhcp6.DHCP6OptOptReq(reqopts=[23, 59, 60])
        / dhcp6.DHCP6OptClientArchType(archtypes=[_X64_UEFI])
        / dhcp6.DHCP6OptIA_NA(iaid=1, ianaopts=wanted)
    )


@functools.cache
def advertisement(client: Client, asked: Solicitation) -> bytes:
    own, asker = str(client.link_local), str(ipaddress.IPv6Address(asked.address))
    return bytes(
        l2.Ether(src=client.mac, dst=asked.mac.hex(':'))
        / inet6.IPv6(src=own, dst=asker, hlim=255)
        / inet6.ICMPv6ND_NA(tgt=own, R=0, S=1, O=1)
        / inet6.ICMPv6NDOptDstLLAddr(lladdr=client.mac)
    )


def read(frame: bytes) -> Answer | Solicitation | None:
    """Return None for a frame that is not for a client."""
    kind, packet = frame[12:_ETHERNET_HEADER], frame[_ETHERNET_HEADER:]
    if kind == _IPV4 and packet[9] == socket.IPPROTO_UDP:
        datagram = packet[4 * (packet[0] & 0xF) :]
        if datagram[2:4] == _CLIENT_PORT[4]:
            return _answer4(datagram[_UDP_HEADER:])
    elif kind == _IPV6:
        protocol, body = packet[6], packet[_IPV6_HEADER:]
        if protocol == socket.IPPROTO_UDP and body[2:4] == _CLIENT_PORT[6]:
            return _answer6(body[_UDP_HEADER:])
        if protocol == socket.IPPROTO_ICMPV6 and body[0] == _NEIGHBOUR_SOLICITATION:
            return Solicitation(
                target=body[8:24], mac=frame[6:12], address=packet[8:24]
            )
    return None


def _options4(data: bytes) -> Iterator[tuple[int, bytes]]:
    while (data := data.lstrip(b'\0')) and data[0] != 255:
        yield data[0], data[2 : 2 + data[1]]
        data = data[2 + data[1] :]


def _answer4(message: bytes) -> Answer:
    options = dict(_options4(message[240:]))
    kind = dhcp.DHCPTypes[options[53][0]]
    address = b'' if kind == 'nak' else message[16:20]
    return Answer(int.from_bytes(message[4:8]), kind != 'offer', options[54], address)


def _options6(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        code, length = struct.unpack_from('!HH', data)
        yield code, data[4 : 4 + length]
        data = data[4 + length :]


def _answer6(message: bytes) -> Answer:
    options = dict(_options6(message[4:]))
    # In the IA_NA, an address and its two lifetimes. One of 0 takes it away.
    lease = dict(_options6(options.get(3, b'')[12:])).get(5, b'')
    address = lease[:16] if any(lease[20:24]) else b''
    final = dhcp6.dhcp6types[message[0]] == 'REPLY'
    return Answer(int.from_bytes(message[1:4]), final, options[2], address)
