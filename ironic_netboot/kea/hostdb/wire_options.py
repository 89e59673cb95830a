"""A reservation's further options, in the bytes that go on the wire."""

import dataclasses
import ipaddress
import re
from typing import Self

from ironic_netboot.common import exception
from ironic_netboot.kea import option_data
from ironic_netboot.kea import option_table
from ironic_netboot.kea.option_table import Type

# Firmware does not join a DHCPv4 option that was sent in parts, nor DHCPv6 fragments.
_MAX_LENGTH = {4: 255, 6: 1024}
_WORD = re.compile(r'[!-~]+')
_LABEL = b'|'.join(rb'\x%02x[\w-]{%d}' % (size, size) for size in range(1, 64))
_DOMAINS = re.compile(rb'(?:(?:%s)+\0)+' % _LABEL)
_TIME_OFFSET = (4, 2)
#: What ``Option.parse`` reads. The other types have only dnsmasq's spelling.
PLAIN_TYPES = (Type.ADDRESSES, Type.TEXT, *option_table.WIDTHS)


def check_word(text: str, version: int) -> None:
    if not _WORD.fullmatch(text):
        raise exception.InvalidConfiguration(
            f'{text!r} must be printable ASCII, with no space'
        )
    _check_length(text.encode(), version)


def _check_length(value: bytes, version: int) -> None:
    if not 0 < len(value) <= _MAX_LENGTH[version]:
        raise exception.InvalidConfiguration(
            f'a value has {len(value)} bytes, but a DHCPv{version} option holds '
            f'1 to {_MAX_LENGTH[version]}'
        )


def _kind(code: int, version: int) -> Type:
    row = option_table.row(version, code)
    if not row.is_further_option:
        raise exception.InvalidConfiguration(
            f'DHCPv{version} option {code} cannot be set in a reservation'
        )
    return row.type


def _malformed(code: int, version: int) -> exception.InvalidConfiguration:
    return exception.InvalidConfiguration(
        f'DHCPv{version} option {code} must be {_kind(code, version).value}'
    )


@dataclasses.dataclass(frozen=True)
class Option:
    code: int
    value: bytes

    @classmethod
    def parse(cls, version: int, code: int, text: str) -> Self:
        """Read text, a number, or addresses with commas between them."""
        kind = _kind(code, version)
        address = ipaddress.IPv4Address if version == 4 else ipaddress.IPv6Address
        try:
            if kind is Type.ADDRESSES:
                parts = (part.strip(' []') for part in text.split(','))
                value = b''.join(address(part).packed for part in parts)
            elif kind is Type.TEXT:
                value = text.encode()
            else:
                number = int(text)
                is_offset = (version, code) == _TIME_OFFSET
                value = number.to_bytes(option_table.WIDTHS[kind], signed=is_offset)
        except (KeyError, OverflowError, ValueError):
            raise _malformed(code, version) from None
        option = cls(code, value)
        option.check(version)
        return option

    def check(self, version: int) -> None:
        kind = _kind(self.code, version)
        _check_length(self.value, version)
        if kind is Type.ADDRESSES:
            sound = len(self.value) % (4 if version == 4 else 16) == 0
        elif kind is Type.TEXT:
            sound = b'\0' not in self.value
        elif width := option_table.WIDTHS.get(kind):
            sound = len(self.value) == width
        else:
            sound = kind is not Type.DOMAINS or bool(_DOMAINS.fullmatch(self.value))
        if not sound:
            raise _malformed(self.code, version)
        try:
            option_data.check_shape(version, self.code, self.value)
        except ValueError as error:
            raise exception.InvalidConfiguration(str(error)) from None
