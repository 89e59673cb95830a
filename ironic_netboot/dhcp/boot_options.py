"""Ironic's DHCP options, which are spelt for dnsmasq, as plain data."""

from collections.abc import Iterable
from collections.abc import Mapping
import ipaddress
import re
from typing import Any
from typing import TypeVar
from urllib import parse

from ironic_netboot.common import exception
from ironic_netboot.kea import option_table

T = TypeVar('T')

#: Values by ``key``. None takes an option away.
Changes = dict[str, str | None]

#: Stands for the boot file that iPXE gets in place of the loader.
SCRIPT = 'script'

_NAME = re.compile(r'(?:(?P<tag>[^,]+),)?(?:option6?:)?(?P<code>[0-9]{1,5})')
_IPXE_TAGS = ('tag:ipxe', 'tag:ipxe6', '175')
_FIRMWARE_TAGS = ('tag:!ipxe', 'tag:!ipxe6', '!175')


class InvalidOption(exception.NetbootError):
    """A DHCP option that cannot be given to Kea."""


def key(version: int, code: int | str) -> str:
    return f'{version}/{code}'


def _split(option: Mapping[str, Any]) -> tuple[int, str | None, int, str | None]:
    if not isinstance(option, Mapping) or not {'opt_name', 'opt_value'} <= {*option}:
        raise InvalidOption('a DHCP option lacks its opt_name or opt_value')
    name, value = str(option['opt_name']), option['opt_value']
    match = _NAME.fullmatch(name)
    if not match:
        raise InvalidOption(f'DHCP option {name!r} must be named by its number')
    version = str(option.get('ip_version') or 4)
    if version not in ('4', '6'):
        raise InvalidOption(f'DHCP option {name!r} is for IP version {version!r}')
    tag, code = match['tag'], int(match['code'])
    known_tag = tag in _IPXE_TAGS or tag in _FIRMWARE_TAGS
    if tag and not (known_tag and code == option_table.LOADER[int(version)]):
        raise InvalidOption(
            f'DHCP option {name!r} has a tag, but only the boot file can have one, '
            'and only that of iPXE'
        )
    return int(version), tag, code, None if value is None else str(value)


def is_readable(option: Mapping[str, Any]) -> bool:
    try:
        _split(option)
    except InvalidOption:
        return False
    return True


def keys(options: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the ``key`` of each option, in their order."""
    entries = [_split(each) for each in options]
    with_loader = {version for version, tag, _, _ in entries if tag in _FIRMWARE_TAGS}
    found = []
    for version, tag, code, _ in entries:
        # Beside a boot file that is tagged "not iPXE", the untagged one is iPXE's.
        is_untagged_file = not tag and code == option_table.LOADER[version]
        for_ipxe = tag in _IPXE_TAGS or (is_untagged_file and version in with_loader)
        found.append(key(version, SCRIPT if for_ipxe else code))
    return found


def read(options: Iterable[Mapping[str, Any]]) -> Changes:
    options = list(options)
    values = (value for *_, value in map(_split, options))
    changes = dict(zip(keys(options), values, strict=True))
    # It tells Neutron how to recognise a client. Kea goes by the MAC.
    changes.pop(key(4, option_table.CLIENT_ID), None)
    return changes


def of_version(options: Mapping[str, T], version: int) -> dict[str, T]:
    """Return the values of one IP version, by their code as text."""
    prefix = key(version, '')
    return {
        name.removeprefix(prefix): value
        for name, value in options.items()
        if name.startswith(prefix)
    }


def reaches(server: str, version: int) -> bool:
    """Could a client of this IP version use this URL or host? A name may be either."""
    try:
        host = parse.urlsplit(server).hostname if '://' in server else server
        return ipaddress.ip_address(host or '').version == version
    except ValueError:
        return True
