"""Asking the site's servers, as a machine would: no proxy and no credentials."""

import dataclasses
from urllib import parse

import requests
import urllib3

from ironic_netboot.common import causes
from ironic_netboot.diagnostics.checks import tftp

_MAX_BODY = 1024
_MAX_FILE = 16 * 2**20


class NoAnswer(Exception):
    """The message is the cause, in a few words."""


class Missing(Exception):
    """The message is how the server refuses a file."""


@dataclasses.dataclass(frozen=True)
class Reply:
    status: int
    #: Only its beginning.
    body: bytes
    #: Where redirects led.
    url: str


def _root_cause(error: BaseException) -> str:
    error = causes.chain(error)[-1]
    return getattr(error, 'strerror', None) or str(error) or type(error).__name__


class Probes:
    """Remembers HTTP's answers, so that all checks see the same site."""

    def __init__(self, timeout: int) -> None:
        self.timeout = timeout
        self._replies: dict[tuple[str, int], Reply | NoAnswer] = {}
        self._silent: dict[str, NoAnswer] = {}

    def get(self, url: str, size: int = _MAX_BODY) -> Reply:
        key = url, size
        if key not in self._replies:
            try:
                self._replies[key] = self._get(url, size)
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                self._replies[key] = NoAnswer(_root_cause(error))
        if isinstance(reply := self._replies[key], NoAnswer):
            raise reply
        return reply

    def _get(self, url: str, size: int) -> Reply:
        with requests.Session() as session:
            session.trust_env = False
            # What counts is whom iPXE trusts, which this host cannot know.
            reply = session.get(url, timeout=self.timeout, stream=True, verify=False)
            with reply:
                body = reply.raw.read(size, decode_content=True)
        return Reply(reply.status_code, body, reply.url)

    def beginning(self, url: str) -> bytes:
        """Return the first bytes of a file on an HTTP or TFTP server."""
        return self._file(url, _MAX_BODY)

    def whole(self, url: str) -> bytes:
        return self._file(url, _MAX_FILE)

    def _file(self, url: str, size: int) -> bytes:
        parts = parse.urlsplit(url)
        is_tftp = parts.scheme == 'tftp'
        body = self._from_tftp(parts) if is_tftp else self._from_http(url, size)
        if not body:
            raise Missing('it is empty')
        return body[:size]

    def _from_http(self, url: str, size: int) -> bytes:
        reply = self.get(url, size)
        if reply.status != 200:
            raise Missing(f'HTTP {reply.status}')
        return reply.body

    def _from_tftp(self, url: parse.SplitResult) -> bytes:
        if url.netloc not in self._silent:
            try:
                return tftp.download(url.hostname, url.port, url.path[1:], self.timeout)
            except tftp.Refused as error:
                raise Missing(str(error)) from None
            except (OSError, ValueError) as error:
                cause = getattr(error, 'strerror', None) or str(error)
                self._silent[url.netloc] = NoAnswer(cause)
        raise self._silent[url.netloc]
