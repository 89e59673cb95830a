"""The value of a ``dhcp-option`` or ``dhcp-match``, as dnsmasq puts it on the wire."""

import dataclasses
import enum
import ipaddress
import re

from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import OtherVersion
from ironic_netboot.dnsmasq.report import Quoted
from ironic_netboot.kea import addresses

FOREVER = 2**32 - 1
_UNITS = {'': 1, 's': 1, 'm': 60, 'h': 3600, 'd': 86400, 'w': 604800}
HEX = re.compile(r'([0-9a-f]{1,2}|\*)([:-]([0-9a-f]{1,2}|\*))+', re.IGNORECASE)
TIME = re.compile(r'([0-9]+)([smhdw]?)|infinite', re.IGNORECASE)


class Type(enum.Enum):
    ADDRESSES = enum.auto()
    TEXT = enum.auto()
    DOMAINS = enum.auto()
    TEXTS = enum.auto()
    TIME = enum.auto()
    BYTE = enum.auto()
    SHORT = enum.auto()
    LONG = enum.auto()
    HEX = enum.auto()
    #: dnsmasq judges by the look of the value.
    ANY = enum.auto()


_WIDTHS = {Type.BYTE: 1, Type.SHORT: 2, Type.LONG: 4}
_TABLE = {
    4: {
        Type.ADDRESSES: 'netmask=1 router=3 dns-server=6 log-server=7 lpr-server=9 '
        'swap-server=16 policy-filter=21 broadcast=28 router-solicitation=32 '
        'static-route=33 nis-server=41 ntp-server=42 netbios-ns=44 netbios-dd=45 '
        'x-windows-fs=48 x-windows-dm=49 nis+-server=65 mobile-ip-home=68 '
        'smtp-server=69 pop3-server=70 nntp-server=71 irc-server=74 '
        'tftp-server-address=150 server-ip-address=255',
        Type.TEXT: 'hostname=12 domain-name=15 root-path=17 extension-path=18 '
        'nis-domain=40 nis+-domain=64 tftp-server=66 bootfile-name=67 '
        'posix-timezone=100 tzdb-timezone=101',
        Type.DOMAINS: 'domain-search=119',
        Type.TIME: 'arp-timeout=35 tcp-keepalive=38 t1=58 t2=59',
        Type.BYTE: 'ip-forward-enable=19 non-local-source-routing=20 default-ttl=23 '
        'all-subnets-local=27 router-discovery=31 trailer-encapsulation=34 '
        'ethernet-encap=36 tcp-ttl=37 netbios-nodetype=46',
        Type.SHORT: 'boot-file-size=13 max-datagram-reassembly=22 mtu=26 '
        'client-arch=93',
        Type.LONG: 'time-offset=2 ipv6-only=108',
        Type.ANY: 'netbios-scope=47 vendor-class=60 user-class=77 rapid-commit=80 '
        'client-interface-id=94 client-machine-id=97 sip-server=120 '
        'classless-static-route=121 vendor-id-encap=125',
    },
    6: {
        Type.ADDRESSES: 'sip-server=22 dns-server=23 nis-server=27 nis+-server=28 '
        'sntp-server=31',
        Type.TEXT: 'posix-timezone=41 tzdb-timezone=42 bootfile-url=59',
        Type.DOMAINS: 'sip-server-domain=21 domain-search=24 nis-domain=29 '
        'nis+-domain=30',
        Type.TEXTS: 'user-class=15 vendor-class=16 bootfile-param=60',
        Type.TIME: 'information-refresh-time=32',
        Type.ANY: 'ntp-server=56',
    },
}
_CODES: dict[tuple[int, str], int] = {}
TYPES: dict[tuple[int, int], Type] = {}
for _version, _rows in _TABLE.items():
    for _type, _row in _rows.items():
        for _name, _code in re.findall(r'(\S+)=(\d+)', _row):
            _CODES[_version, _name] = int(_code)
            TYPES[_version, int(_code)] = _type


@dataclasses.dataclass(frozen=True)
class Option:
    line: Line
    version: int
    tags: tuple[str, ...]
    code: int
    fields: tuple[str, ...]

    @property
    def type(self) -> Type:
        known = TYPES.get((self.version, self.code), Type.ANY)
        if known in (Type.ADDRESSES, Type.TEXT, Type.DOMAINS, Type.TEXTS):
            return known
        text = ','.join(self.fields)
        if any(isinstance(each, Quoted) for each in self.fields):
            return Type.TEXT
        if known is Type.TIME:
            return known
        if ':' in text and HEX.fullmatch(text):
            return Type.HEX
        if number := re.fullmatch(r'(-?[0-9]+)([bsi]?)', text):
            return known if known in _WIDTHS else _width(int(number[1]), number[2])
        if known in _WIDTHS and text:
            raise ValueError(f'option {self.code} takes a number')
        look = r'[0-9][0-9,/]*\.[0-9.,/]*' if self.version == 4 else r'\[[][\w:,]*'
        return Type.ADDRESSES if re.fullmatch(look, text) else Type.TEXT

    def encode(self, server: addresses.Address) -> bytes:
        """``server`` takes the place of the address of all zeros."""
        kind, text = self.type, ','.join(self.fields)
        if not text:
            return b''
        if kind is Type.ADDRESSES:
            return b''.join(self._address(each, server) for each in self.fields if each)
        if kind is Type.DOMAINS:
            return b''.join(map(_domain, self.fields))
        if kind is Type.TEXTS:
            return b''.join(_counted(raw(each), 2) for each in self.fields)
        if kind is Type.TIME:
            return seconds(text).to_bytes(4)
        if kind is Type.HEX:
            return octets(text)
        if width := _WIDTHS.get(kind):
            number = int(text.rstrip('bsi'))
            if not -(256**width) // 2 <= number < 256**width:
                raise ValueError(f'the number is too large for option {self.code}')
            return (number % 256**width).to_bytes(width)
        if (self.version, self.code) == (6, 56):
            return b''.join(b'\0\3' + _counted(_domain(f), 2) for f in self.fields)
        return raw(text)

    def _address(self, text: str, server: addresses.Address) -> bytes:
        text, slash, length = text.partition('/')
        found = address(text, self.version)
        if slash:
            if self.version == 6 or TYPES.get((4, self.code)) is Type.ADDRESSES:
                raise ValueError(f'option {self.code} takes no prefix length')
            # A classless route has only the octets that its length needs.
            bits = ipaddress.IPv4Network(f'0.0.0.0/{length}').prefixlen
            return bytes([bits]) + found.packed[: (bits + 7) // 8]
        if str(found) in ('fe80::', 'fd00::'):
            raise NoEquivalent(f"write the server's own address in place of [{found}]")
        packed = (server if found.is_unspecified else found).packed
        if (self.version, self.code) == (6, 56):
            return (2 if found.is_multicast else 1).to_bytes(2) + _counted(packed, 2)
        return packed


def parse_option(line: Line, version: int) -> Option:
    tags: list[str] = []
    for index, field in enumerate(line.fields):
        prefix, _, name = field.partition(':')
        if prefix in ('vendor', 'encap', 'vi-encap'):
            raise NoEquivalent('an encapsulated option needs a definition in Kea')
        if prefix not in ('option', 'option6') and not field.isdecimal():
            tags.append(tag(field))
            continue
        own = 6 if prefix == 'option6' else 4
        if own != version:
            raise OtherVersion
        name = name.strip() or field
        code = int(name) if name.isdecimal() else _CODES.get((own, name.lower()))
        if not code or code > (255 if own == 4 else 65535):
            raise ValueError(f'{name!r} is not a DHCPv{own} option')
        return Option(line, version, tuple(tags), code, line.fields[index + 1 :])
    raise ValueError('it names no option')


def tag(field: str) -> str:
    """Old files say ``net:``, or nothing, for ``tag:`` and ``set:``."""
    return re.sub('^#', '!', re.sub('^(tag|net|set):', '', field))


def address(text: str, version: int) -> addresses.Address:
    found = addresses.parse_address(text)
    if found.version != version:
        raise ValueError(f'{found} is not an IPv{version} address')
    return found


def seconds(text: str) -> int:
    match = TIME.fullmatch(text)
    if not match:
        raise ValueError(f'{text!r} is not a time such as 45m, 12h or infinite')
    if not match[1]:
        return FOREVER
    return min(int(match[1]) * _UNITS[match[2].lower()], FOREVER)


def lease_time(text: str) -> int:
    # dnsmasq's shortest lease.
    return max(seconds(text), 120)


def pattern(text: str) -> list[int | None]:
    """Return the octets of hexadecimal text, with None for each ``*``."""
    if not HEX.fullmatch(text):
        raise ValueError(f'{text!r} is not octets such as 52:54:00:12:34:56')
    return [None if each == '*' else int(each, 16) for each in re.split('[:-]', text)]


def octets(text: str) -> bytes:
    if '*' in text:
        raise ValueError('a wildcard has no meaning here')
    return bytes(each or 0 for each in pattern(text))


def identifier(text: str) -> bytes:
    is_hex = ':' in text and HEX.fullmatch(text) and not isinstance(text, Quoted)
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
    if not all(re.fullmatch(r'[A-Za-z0-9_-]{1,63}', each) for each in labels):
        raise ValueError(f'{name!r} is not a domain name in ASCII')
    return b''.join(_counted(each.encode(), 1) for each in labels) + b'\0'
