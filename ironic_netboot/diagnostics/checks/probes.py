"""Asking the site's servers, as a machine would: no proxy and no credentials."""

import dataclasses
import os
import socket
import struct
from urllib import parse

import requests
import urllib3

_MAX_BODY = 1024
_TFTP_PORT = 69
_TFTP_READ, _TFTP_DATA, _TFTP_ERROR = 1, 3, 5
_TFTP_TRIES = 3


class NoAnswer(Exception):
    """The message is the cause, in a few words."""


@dataclasses.dataclass(frozen=True)
class Reply:
    status: int
    #: Only its beginning.
    body: bytes
    #: Where redirects led.
    url: str


def _root_cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return getattr(error, 'strerror', None) or str(error) or type(error).__name__


class Probes:
    """Remembers HTTP's answers, so that all checks see the same site."""

    def __init__(self, timeout: int) -> None:
        self.timeout = timeout
        self._replies: dict[str, Reply | NoAnswer] = {}
        self._silent: dict[str, NoAnswer] = {}

    def get(self, url: str) -> Reply:
        if url not in self._replies:
            try:
                self._replies[url] = self._get(url)
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                self._replies[url] = NoAnswer(_root_cause(error))
        if isinstance(reply := self._replies[url], NoAnswer):
            raise reply
        return reply

    def _get(self, url: str) -> Reply:
        with requests.Session() as session:
            session.trust_env = False
            # What counts is whom iPXE trusts, which this host cannot know.
            reply = session.get(url, timeout=self.timeout, stream=True, verify=False)
            with reply:
                body = reply.raw.read(_MAX_BODY, decode_content=True)
        return Reply(reply.status_code, body, reply.url)

    def why_missing(self, url: str) -> str | None:
        """Return how an HTTP or TFTP server refuses a file, if it does."""
        parts = parse.urlsplit(url)
        if parts.scheme != 'tftp':
            reply = self.get(url)
            if reply.status != 200:
                return f'HTTP {reply.status}'
            return None if reply.body else 'it is empty'
        if parts.netloc not in self._silent:
            try:
                return self._ask_tftp(parts)
            except (OSError, ValueError) as error:
                self._silent[parts.netloc] = NoAnswer(_root_cause(error))
        raise self._silent[parts.netloc]

    def _ask_tftp(self, url: parse.SplitResult) -> str | None:
        """Send a read request, and call the transfer off at the first answer."""
        family, kind, _, _, server = socket.getaddrinfo(
            url.hostname, url.port or _TFTP_PORT, type=socket.SOCK_DGRAM
        )[0]
        request = struct.pack('!H', _TFTP_READ) + os.fsencode(url.path[1:])
        with socket.socket(family, kind) as link:
            link.settimeout(self.timeout / _TFTP_TRIES)
            for _ in range(_TFTP_TRIES):
                link.sendto(request + b'\0octet\0', server)
                try:
                    answer, sender = link.recvfrom(_MAX_BODY)
                except TimeoutError:
                    continue
                if int.from_bytes(answer[:2]) != _TFTP_DATA:
                    return answer[4:].strip(b'\0').decode(errors='replace') or 'refused'
                link.sendto(struct.pack('!HHx', _TFTP_ERROR, 0), sender)
                return None if answer[4:] else 'it is empty'
        raise TimeoutError('timed out')
