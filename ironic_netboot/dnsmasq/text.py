"""The lines of a file of dnsmasq's, however an editor has saved it."""

import codecs
from collections.abc import Iterator
import pathlib
import re
import unicodedata

import webencodings

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import limits

__all__: list[str] = []

# What becomes of bytes that are not text. As in dnsmasq, those of an 8-bit encoding
# such as Latin-1 reach clients unchanged. Damaged UTF-16 has no such meaning.
_BAD_BYTES = 'ironic-netboot-dnsmasq'
codecs.register_error(
    _BAD_BYTES,
    lambda error: codecs.lookup_error(
        'surrogateescape' if getattr(error, 'encoding', '') == 'utf-8' else 'replace'
    )(error),
)


class Reader:
    """Holds all the files that it reads, together, to the limits."""

    def __init__(self, may_be_damaged: bool = False) -> None:
        """A file that ``may_be_damaged`` can have the zeros that a power cut leaves."""
        self._may_be_damaged = may_be_damaged
        self._bytes = self._lines = 0

    def lines(self, path: pathlib.Path) -> list[tuple[int, str]]:
        """Return those that are neither blank nor a comment, with their numbers."""
        data = b''.join(self._chunks(path))
        whole, encoding = webencodings.decode(data, webencodings.UTF8, _BAD_BYTES)
        if self._may_be_damaged:
            whole = re.sub('\0+', '?', whole)
        if encoding is webencodings.UTF8 and '\0' in whole:
            raise exception.InvalidConfiguration(
                f'{path} is not text: save it as UTF-8'
            )
        for ending in ('\r\r\n', '\r\n', '\r'):
            whole = whole.replace(ending, '\n')
        self._lines += whole.count('\n')
        limits.check(path, self._lines, limits.LINES, 'lines')
        found = []
        for number, raw in enumerate(_visible(whole).split('\n'), 1):
            if len(raw) > limits.LINE_LENGTH:
                where = f'{path}:{number}'
                limits.check(where, len(raw), limits.LINE_LENGTH, 'characters a line')
            text = raw.rstrip('\x1a').strip()
            if text and not text.startswith('#'):
                found.append((number, text))
        return found

    def _chunks(self, path: pathlib.Path) -> Iterator[bytes]:
        with path.open('rb') as file:
            while chunk := file.read(2**16):
                self._bytes += len(chunk)
                limits.check(path, self._bytes, limits.BYTES, 'bytes')
                yield chunk


def _visible(text: str) -> str:
    """Pasted text brings invisible characters, such as zero-width spaces."""
    for each in () if text.isascii() else set(text):
        if unicodedata.category(each) == 'Cf':
            text = text.replace(each, '')
    return text


def unreadable(where: object, path: pathlib.Path, error: OSError) -> Exception:
    """``where`` is the line that names the path, if one does."""
    return exception.InvalidConfiguration(
        f'{f"{where}: " if where else ""}cannot read {path}: {error.strerror}'
    )
