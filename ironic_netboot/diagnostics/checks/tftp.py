"""Downloads with tftpy, which by itself speaks only IPv4."""

import io
import os
import socket
from typing import Any

import tftpy
from tftpy import TftpContexts
from tftpy import TftpPacketTypes

_PORT = 69
_TRIES = 3


class Refused(Exception):
    """The message is the server's."""


class _Socket(socket.socket):
    def recvfrom(self, *args: Any) -> tuple[bytes, Any]:
        # tftpy unpacks the sender as a pair.
        data, sender = super().recvfrom(*args)
        return data, sender[:2]


class _Download(TftpContexts.TftpContextClientDownload):
    # Hides the property that would look the host up as IPv4.
    host = ''


def _notice_refusal(packet: object) -> None:
    # tftpy's own exception leaves the server's words out.
    if isinstance(packet, TftpPacketTypes.TftpPacketERR):
        words = (packet.errmsg or b'').decode(errors='replace')
        raise Refused(words or 'refused')


def download(host: str | None, port: int | None, name: str, timeout: float) -> bytes:
    """Raise ``Refused``, or ``OSError`` if no TFTP server answers."""
    port = port or _PORT
    found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
    family, kind, _, _, server = found[0]
    output = io.BytesIO()
    wait = timeout / _TRIES
    with _Download(
        server[0], port, os.fsencode(name), output, {}, _notice_refusal, wait, _TRIES
    ) as transfer:
        transfer.address = server[0]
        transfer.sock.close()
        transfer.sock = _Socket(family, kind)
        transfer.sock.settimeout(wait)
        try:
            transfer.start()
        except tftpy.TftpTimeout:
            raise TimeoutError('timed out') from None
        except tftpy.TftpException:
            raise OSError('its answer is not TFTP') from None
    return output.getvalue()
