"""What machines boot: a loader for each firmware, then iPXE's script."""

from collections.abc import Mapping
import contextlib
import dataclasses
import enum
import re
from urllib import parse

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses

# The BOOTP ``file`` field has 128 bytes, and ends with a zero.
MAX_FILE_FIELD = 127
# Firmware does not join a DHCPv4 option that was sent in parts.
_MAX_OPTION_4 = 255

_URL = re.compile(r'https?://[A-Za-z0-9._~:/\[\]%+=,@-]+')
_FILE_NAME = re.compile(r'[!-~]+')


class Firmware(enum.Enum):
    BIOS = 'bios'
    X64 = 'x64'
    ARM64 = 'arm64'


def check_file_name(name: str) -> None:
    if not _FILE_NAME.fullmatch(name) or '://' in name:
        raise exception.InvalidConfiguration(
            f'{name!r} must be a file name in ASCII, with no space'
        )
    if len(name) > MAX_FILE_FIELD:
        raise exception.InvalidConfiguration(
            f'the name has {len(name)} characters, but the BOOTP file field '
            f'holds {MAX_FILE_FIELD}'
        )


def check_url(url: str, version: int) -> None:
    """Refuse a URL that firmware of this IP version cannot be sent to."""
    if '@' in url.split('//', 1)[-1].partition('/')[0]:
        # Not repeated in the message: it may hold a password.
        raise exception.InvalidConfiguration('the URL must not hold credentials')
    try:
        parts = parse.urlsplit(url)
        usable = _URL.fullmatch(url) and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise exception.InvalidConfiguration(
            f'{url!r} must look like http://HOST[:PORT][/PATH], with no space or '
            'query, and with an IPv6 address in brackets'
        )
    if parts.hostname == 'localhost':
        raise exception.InvalidConfiguration(
            'localhost is not a host that another machine can reach'
        )
    if address := _url_address(url):
        addresses.check_reachable(address, version)
    if version == 4 and len(url) > _MAX_OPTION_4:
        raise exception.InvalidConfiguration(
            f'the URL {url} has {len(url)} characters, but a DHCPv4 option '
            f'holds {_MAX_OPTION_4}'
        )


def _url_address(url: str) -> addresses.Address | None:
    with contextlib.suppress(exception.InvalidConfiguration):
        return addresses.parse_address(parse.urlsplit(url).hostname or '')
    return None


def _join(base: str, name: str) -> str:
    return f'{base.rstrip("/")}/{parse.quote(name.lstrip("/"), safe="/+=,@")}'


@dataclasses.dataclass(frozen=True)
class Plan:
    """Firmware with no entry in ``loaders`` is given no boot file.

    Nor is a UEFI HTTP client, if there is no ``loader_url``.
    """

    script_url: str
    tftp_server: addresses.Address
    loaders: Mapping[Firmware, str]
    loader_url: str | None = None

    def check(self, version: int) -> None:
        check_url(self.script_url, version)
        addresses.check_reachable(self.tftp_server, version)
        for firmware, name in self.loaders.items():
            check_file_name(name)
            if self.loader_url and firmware is not Firmware.BIOS:
                check_url(self.http_url(firmware), version)

    def tftp_url(self, firmware: Firmware) -> str:
        """DHCPv6 names even a TFTP file by its URL."""
        return f'tftp://[{self.tftp_server}]/{self.loaders[firmware]}'

    def http_url(self, firmware: Firmware) -> str:
        assert self.loader_url is not None
        return _join(self.loader_url, self.loaders[firmware])

    def servers(self) -> list[addresses.Address]:
        """Return the addresses that the plan sends machines to."""
        in_urls = map(_url_address, [self.script_url, self.loader_url or ''])
        return [self.tftp_server, *filter(None, in_urls)]
