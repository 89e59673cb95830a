"""The value of a ``dhcp-option`` or ``dhcp-match``, as dnsmasq puts it on the wire."""

import dataclasses
import functools
import itertools
import re

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.kea import addresses
from ironic_netboot.kea import option_table
from ironic_netboot.kea.option_table import Type

FOREVER = 2**32 - 1
_UNITS = {'': 1, 's': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}
HEX = re.compile(r'([0-9a-f]{1,2}|\*)([:-]([0-9a-f]{1,2}|\*))+', re.IGNORECASE)
TIME = re.compile(r'([0-9]{1,100})([smhdw]?)|infinite', re.IGNORECASE | re.ASCII)

# dnsmasq has code of its own for these, by IP version and code.
_SIP_SERVER, _NTP_SERVER = (4, 120), (6, 56)
_NEXT_SERVER = (4, option_table.NEXT_SERVER)
_ADDRESS_LOOK = {
    4: re.compile(r'(?!/)(?=.*[0-9])[0-9./, ]+'),
    6: re.compile(r'(?=.*:)[][0-9a-f:., ]+', re.IGNORECASE),
}


class NotA(ValueError):
    """A text is not what was expected.

    ``expected`` lets a caller report that without the text, which may be a secret.
    """

    def __init__(self, text: str, expected: str) -> None:
        super().__init__(f'{text!r} is not {expected}')
        self.expected = expected


@dataclasses.dataclass(frozen=True)
class Value:
    """An option's value as it is written, split at its commas."""

    version: int
    code: int
    fields: tuple[str, ...]

    @property
    def _key(self) -> tuple[int, int]:
        return self.version, self.code

    @property
    def _known_type(self) -> Type:
        return option_table.row(self.version, self.code).dnsmasq_type

    @property
    def type(self) -> Type:
        """The type that dnsmasq takes the value for: the option's, or by its look."""
        known = self._known_type
        if known in (Type.ADDRESSES, Type.TEXT, Type.DOMAINS, Type.TEXTS):
            return known
        names = self._key in (_SIP_SERVER, _NTP_SERVER)
        words = Type.DOMAINS if names else Type.TEXT
        text = fields.join(self.fields)
        if any(map(fields.is_quoted, self.fields)):
            return words
        if known is Type.TIME:
            return known
        if ':' in text and re.fullmatch(r'[0-9a-fA-F:*]+', text):
            if HEX.fullmatch(text):
                return Type.HEX
            if '*' not in text:
                raise NoEquivalent(
                    'dnsmasq misreads the value as octets: quote a text, '
                    'and put an IPv6 address in brackets'
                )
        if number := re.fullmatch(r'(-?[0-9]{1,20})([bsi]?)', text):
            if known in option_table.WIDTHS and not number[2]:
                return known
            return _width(int(number[1]), number[2])
        if re.fullmatch(r'-*[0-9][0-9-]*[bsi]?', text):
            raise NoEquivalent('dnsmasq misreads the value as a number: quote it')
        if known in option_table.WIDTHS and text:
            raise ValueError(f'option {self.code} takes a number')
        return Type.ADDRESSES if _ADDRESS_LOOK[self.version].fullmatch(text) else words

    def encode(self, server: addresses.Address | None) -> bytes:
        """``server`` takes the place of the address of all zeros."""
        kind, text = self.type, fields.join(self.fields)
        # dnsmasq ends a list at its first gap.
        items = itertools.takewhile(bool, self.fields)
        if not text:
            return b''
        if kind is Type.ADDRESSES:
            found = (self._address(each, server) for each in self.fields if each)
            return (b'\1' if self._key == _SIP_SERVER else b'') + b''.join(found)
        if kind is Type.DOMAINS:
            if self._key == _NTP_SERVER:
                return b''.join(b'\0\3' + _counted(_domain(each), 2) for each in items)
            names = b''.join(map(_domain, items))
            return (b'\0' if self._key == _SIP_SERVER else b'') + names
        if kind is Type.TEXTS:
            return b''.join(_counted(raw(each), 2) for each in items)
        if kind is Type.TIME:
            return seconds(text).to_bytes(4)
        if kind is Type.HEX:
            return octets(text)
        if width := option_table.WIDTHS.get(kind):
            number = int(text.rstrip('bsi'))
            if not -(256**width) // 2 <= number < 256**width:
                raise ValueError(f'the number is too large for option {self.code}')
            return (number % 256**width).to_bytes(width)
        return raw(text)

    def _address(self, text: str, server: addresses.Address | None) -> bytes:
        text, slash, length = (each.strip() for each in text.partition('/'))
        found = address(text, self.version)
        if slash:
            if self.version == 6 or self._known_type is Type.ADDRESSES:
                raise ValueError(f'option {self.code} takes no prefix length')
            if not re.fullmatch('[0-9]{1,2}', length) or int(length) > 32:
                raise NotA(length, 'a prefix length from 0 to 32')
            # A classless route has only the octets that its length needs.
            return bytes([int(length)]) + found.packed[: (int(length) + 7) // 8]
        if str(found) in ('fe80::', 'fd00::'):
            raise NoEquivalent(f"write the server's own address in place of [{found}]")
        if found.is_unspecified and self._zero_is_server:
            if server is None or server.version != self.version:
                raise ValueError('the server has no address to put for that of zeros')
            found = server
        if self._key == _NTP_SERVER:
            kind = 2 if found.is_multicast else 1
            return kind.to_bytes(2) + _counted(found.packed, 2)
        return found.packed

    @functools.cached_property
    def _zero_is_server(self) -> bool:
        # 0.0.0.0 usually stands for the server's own address. In a list of routes it
        # keeps its meaning: the network is on the link, with no next hop.
        routes = any('/' in each for each in self.fields)
        return not routes and self._key not in (_SIP_SERVER, _NEXT_SERVER)


@dataclasses.dataclass(frozen=True)
class Option(Value):
    line: Line
    tags: tuple[str, ...]


def option_code(version: int, name: str) -> int:
    number = re.fullmatch('[0-9]{1,9}', name)
    code = int(name) if number else option_table.TABLES[version].code(name.lower())
    if not code or code > (255 if version == 4 else 65535):
        raise NotA(name, f'a DHCPv{version} option')
    return code


def parse_option(line: Line, version: int) -> Option:
    tags: list[str] = []
    for index, field in enumerate(line.fields):
        prefix, _, name = field.partition(':')
        if prefix in ('vendor', 'encap', 'vi-encap'):
            raise NoEquivalent(
                f'an option that is encapsulated by {prefix}: has no form in Kea'
            )
        prefix = prefix.lower()
        if prefix not in ('option', 'option6') and not field.isdecimal():
            tags.append(tag(field))
            continue
        own = 6 if prefix == 'option6' else 4
        if own != version:
            raise OtherVersion
        code = option_code(own, name.strip() or field)
        return Option(version, code, line.fields[index + 1 :], line, tuple(tags))
    raise ValueError('it names no option')


def tag(field: str) -> str:
    """Old files say ``net:``, or nothing, for ``tag:`` and ``set:``."""
    return re.sub('^#', '!', re.sub('^(tag|net|set):', '', field))


def address(text: str, version: int) -> addresses.Address:
    try:
        found = addresses.parse_address(text)
    except exception.InvalidConfiguration:
        raise NotA(text, 'an IP address') from None
    if found.version != version:
        raise NotA(text, f'an IPv{version} address')
    return found


def seconds(text: str) -> int:
    match = TIME.fullmatch(text)
    if not match:
        raise NotA(text, 'a time such as 45m, 12h or infinite')
    if not match[1]:
        return FOREVER
    return min(int(match[1]) * _UNITS[match[2].lower()], FOREVER)


def lease_time(text: str) -> int:
    # dnsmasq's shortest lease.
    return max(seconds(text), 120)


def pattern(text: str) -> list[int | None]:
    """Return the octets of hexadecimal text, with None for each ``*``."""
    if not HEX.fullmatch(text):
        raise NotA(text, 'octets such as 52:54:00:12:34:56')
    return [None if each == '*' else int(each, 16) for each in re.split('[:-]', text)]


def octets(text: str) -> bytes:
    if '*' in text:
        raise ValueError('a wildcard has no meaning here')
    return bytes(each or 0 for each in pattern(text))


def identifier(text: str) -> bytes:
    is_hex = ':' in text and HEX.fullmatch(text) and not fields.is_quoted(text)
    return octets(text) if is_hex else raw(text)


def raw(text: str) -> bytes:
    return text.encode(errors='surrogateescape')


def _width(number: int, suffix: str) -> Type:
    if suffix:
        return {'b': Type.BYTE, 's': Type.SHORT, 'i': Type.LONG}[suffix]
    if not 0 <= number < 65536:
        return Type.LONG
    return Type.BYTE if number < 256 else Type.SHORT


def _counted(value: bytes, width: int) -> bytes:
    return len(value).to_bytes(width) + value


def _domain(name: str) -> bytes:
    labels = name.removesuffix('.').split('.')
    legal = all(re.fullmatch(r'[A-Za-z0-9_-]{1,63}', each) for each in labels)
    if not legal or len('.'.join(labels)) > 253:
        raise NotA(name, 'a domain name in ASCII')
    return b''.join(_counted(each.lower().encode(), 1) for each in labels) + b'\0'
