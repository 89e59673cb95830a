"""dnsmasq's lease file.

A line is ``EXPIRY MAC ADDRESS NAME CLIENT-ID``, with the IAID in place of the MAC on
IPv6. An expiry of 0 means never, and ``*`` means none.
"""

from collections.abc import Iterable
from collections.abc import Iterator
import dataclasses
import ipaddress
import pathlib
import re

from ironic_netboot.dnsmasq import text
from ironic_netboot.kea import duid
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.memfile import Lease

__all__: list[str] = []

DEFAULT_PATH = pathlib.Path('/var/lib/misc/dnsmasq.leases')

_NAME = re.compile(r'[A-Za-z0-9_][A-Za-z0-9_.-]{0,252}')
_OCTETS = re.compile(r'([0-9a-f]{1,2}(:[0-9a-f]{1,2})*)?')
_COMMENT = re.compile(r'\s#.*')
# The type of hardware comes first, unless that is Ethernet.
_HARDWARE_TYPE = re.compile(r'\A[0-9a-f]{2}-')
# What dnsmasq 2.92 keeps for lease queries.
_NO_LEASES = ('vendorclass', 'agent-info')
# Kea's limits, in octets.
_MAC_SIZES, _ID_SIZES = range(21), (0, *range(2, 129))


@dataclasses.dataclass
class Contents:
    #: Both by the line's number.
    leases: dict[int, Lease] = dataclasses.field(default_factory=dict)
    faults: dict[int, str] = dataclasses.field(default_factory=dict)
    server_duid: bytes | None = None


def read(path: pathlib.Path) -> Contents:
    try:
        return parse(text.Reader(may_be_damaged=True).lines(path))
    except OSError as error:
        raise text.unreadable(None, path, error) from None


def parse(lines: Iterable[tuple[int, str]]) -> Contents:
    found = Contents()
    for number, line in lines:
        words = _COMMENT.sub('', line).lower().split()
        try:
            if words[:1] == ['duid'] and len(words) == 2:
                if not duid.is_usable(own := _octets(words[1], 'DUID')):
                    raise ValueError("Kea cannot have this as a server's DUID")
                found.server_duid = own
            elif words and words[0] not in _NO_LEASES:
                found.leases[number] = _lease(words)
        except ValueError as error:
            found.faults[number] = str(error)
    return found


def _lease(words: list[str]) -> Lease:
    if len(words) != 5:
        raise ValueError(f'it has {len(words)} words, and a lease has 5')
    expiry, hardware, place, name, identifier = words
    try:
        address = ipaddress.ip_address(place.replace('%', '?'))
    except ValueError:
        raise ValueError('its third word is not an IP address') from None
    expires = _number(expiry, 'expiry', 2**63) or None
    client_id = _octets(identifier.removeprefix('*'), 'client id')
    mac, iaid = b'', 0
    if address.version == 4:
        mac = _octets(_HARDWARE_TYPE.sub('', hardware), 'MAC')
    elif hardware.startswith('t'):
        raise ValueError('Kea leases no temporary addresses')
    else:
        iaid = _number(hardware, 'IAID', 2**32)
    if len(mac) not in _MAC_SIZES or len(client_id) not in _ID_SIZES:
        raise ValueError('Kea takes no MAC or client id of this length')
    if not (mac or client_id):
        raise ValueError('it names no client')
    return Lease(
        address, expires, mac, client_id, iaid, name if _NAME.fullmatch(name) else ''
    )


def _number(word: str, what: str, limit: int) -> int:
    if not re.fullmatch('[0-9]{1,19}', word) or int(word) >= limit:
        raise ValueError(f'its {what} is not a number below {limit}')
    return int(word)


def _octets(word: str, what: str) -> bytes:
    if not _OCTETS.fullmatch(word):
        raise ValueError(f'its {what} is not octets such as 52:54:00:12:34:56')
    return bytes(int(each, 16) for each in word.split(':') if each)


def lines(leases: Iterable[Lease], server_duid: bytes | None) -> Iterator[str]:
    if server_duid:
        yield f'duid {server_duid.hex(":")}'
    for each in leases:
        hardware = each.mac.hex(':') or f'{infiniband.HARDWARE_TYPE:02x}-'
        name = each.hostname.partition('.')[0]
        yield ' '.join(
            (
                str(each.expires or 0),
                hardware if each.address.version == 4 else str(each.iaid),
                str(each.address),
                name if _NAME.fullmatch(name) else '*',
                each.client_id.hex(':') or '*',
            )
        )
