"""The ways to a Kea daemon: a unix socket, or HTTP with or without an agent."""

import dataclasses
import json
import socket
import ssl
import time
from typing import Any
from typing import Protocol
from urllib import parse

import requests

from ironic_netboot.common import causes
from ironic_netboot.common import exception

_FORMS = 'http://HOST:PORT, https://HOST:PORT or unix:///PATH'
_NOT_KEA = "the answer is not Kea's"


class ChannelError(Exception):
    """No answer came. The text is the cause."""


class Denied(ChannelError):
    """The two sides do not trust each other, so trying again is no use."""


@dataclasses.dataclass(frozen=True)
class Credentials:
    username: str | None = None
    password: str | None = dataclasses.field(default=None, repr=False)
    cafile: str | None = None
    certfile: str | None = None
    keyfile: str | None = None

    def __post_init__(self) -> None:
        if self.password and not self.username:
            raise exception.InvalidConfiguration('a password needs a username')
        if ':' in (self.username or ''):
            raise exception.InvalidConfiguration(
                'basic authentication allows no colon in a username'
            )
        if self.keyfile and not self.certfile:
            raise exception.InvalidConfiguration('a keyfile needs a certfile')

    def check_files(self) -> None:
        """Name a bad file now: requests would blame the server."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            files = f'cafile {self.cafile}'
            if self.cafile:
                context.load_verify_locations(self.cafile)
            files = f'certfile {self.certfile} with key {self.keyfile or self.certfile}'
            if self.certfile:
                # With no password at all, OpenSSL would prompt for one.
                context.load_cert_chain(self.certfile, self.keyfile, password='')
        except OSError as error:
            cause = (
                'not unencrypted, matching PEM'
                if isinstance(error, ssl.SSLError)
                else error.strerror
            )
            raise exception.InvalidConfiguration(
                f'cannot use {files}: {cause}'
            ) from None


class Channel(Protocol):
    @property
    def url(self) -> str: ...

    def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return Kea's answer, or raise ChannelError."""


def from_url(url: str, credentials: Credentials, timeout: float) -> Channel:
    if url.startswith('unix:///') and url.isprintable():
        return _Unix(url, timeout)
    # The URL is not repeated in these messages: it may hold a password.
    if '@' in url:
        raise exception.InvalidConfiguration(
            'a URL must not hold credentials: give the username and password apart'
        )
    try:
        parts = parse.urlsplit(url)
        usable = parts.scheme in ('http', 'https') and parts.port != 0
        requests.Request('POST', url).prepare()
    except ValueError:
        usable = False
    if not usable or parts.query or parts.fragment or not url.isprintable():
        raise exception.InvalidConfiguration(
            f'a URL must look like {_FORMS}, with an IPv6 address in brackets'
        )
    if parts.scheme == 'https':
        credentials.check_files()
    return _Http(url, credentials, timeout)


def _decode(body: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(body.decode(errors='replace'))
    except (ValueError, RecursionError):
        raise ChannelError(_NOT_KEA) from None
    # HTTP has a list, with one answer for each service that was asked.
    if isinstance(answer, list) and len(answer) == 1:
        [answer] = answer
    if not isinstance(answer, dict) or not isinstance(answer.get('result'), int):
        raise ChannelError(_NOT_KEA)
    return answer


@dataclasses.dataclass(frozen=True)
class _Unix:
    url: str
    timeout: float

    def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        deadline = time.monotonic() + self.timeout
        body = bytearray()
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(self.timeout)
                connection.connect(self.url.removeprefix('unix://'))
                connection.sendall(json.dumps(request).encode())
                # Kea marks the answer's end by closing the connection.
                while chunk := connection.recv(65536):
                    body += chunk
                    if (left := deadline - time.monotonic()) <= 0:
                        raise TimeoutError
                    connection.settimeout(left)
        except OSError as error:
            raise _explain(error, self.timeout) from None
        if not body:
            raise ChannelError('it closed the connection without an answer')
        return _decode(bytes(body))


@dataclasses.dataclass(frozen=True)
class _Http:
    url: str
    credentials: Credentials
    timeout: float

    def exchange(self, request: dict[str, Any]) -> dict[str, Any]:
        try:
            with self._session() as session:
                response = session.post(
                    self.url, json=request, timeout=self.timeout, allow_redirects=False
                )
        except OSError as error:
            raise _explain(error, self.timeout) from None
        if response.status_code in (401, 403):
            raise Denied(
                f'it refused user {self.credentials.username!r} or the password '
                f'(HTTP {response.status_code})'
                if self.credentials.username
                else f'it wants a username and password (HTTP {response.status_code})'
            )
        if response.status_code != 200:
            raise ChannelError(f'it answered HTTP {response.status_code}')
        return _decode(response.content)

    def _session(self) -> requests.Session:
        """Return a new session for each request.

        Threads share a channel, and Kea drops idle connections anyway.
        """
        given = self.credentials
        session = requests.Session()
        # Neither a proxy nor ~/.netrc is meant for Kea.
        session.trust_env = False
        if given.username:
            # Kea compares UTF-8, but requests would send text as Latin-1.
            session.auth = requests.auth.HTTPBasicAuth(
                given.username.encode(), (given.password or '').encode()
            )
        if self.url.lower().startswith('https:'):
            session.verify = given.cafile or True
            if given.certfile:
                session.cert = (given.certfile, given.keyfile or given.certfile)
        return session


def _explain(error: BaseException, timeout: float) -> ChannelError:
    chain = causes.chain(error)
    telling = (each for each in chain if isinstance(each, ssl.SSLError | TimeoutError))
    error = next(telling, chain[-1])
    if isinstance(error, TimeoutError):
        return ChannelError(f'no answer in {timeout:g} s')
    if isinstance(error, ssl.SSLCertVerificationError):
        return Denied(f'its certificate is not trusted: {error.verify_message}')
    if isinstance(error, ssl.SSLError):
        return ChannelError(f'TLS failed: {error.reason or error.strerror}')
    return ChannelError(getattr(error, 'strerror', None) or str(error))
