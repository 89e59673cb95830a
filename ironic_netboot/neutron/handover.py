"""What passes between dnsmasq and Kea when an agent changes its driver.

A DHCPv6 client renews only with the server DUID that it knows, so both drivers keep
theirs in one place: the lease file of dnsmasq, whose DUID Neutron's driver preserves.
"""

import dataclasses
import pathlib
import time

from ironic_netboot.dnsmasq import lease_file
from ironic_netboot.dnsmasq import values
from ironic_netboot.kea import duid as kea_duid
from ironic_netboot.kea.options import Json

_DHCP_FILES = ('host', 'opts')


@dataclasses.dataclass(frozen=True)
class Dnsmasq:
    """The files of Neutron's own driver for one network or segment."""

    folder: pathlib.Path

    @property
    def ran_last(self) -> bool:
        return (self.folder / _DHCP_FILES[0]).exists()

    def _leases(self) -> lease_file.Contents:
        try:
            text = (self.folder / 'leases').read_text(errors='replace')
        except FileNotFoundError:
            text = ''
        return lease_file.parse(enumerate(text.splitlines(), 1))

    def server_duid(self) -> bytes | None:
        return self._leases().server_duid

    def ipv6_leases(self) -> dict[str, Json]:
        """Return the arguments of ``lease6-add``, by address.

        They tell which of a port's several addresses a client has.
        """
        now = int(time.time())
        return {
            str(each.address): {
                'iaid': each.iaid,
                'duid': each.client_id.hex(':'),
                'valid-lft': left,
            }
            for each in self._leases().leases.values()
            if each.address.version == 6 and (left := each.seconds_left(now))
        }

    def retire(self, duid: bytes) -> None:
        """Keep the DUID alone: old leases would block addresses after a way back."""
        (self.folder / 'leases').write_text(f'duid {duid.hex(":")}\n')
        self.forget_ports()

    def forget_ports(self) -> None:
        for name in _DHCP_FILES:
            (self.folder / name).unlink(missing_ok=True)


def new_duid(port_mac: str) -> bytes:
    """An agent that takes over the DHCP port then has the same."""
    return kea_duid.of_mac(values.octets(port_mac))
