"""Hosts on a lab's bridge that speak DHCP, with Scapy's packets."""

import ipaddress
import itertools
import os
import socket

from scapy.layers import dhcp
from scapy.layers import dhcp6

from ironic_netboot.lab import network

_NUMBERS = itertools.count(1)
_RELAY_NUMBER = 2
_BROADCAST_FLAG = 0x8000
_TIMEOUT = 10


def new_mac():
    return (0x525400000000 + next(_NUMBERS)).to_bytes(6).hex(':')


def plug_in(bridge, relay_address=None):
    """Return the socket of a new host, in a network namespace of its own.

    With an address in another subnet, the host is that subnet's relay.
    """
    port = f'port{next(_NUMBERS)}'
    ipv6 = bridge.subnet.version == 6
    near_address = bridge.subnet[_RELAY_NUMBER]
    with open('/proc/thread-self/ns/net') as lab, network.private_namespace():
        lab_path = f'/proc/{os.getpid()}/fd/{lab.fileno()}'
        network.ip(f'link add eth0 up type veth peer name {port} netns {lab_path}')
        network.ip('address add fe80::c/64 dev eth0 nodad')
        if relay_address:
            network.ip(f'address add {near_address}/{bridge.subnet.prefixlen} dev eth0')
            network.ip(f'address add {relay_address} dev lo')
        host = socket.socket(
            socket.AF_INET6 if ipv6 else socket.AF_INET, socket.SOCK_DGRAM
        )
        host.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b'eth0')
        host.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        client_port, server_port = (546, 547) if ipv6 else (68, 67)
        host.bind(('', server_port if relay_address else client_port))
    network.ip(f'link set {port} master {bridge.name} up')
    if relay_address:
        network.ip(f'route add {relay_address} via {near_address}')
    return host


def _ask(host, request, destination, read_answer):
    """Resend as any DHCP client does: a new link drops its first packets."""
    host.settimeout(0.5)
    for _ in range(2 * _TIMEOUT):
        try:
            host.sendto(bytes(request), destination)
            while (answer := read_answer(host.recv(4096))) is None:
                pass
        except OSError as error:
            failure = error
        else:
            return answer
    raise AssertionError(f'no DHCP answer in {_TIMEOUT} s: {failure}')


class Lease4:
    def __init__(self, packet):
        self.address = ipaddress.ip_address(packet.yiaddr)
        self.next_server = packet.siaddr
        self.file = packet.file.rstrip(b'\0').decode()
        self.options = {
            name: values[0] if len(values) == 1 else values
            for name, *values in (
                each for each in packet[dhcp.DHCP].options if isinstance(each, tuple)
            )
        }
        # As firmware does, read these up to a zero.
        for name in self.options.keys() & {'boot-file-name', 'tftp_server_name'}:
            self.options[name] = self.options[name].partition(b'\0')[0]


class Client4:
    # Mask, router, DNS, TFTP server's name and boot file.
    ASKED_FOR = (1, 3, 6, 66, 67)

    def __init__(self, bridge, relay_address=None):
        self.host = plug_in(bridge, relay_address)
        self._server = bridge.gateway if relay_address else '255.255.255.255'
        self._relay = {'giaddr': relay_address, 'hops': 1} if relay_address else {}

    def lease(self, *options, mac=None, asked_for=ASKED_FOR):
        """Go from DISCOVER to ACK, and return the ACK."""
        mac = mac or new_mac()
        options = [('param_req_list', list(asked_for)), *options]
        offer = self._send('discover', mac, options)
        options += [
            ('requested_addr', str(offer.address)),
            ('server_id', offer.options['server_id']),
        ]
        ack = self._send('request', mac, options)
        assert dhcp.DHCPTypes[ack.options['message-type']] == 'ack', ack.options
        # Firmware picks its boot file from the offer.
        assert (offer.file, offer.options.keys()) == (ack.file, ack.options.keys())
        return ack

    def _send(self, kind, mac, options):
        xid = next(_NUMBERS)
        request = dhcp.BOOTP(
            xid=xid,
            chaddr=bytes.fromhex(mac.replace(':', '')),
            flags=_BROADCAST_FLAG,
            **self._relay,
        ) / dhcp.DHCP(options=[('message-type', kind), *options, 'end'])

        def read_answer(data):
            packet = dhcp.BOOTP(data)
            return Lease4(packet) if (packet.op, packet.xid) == (2, xid) else None

        return _ask(self.host, request, (self._server, 67), read_answer)


class Client6:
    # DNS and boot file.
    ASKED_FOR = (23, 59)

    def __init__(self, bridge, relay_address=None):
        self.host = plug_in(bridge, relay_address)
        self._server = bridge.gateway if relay_address else 'ff02::1:2'
        self._relay_address = relay_address

    def lease(self, *options, mac=None, iaid=1):
        """Go from SOLICIT to REPLY, and return the REPLY."""
        options = [
            dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_LL(lladdr=mac or new_mac())),
            dhcp6.DHCP6OptOptReq(reqopts=list(self.ASKED_FOR)),
            dhcp6.DHCP6OptIA_NA(iaid=iaid),
            *options,
        ]
        advertise = self._send(dhcp6.DHCP6_Solicit, dhcp6.DHCP6_Advertise, options)
        server = dhcp6.DHCP6OptServerId(duid=advertise[dhcp6.DHCP6OptServerId].duid)
        return self._send(dhcp6.DHCP6_Request, dhcp6.DHCP6_Reply, [server, *options])

    def _send(self, kind, answer_kind, options):
        trid = next(_NUMBERS)
        request = kind(trid=trid)
        for option in options:
            request /= option
        if self._relay_address:
            request = dhcp6.DHCP6_RelayForward(
                linkaddr=self._relay_address, peeraddr='fe80::d'
            ) / dhcp6.DHCP6OptRelayMsg(message=request)

        def read_answer(data):
            if self._relay_address:
                packet = dhcp6.DHCP6_RelayReply(data)[dhcp6.DHCP6OptRelayMsg].message
            else:
                packet = answer_kind(data)
            return packet if packet.trid == trid else None

        return _ask(self.host, request, (self._server, 547), read_answer)
