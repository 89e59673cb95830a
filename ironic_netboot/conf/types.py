"""Value types for our options."""

import ipaddress
import re
from typing import Any
from urllib import parse

from oslo_config import types

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# Anything else would end a word or start a variable in an iPXE script.
_URL_CHARACTERS = re.compile(r'[A-Za-z0-9._~:/\[\]%+=,@-]+')


def parse_root_url(text: str) -> str:
    """Return an API's URL as firmware can use it, without a final ``/v1``."""
    if '@' in text.partition('//')[2].partition('/')[0]:
        # Not repeated in the message: it may hold a password.
        raise ValueError('the URL must not hold credentials')
    if not _URL_CHARACTERS.fullmatch(text):
        raise ValueError(
            f'{text!r} must be a URL with no space, query or special character'
        )
    try:
        url = parse.urlsplit(text)
        usable = url.scheme in ('http', 'https') and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ValueError(
            f'{text!r} must look like http://HOST[:PORT][/PREFIX], '
            'with an IPv6 address in brackets'
        )
    path = url.path.rstrip('/').removesuffix('/v1')
    return f'{url.scheme}://{url.netloc}{path}'


class RootURL(types.String):
    def __init__(self) -> None:
        super().__init__(type_name='URL')

    def __call__(self, value: Any) -> str:
        text = str(value).strip()
        return parse_root_url(text) if text else ''


class CIDR(types.ConfigType):
    def __init__(self) -> None:
        super().__init__(type_name='network')

    def __call__(self, value: Any) -> Network:
        return ipaddress.ip_network(str(value).strip())

    def _formatter(self, value: Any) -> str:
        return str(value)


class Proxy(types.ConfigType):
    """A network, or the word for the peer of a unix socket."""

    UNIX = 'unix'

    def __init__(self) -> None:
        super().__init__(type_name='network')

    def __call__(self, value: Any) -> Network | str:
        return self.UNIX if str(value).strip() == self.UNIX else CIDR()(value)

    def _formatter(self, value: Any) -> str:
        return str(value)
