"""The two networks that a lab can live on: loopback, or one of its own."""

from collections.abc import Iterator
import contextlib
import ctypes
import dataclasses
import ipaddress
import itertools
import os
import random
import socket

from oslo_utils import netutils

from ironic_netboot.common import exception
from ironic_netboot.lab import process

_CLONE_NEWNET = 0x40000000
# Below the ephemeral range, where a client's socket could take the port first.
_PORTS = itertools.cycle(random.SystemRandom().sample(range(15000, 32000), 5000))


def free_port() -> int:
    while True:
        port = next(_PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(('127.0.0.1', port))
            return port


@dataclasses.dataclass(frozen=True)
class Endpoint:
    host: str
    port: int = dataclasses.field(default_factory=free_port)

    def __str__(self) -> str:
        return f'{netutils.escape_ipv6(self.host)}:{self.port}'

    @property
    def url(self) -> str:
        return f'http://{self}'

    def accepts(self) -> bool:
        return process.accepts(self.host, self.port)


def ip(arguments: str) -> str:
    return process.run(process.require_program('ip', 'iproute2'), *arguments.split())


@contextlib.contextmanager
def private_namespace() -> Iterator[None]:
    """Move this thread, and all that it starts, to a new network namespace.

    The namespace has no name, so it vanishes with its last process.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    with open('/proc/thread-self/ns/net') as original:
        if libc.unshare(_CLONE_NEWNET):
            raise exception.LabError(
                'cannot make a network namespace, which needs root: '
                + os.strerror(ctypes.get_errno())
            )
        try:
            # kea-dhcp6 opens no socket on an address that is still tentative.
            with open('/proc/sys/net/ipv6/conf/default/accept_dad', 'w') as setting:
                setting.write('0')
            ip('link set lo up')
            yield
        finally:
            if libc.setns(original.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), 'cannot leave the network namespace')


@contextlib.contextmanager
def in_namespace(descriptor: int) -> Iterator[None]:
    """Move this thread to the network namespace that is open as ``descriptor``."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open('/proc/thread-self/ns/net') as original:
        if libc.setns(descriptor, _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), 'cannot enter the network namespace')
        try:
            yield
        finally:
            if libc.setns(original.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), 'cannot leave the network namespace')


def subnet(ipv6: bool) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    """Return the addresses of a provisioning network."""
    return ipaddress.ip_network('2001:db8::/64' if ipv6 else '192.0.2.0/24')


class Loopback:
    """Needs no root. VMs reach it through QEMU's user networking."""

    def host_address(self, number: int) -> str:
        # QEMU's user networking reaches no other loopback address.
        return '127.0.0.1'


class Bridge:
    """A provisioning network. Make it inside ``private_namespace`` only."""

    name = 'provision'

    def __init__(self, ipv6: bool = False) -> None:
        self.subnet = subnet(ipv6)
        self.pool = f'{self.subnet[100]}-{self.subnet[250]}'
        self._taps = itertools.count()
        ip(f'link add {self.name} address 02:00:00:00:00:01 type bridge')
        ip(f'link set {self.name} up')
        # A bridge with no live port has no carrier, and Kea would pass it over.
        ip(f'link add carrier0 master {self.name} up type veth peer name carrier1')
        ip('link set carrier1 up')
        self.gateway = self.host_address(1)

    def host_address(self, number: int) -> str:
        address = self.subnet[number]
        ip(f'address replace {address}/{self.subnet.prefixlen} dev {self.name}')
        return str(address)

    def cut_off(self, address: str) -> None:
        """Drop every packet to or from an IPv4 address on the bridge."""
        iptables = process.require_program('iptables', 'iptables')
        # Packets between the lab's own hosts pass through INPUT too.
        process.run(iptables, '-A', 'INPUT', '-d', address, '-j', 'DROP')
        process.run(
            iptables, '-A', 'OUTPUT', '-o', self.name, '-s', address, '-j', 'DROP'
        )

    def add_tap(self) -> str:
        tap = f'tap{next(self._taps)}'
        ip(f'tuntap add {tap} mode tap')
        ip(f'link set {tap} master {self.name} up')
        return tap


Network = Loopback | Bridge
