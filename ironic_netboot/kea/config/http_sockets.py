"""The HTTP sockets that a daemon opens: Kea 3's own, and the one for its partner."""

import dataclasses
import pathlib
from typing import Self
from urllib import parse

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea.options import Json


@dataclasses.dataclass(frozen=True)
class Listener:
    address: addresses.Address
    port: int
    secure: bool = False

    @classmethod
    def parse(cls, url: str) -> Self:
        if '@' in url:
            # Not repeated in the message: it may hold a password.
            raise exception.InvalidConfiguration('the URL must not hold credentials')
        try:
            parts = parse.urlsplit(url)
            extra = parts.path.strip('/') or parts.query or parts.fragment
            if parts.scheme in ('http', 'https') and parts.port and not extra:
                address = addresses.parse_address(parts.hostname or '')
                return cls(address, parts.port, parts.scheme == 'https')
        except (ValueError, exception.InvalidConfiguration):
            pass
        raise exception.InvalidConfiguration(
            f'{url!r} must look like http://ADDRESS:PORT or https://ADDRESS:PORT, '
            'with an IPv6 address in brackets: Kea resolves no names'
        )

    def collides_with(self, other: Self) -> bool:
        anywhere = self.address.is_unspecified or other.address.is_unspecified
        return self.port == other.port and (anywhere or self.address == other.address)

    def __str__(self) -> str:
        host = f'[{self.address}]' if self.address.version == 6 else self.address
        return f'{"https" if self.secure else "http"}://{host}:{self.port}/'


@dataclasses.dataclass(frozen=True)
class Tls:
    """Files on Kea's host. Kea asks each client for a certificate too."""

    authority: pathlib.PurePath
    certificate: pathlib.PurePath
    key: pathlib.PurePath

    def entries(self) -> Json:
        return {
            'trust-anchor': str(self.authority),
            'cert-file': str(self.certificate),
            'key-file': str(self.key),
        }


def tls_entries(listener: Listener, tls: Tls | None) -> Json:
    if not listener.secure:
        return {}
    if tls is None:
        raise exception.InvalidConfiguration(
            f'{listener} needs an authority, a certificate and a key for TLS'
        )
    return tls.entries()


def add_to(
    daemon: Json,
    listener: Listener,
    tls: Tls | None = None,
    login: tuple[str, str] | None = None,
    login_file: pathlib.PurePath | None = None,
) -> None:
    """Have a daemon of Kea 3 take commands over HTTP, with no control agent.

    :param login_file: Holds ``USER:PASSWORD``. Kea 3.2 takes no ``login``.
    """
    if not (login or login_file or listener.secure or listener.address.is_loopback):
        raise exception.InvalidConfiguration(
            f'whoever reaches {listener} could reconfigure Kea: use https, a '
            'username and password, or a loopback address'
        )
    entry: Json = {
        'socket-type': 'https' if listener.secure else 'http',
        'socket-address': str(listener.address),
        'socket-port': listener.port,
        **tls_entries(listener, tls),
    }
    if login_file:
        client = {'password-file': str(login_file)}
        entry['authentication'] = {'type': 'basic', 'clients': [client]}
    elif login:
        client = {'user': login[0], 'password': login[1]}
        entry['authentication'] = {'type': 'basic', 'clients': [client]}
    # Kea refuses the two spellings side by side.
    unix = [daemon.pop('control-socket')] if 'control-socket' in daemon else []
    daemon['control-sockets'] = [*unix, entry]
