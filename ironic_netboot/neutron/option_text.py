"""One of a port's ``extra_dhcp_opts``, read as dnsmasq reads it under Neutron."""

from collections.abc import Iterator
import contextlib
import dataclasses
import enum
import re

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.kea import option_data
from ironic_netboot.kea import option_table
from ironic_netboot.kea.addresses import Address
from ironic_netboot.kea.option_table import Quirk
from ironic_netboot.kea.option_table import Taker


class Stage(enum.Enum):
    FIRMWARE = enum.auto()
    IPXE = enum.auto()


@dataclasses.dataclass(frozen=True)
class Option:
    #: 255 on DHCPv4 is dnsmasq's server-ip-address: four octets for siaddr.
    code: int
    #: The payload. None is an empty value, which keeps the option from being sent.
    data: bytes | None
    stages: frozenset[Stage]


class BadOption(exception.NetbootError):
    """The message never holds the value, which may be a secret."""


_EVERY_STAGE = frozenset(Stage)
_IPXE = frozenset({Stage.IPXE})
# Who has each tag. Neutron's dnsmasq sets ipxe6 by the user class, so on DHCPv4 too.
_TAGS = {
    4: {'ipxe': _IPXE, 'ipxe6': _IPXE, 'known': _EVERY_STAGE},
    6: {'ipxe6': _IPXE, 'known': _EVERY_STAGE, 'dhcpv6': _EVERY_STAGE},
}
# A DHCPv4 option holds 255 octets, and Kea can split 249 over several. The
# other limit leaves room for a lease in the smallest IPv6 packet.
_MAX_SHORT, _MAX_LONG = 255, 1024
_MAX_TEXT = 16384
# Kea's limits for an identifier in a reservation.
_CLIENT_ID_SIZES = range(3, 129)
# Halves of surrogate pairs have no UTF-8.
_NOT_TEXT = re.compile('[\0-\x08\n-\x1f\ud800-\udfff]')


def parse(
    version: int, name: str, value: str, own_address: Address | None = None
) -> Option:
    """``own_address`` is what ``0.0.0.0`` or ``[::]`` stands for."""
    with _reading('name', name):
        *tags, option = map(str.strip, name.split(','))
        if tags and not name.startswith('tag:'):
            raise ValueError('only tag:NAME may come before a comma')
        code = _code(version, option)
        stages = _stages(version, tags)
    with _reading('value', value):
        data = values.Value(version, code, fields.split(value)).encode(own_address)
        if (version, code) == (4, option_table.NEXT_SERVER):
            data = data[:4]
            if data == b'\xff' * 4:
                raise ValueError('a server cannot have the broadcast address')
        routes = Quirk.ROUTES in option_table.row(version, code).quirks
        limit = _MAX_LONG if version == 6 or routes else _MAX_SHORT
        if len(data) > limit:
            raise ValueError(f'it is longer than {limit} octets')
        option_data.check(version, code, data)
    return Option(code, data or None, stages)


def client_id(value: str) -> bytes:
    """Return the identifier in the value of a port's ``client-id`` option."""
    with _reading('client id', value):
        # Split with dnsmasq's "id:" prefix, so that leading spaces survive.
        field, *rest = fields.split(f'id:{value}')
        text = field.removeprefix('id:')
        if rest:
            raise ValueError('it has a comma outside quotation marks')
        if text.startswith('*'):
            raise ValueError('a wildcard names no client')
        is_hex = ':' in text and not fields.is_quoted(field)
        found = values.octets(text) if is_hex else values.raw(text)
        if len(found) not in _CLIENT_ID_SIZES:
            first, *_, last = _CLIENT_ID_SIZES
            raise ValueError(f'Kea takes {first} to {last} octets')
    return found


@contextlib.contextmanager
def _reading(part: str, text: str) -> Iterator[None]:
    if len(text) > _MAX_TEXT:
        raise BadOption(f'bad {part}: it is longer than {_MAX_TEXT} characters')
    if _NOT_TEXT.search(text):
        raise BadOption(f'bad {part}: it has a line break or a control character')
    try:
        yield
    except values.NotA as error:
        raise BadOption(f'bad {part}: expected {error.expected}') from None
    except (ValueError, NoEquivalent) as error:
        raise BadOption(f'bad {part}: {error}') from None


def _code(version: int, name: str) -> int:
    code = values.option_code(version, name)
    row = option_table.row(version, code)
    # ``option_data.check`` refuses the options that have a reason of their own.
    if Taker.NEUTRON not in row.takers and not row.why:
        raise ValueError(f'option {code} belongs to the DHCPv{version} protocol itself')
    if Quirk.MATCH_ONLY in row.quirks and not name.isdecimal():
        raise ValueError(f'dnsmasq takes this option only by its number, {code}')
    return code


def _stages(version: int, tags: list[str]) -> frozenset[Stage]:
    stages = _EVERY_STAGE
    for field in tags:
        if re.fullmatch(r'[0-9]*|(option6?|vendor|(vi-)?encap):.*', field):
            raise ValueError('only tags may come before the option')
        tag = values.tag(field)
        bare = tag.removeprefix('!')
        # dnsmasq does set these, so taking them for unset would be wrong.
        if bare.startswith(('subnet-', 'port-')):
            raise ValueError('the tag of a subnet or a port is not supported')
        having = _TAGS[version].get(bare, frozenset())
        stages = stages & having if tag == bare else stages - having
    if not stages:
        raise ValueError(f'no DHCPv{version} client has these tags')
    return stages
