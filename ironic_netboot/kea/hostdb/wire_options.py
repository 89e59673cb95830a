"""A reservation's further options, in the bytes that go on the wire."""

import dataclasses
import enum
import ipaddress
import re
from typing import Self

from ironic_netboot.common import exception

# Site-specific codes, which carry the script's URL past the firmware.
SCRIPT = {4: 224, 6: 65001}
LOADER = {4: 67, 6: 59}
VENDOR_CLASS = {4: 60, 6: 16}
TFTP_SERVER_NAME = 66
TFTP_SERVER_ADDRESS = 150

# Firmware does not join a DHCPv4 option that was sent in parts, nor DHCPv6 fragments.
_MAX_LENGTH = {4: 255, 6: 1024}
_WORD = re.compile(r'[!-~]+')


class _Kind(enum.Enum):
    TEXT = 'text'
    ADDRESSES = 'a list of addresses'
    SHORT = 'a number of 16 bits'
    LONG = 'a number of 32 bits'


_SIZES = {_Kind.SHORT: 2, _Kind.LONG: 4}
# Kea parses the standard options, so only those whose form is known here are safe.
_KINDS = {
    4: {
        **dict.fromkeys((3, 4, 6, 7, 42, 44), _Kind.ADDRESSES),
        # 209 and 210 are PXELINUX's file and path prefix.
        **dict.fromkeys((12, 15, 17, 40, 114, 209, 210), _Kind.TEXT),
        **dict.fromkeys(range(225, 255), _Kind.TEXT),
        26: _Kind.SHORT,
        211: _Kind.LONG,
    },
    6: {
        **dict.fromkeys((23, 27, 31), _Kind.ADDRESSES),
        **dict.fromkeys((41, 42, 103), _Kind.TEXT),
        **dict.fromkeys(range(65002, 65536), _Kind.TEXT),
    },
}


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


def _kind(code: int, version: int) -> _Kind:
    if code not in _KINDS[version]:
        raise exception.InvalidConfiguration(
            f'DHCPv{version} option {code} cannot be set in a reservation'
        )
    return _KINDS[version][code]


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
            if kind is _Kind.ADDRESSES:
                parts = (part.strip(' []') for part in text.split(','))
                value = b''.join(address(part).packed for part in parts)
            elif kind is _Kind.TEXT:
                value = text.encode()
            else:
                value = int(text).to_bytes(_SIZES[kind])
        except (OverflowError, ValueError):
            raise _malformed(code, version) from None
        option = cls(code, value)
        option.check(version)
        return option

    def check(self, version: int) -> None:
        kind = _kind(self.code, version)
        _check_length(self.value, version)
        if kind is _Kind.ADDRESSES:
            sound = len(self.value) % (4 if version == 4 else 16) == 0
        elif kind is _Kind.TEXT:
            sound = b'\0' not in self.value
        else:
            sound = len(self.value) == _SIZES[kind]
        if not sound:
            raise _malformed(self.code, version)
