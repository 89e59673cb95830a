"""What a site tells all its clients, beside their addresses and boot files."""

import dataclasses
import re

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import option_data
from ironic_netboot.kea import options
from ironic_netboot.kea.options import Json

__all__: list[str] = []

_DOMAIN = re.compile(r'(?=.{1,253}$)[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*')
_MTUS = range(68, 65536)
# Kea 2.2 cannot send a longer DHCPv4 option.
_MAX_LIST = 253
# DHCPv6's option for NTP servers, and the head of an address inside it.
_NTP, _NTP_ADDRESS = 56, b'\0\1\0\x10'


def parse_domains(text: str) -> list[str]:
    names = [each.removesuffix('.') for each in re.split(r'[,\s]+', text.strip())]
    for name in names:
        if not _DOMAIN.fullmatch(name):
            raise exception.InvalidConfiguration(
                f'{name!r} is not a domain name in ASCII'
            )
    return names


@dataclasses.dataclass(frozen=True)
class SiteOptions:
    ntp_servers: tuple[addresses.Address, ...] = ()
    domain: str | None = None
    search: tuple[str, ...] = ()
    lease_seconds: int | None = None
    mtu: int | None = None
    #: Answer only the clients that have a reservation.
    known_only: bool = False

    def check(self, version: int) -> None:
        if fault := self._fault(version):
            raise exception.InvalidConfiguration(fault)

    def _fault(self, version: int) -> str | None:
        if self.mtu is not None and version == 6:
            return 'IPv6 clients learn the MTU from router advertisements, not DHCP'
        if self.mtu is not None and self.mtu not in _MTUS:
            return f'an MTU is {_MTUS[0]} to {_MTUS[-1]}, not {self.mtu}'
        if self.lease_seconds == 0:
            return 'a lease must last a second or more'
        for what, size in (
            ('search list takes', sum(len(name) + 2 for name in self.search)),
            ('NTP servers take', sum(len(each.packed) for each in self.ntp_servers)),
        ):
            if size > _MAX_LIST:
                return f'the {what} {size} octets, but an option holds {_MAX_LIST}'
        return None

    def option_data(self, version: int) -> list[Json]:
        found, search = [], self.search
        if self.ntp_servers and version == 4:
            found.append(options.addresses('ntp-servers', self.ntp_servers))
        elif self.ntp_servers:
            servers = b''.join(_NTP_ADDRESS + each.packed for each in self.ntp_servers)
            found.append(option_data.kea_entry(6, _NTP, servers))
            # Many clients ask only for this older option.
            found.append(options.addresses('sntp-servers', self.ntp_servers))
        if self.domain and version == 4:
            found.append(options.text('domain-name', self.domain))
        elif self.domain:
            # DHCPv6 has no option for a client's own domain.
            search = (self.domain, *search)
        if search:
            names = ', '.join(dict.fromkeys(search))
            found.append({'name': 'domain-search', 'data': names})
        if self.mtu:
            found.append({'name': 'interface-mtu', 'data': str(self.mtu)})
        return found

    def lifetimes(self, version: int) -> Json:
        seconds = self.lease_seconds
        return options.lifetimes(seconds, version) if seconds else {}

    def classes(self) -> list[Json]:
        return [{'name': 'DROP', 'test': "member('UNKNOWN')"}] * self.known_only


NONE = SiteOptions()
