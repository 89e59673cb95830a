"""This host's network interfaces, and how to have Kea listen on one."""

import ipaddress
import socket

import psutil

from ironic_netboot.kea import addresses

__all__: list[str] = []

OwnAddress = ipaddress.IPv4Interface | ipaddress.IPv6Interface


def of_this_host() -> dict[str, list[OwnAddress]]:
    """Return every interface, with its addresses in the kernel's order."""
    found: dict[str, list[OwnAddress]] = {}
    for label, entries in psutil.net_if_addrs().items():
        own = found.setdefault(label.partition(':')[0], [])
        for each in entries:
            if each.family in (socket.AF_INET, socket.AF_INET6) and each.netmask:
                address = each.address.partition('%')[0]
                length = int(ipaddress.ip_address(each.netmask)).bit_count()
                own.append(ipaddress.ip_interface(f'{address}/{length}'))
    return found


def ipv4_addresses(name: str) -> list[addresses.Address]:
    return [each.ip for each in of_this_host().get(name, ()) if each.version == 4]


def selector(name: str, address: addresses.Address) -> str:
    """Return the entry of kea-dhcp4's ``interfaces`` for a server at this address.

    Told only a name, Kea answers a client once from each address of the interface.
    Told an address, it exits if that is missing when it starts. So the address is left
    out where it is the only one.
    """
    return name if ipv4_addresses(name) == [address] else f'{name}/{address}'
