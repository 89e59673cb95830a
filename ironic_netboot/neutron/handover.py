"""What passes between dnsmasq and Kea when an agent changes its driver.

A DHCPv6 client renews only with the server DUID that it knows, so both drivers keep
theirs in one place: the lease file of dnsmasq, whose DUID Neutron's driver preserves.
"""

import contextlib
import dataclasses
import ipaddress
import pathlib
import time

from ironic_netboot.dnsmasq import values
from ironic_netboot.kea.options import Json

_LLT, _EN, _LL = 1, 2, 3
_ETHERNET = 1
_OTHER_FILES = ('host', 'addn_hosts', 'opts')


@dataclasses.dataclass(frozen=True)
class Dnsmasq:
    """The files of Neutron's own driver for one network or segment."""

    folder: pathlib.Path

    @property
    def ran_last(self) -> bool:
        return (self.folder / _OTHER_FILES[0]).exists()

    def _lines(self) -> list[list[str]]:
        try:
            text = (self.folder / 'leases').read_text(errors='replace')
        except FileNotFoundError:
            return []
        return [line.split() for line in text.splitlines()]

    def server_duid(self) -> bytes | None:
        for words in self._lines():
            if len(words) == 2 and words[0] == 'duid':
                with contextlib.suppress(ValueError):
                    duid = values.octets(words[1])
                    if len(duid) > 8 and int.from_bytes(duid[:2]) in (_LLT, _EN, _LL):
                        return duid
        return None

    def ipv6_leases(self) -> dict[str, Json]:
        """Return the arguments of ``lease6-add``, by address.

        They tell which of a port's several addresses a client has.
        """
        leases = {}
        for words in self._lines():
            with contextlib.suppress(ValueError):
                expires, iaid, address, _name, duid = words
                left = (
                    int(expires) - int(time.time()) if int(expires) else values.FOREVER
                )
                lease = {
                    'iaid': int(iaid),
                    'duid': values.octets(duid).hex(':'),
                    'valid-lft': left,
                }
                if left > 0:
                    leases[str(ipaddress.IPv6Address(address))] = lease
        return leases

    def retire(self, duid: bytes) -> None:
        """Keep the DUID alone: old leases would block addresses after a way back."""
        (self.folder / 'leases').write_text(f'duid {duid.hex(":")}\n')
        for name in _OTHER_FILES:
            (self.folder / name).unlink(missing_ok=True)


def new_duid(port_mac: str) -> bytes:
    """An agent that takes over the DHCP port then has the same."""
    return _LL.to_bytes(2) + _ETHERNET.to_bytes(2) + values.octets(port_mac)


def server_id(duid: bytes) -> Json:
    """Return the DUID as Kea's ``server-id``."""
    kind = int.from_bytes(duid[:2])
    if kind == _EN:
        enterprise = int.from_bytes(duid[2:6])
        return {'type': 'EN', 'enterprise-id': enterprise, 'identifier': duid[6:].hex()}
    link = {'htype': int.from_bytes(duid[2:4])}
    if kind == _LL:
        return link | {'type': 'LL', 'identifier': duid[4:].hex()}
    made = int.from_bytes(duid[4:8])
    return link | {'type': 'LLT', 'time': made, 'identifier': duid[8:].hex()}
