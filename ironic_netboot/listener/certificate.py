"""The listener's TLS certificate, and the last pair of files that worked."""

import contextlib
import ctypes
import fcntl
import os
import pathlib
import ssl

from oslo_log import log

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF

__all__: list[str] = []

LOG = log.getLogger(__name__)

_BETWEEN = b'\0key:\0'
_MFD_CLOEXEC = 1


def _memory_file(name: str) -> int:
    # A Python that was built for an old glibc, as conda's is, has no os.memfd_create.
    libc = ctypes.CDLL(None, use_errno=True)
    if (descriptor := libc.memfd_create(name.encode(), _MFD_CLOEXEC)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _context(pair: bytes) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # iPXE before 2023 offers only RSA key exchange, which Python leaves out.
    context.set_ciphers('HIGH:!aNULL:!PSK:!SRP')
    # The ssl module reads only files.
    with contextlib.ExitStack() as stack:
        paths = []
        for content in pair.split(_BETWEEN):
            file = stack.enter_context(open(_memory_file('pem'), 'wb', buffering=0))
            file.write(content)
            paths.append(f'/proc/self/fd/{file.fileno()}')
        context.load_cert_chain(paths[0], paths[1], password='')
    return context


class Certificate:
    """Made once in the main process; each worker loads it as it starts.

    SIGHUP replaces the workers, which is how a renewed certificate comes in. If
    that cannot be loaded, they need the previous one. So each good pair is kept in
    a memory file of the main process, which outlives the workers and puts no key
    on a disk. Workers open it by its path, since a spawned one inherits no file.
    """

    def __init__(self) -> None:
        self._kept: pathlib.Path | None = None
        if CONF.netboot.use_ssl:
            descriptor = _memory_file('last-good-pair')
            self._kept = pathlib.Path(f'/proc/{os.getpid()}/fd/{descriptor}')
            self.load()

    def load(self) -> ssl.SSLContext | None:
        """Return None without TLS. Raise only if no pair has ever worked."""
        if self._kept is None:
            return None
        cert, key = CONF.netboot.cert_file, CONF.netboot.key_file
        if not (cert and key):
            raise exception.InvalidConfiguration(
                '[netboot]use_ssl needs [netboot]cert_file and [netboot]key_file'
            )
        with self._kept.open('r+b') as kept:
            fcntl.flock(kept, fcntl.LOCK_EX)
            try:
                pair = _BETWEEN.join(pathlib.Path(f).read_bytes() for f in (cert, key))
                context = _context(pair)
            except OSError as error:
                cause = (
                    f'cannot load [netboot]cert_file {cert} with '
                    f'[netboot]key_file {key}: {error}'
                )
                if not (pair := kept.read()):
                    raise exception.InvalidConfiguration(cause) from None
                LOG.error('Keeping the certificate that was in use: %s', cause)
                return _context(pair)
            kept.truncate(kept.write(pair))
            return context
