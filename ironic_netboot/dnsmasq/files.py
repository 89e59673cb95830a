"""Read dnsmasq's file, and the files that it names, into lines."""

import codecs
from collections.abc import Iterator
import pathlib
import re
import unicodedata

import webencodings

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq.report import Line

# Files whose lines are the values of one directive, in the order that they load.
_LISTS = {
    'dhcp-hostsfile': 'dhcp-host',
    'dhcp-optsfile': 'dhcp-option',
    'dhcp-hostsdir': 'dhcp-host',
    'dhcp-optsdir': 'dhcp-option',
}
_NAME = re.compile(r'[A-Za-z][A-Za-z0-9-]*')

# What becomes of bytes that are not text. As in dnsmasq, those of an 8-bit encoding
# such as Latin-1 reach clients unchanged. Damaged UTF-16 has no such meaning.
_BAD_BYTES = 'ironic-netboot-dnsmasq'
codecs.register_error(
    _BAD_BYTES,
    lambda error: codecs.lookup_error(
        'surrogateescape' if getattr(error, 'encoding', '') == 'utf-8' else 'replace'
    )(error),
)


def read(path: pathlib.Path) -> list[Line]:
    """Return the lines in the order in which dnsmasq takes them."""
    reader = _Reader(path.parent)
    lines = list(reader.configuration(path, None))
    result = [line for line in lines if line.name not in _LISTS]
    for name, directive in _LISTS.items():
        for line in lines:
            if line.name == name:
                result += reader.values(line, directive)
                # Left in, for the remark that Kea does not watch the folder.
                result += [line] if name.endswith('dir') else []
    return result


class _Reader:
    def __init__(self, base: pathlib.Path) -> None:
        self._base = base
        self._seen: set[pathlib.Path] = set()

    def configuration(self, path: pathlib.Path, by: Line | None) -> Iterator[Line]:
        for number, text in self._texts(path, by):
            name, _, value = re.split(r'(=|(?<!\S)#.*|$)', text, maxsplit=1)
            if not _NAME.fullmatch(name.strip()):
                raise exception.InvalidConfiguration(
                    f'{path}:{number}: this is not NAME, NAME=VALUE or a comment'
                )
            line = Line(path, number, name.strip(), _fields(value, path, number))
            if line.name == 'conf-file':
                yield from self.configuration(self._target(line), line)
            elif line.name == 'conf-dir':
                for each in _folder(self._target(line), line):
                    yield from self.configuration(each, line)
            else:
                yield line

    def values(self, by: Line, directive: str) -> Iterator[Line]:
        target = self._target(by)
        for path in _folder(target, by) if target.is_dir() else [target]:
            for number, text in self._texts(path, by):
                found = _fields(text, path, number)
                yield Line(path, number, directive, found, lenient=True)

    def _target(self, line: Line) -> pathlib.Path:
        if not line.fields or not line.fields[0]:
            raise exception.InvalidConfiguration(f'{line}: it names no path')
        return self._base / line.fields[0]

    def _texts(self, path: pathlib.Path, by: Line | None) -> Iterator[tuple[int, str]]:
        try:
            data = path.read_bytes()
        except OSError as error:
            raise _unreadable(path, by, error) from None
        # dnsmasq reads a file once, which also ends a loop of includes.
        if path.resolve() in self._seen:
            return
        self._seen.add(path.resolve())
        for number, text in enumerate(re.split(r'\r*\n|\r', _decode(data, path)), 1):
            # Pasted text brings invisible characters, such as zero-width spaces.
            text = ''.join(c for c in text if unicodedata.category(c) != 'Cf')
            text = text.rstrip('\x1a').strip()
            if text and not text.startswith('#'):
                yield number, text


def _unreadable(path: pathlib.Path, by: Line | None, error: OSError) -> Exception:
    where = f'{by}: ' if by else ''
    return exception.InvalidConfiguration(
        f'{where}cannot read {path}: {error.strerror}'
    )


def _decode(data: bytes, path: pathlib.Path) -> str:
    text, encoding = webencodings.decode(data, webencodings.UTF8, _BAD_BYTES)
    if encoding is webencodings.UTF8 and '\0' in text:
        raise exception.InvalidConfiguration(f'{path} is not text: save it as UTF-8')
    return text


def _folder(path: pathlib.Path, by: Line) -> list[pathlib.Path]:
    wanted = tuple(each[1:] for each in by.fields[1:] if each.startswith('*'))
    unwanted = ('~', *(each for each in by.fields[1:] if each and each[0] != '*'))
    try:
        found = sorted(path.iterdir())
    except OSError as error:
        raise _unreadable(path, by, error) from None
    return [
        each
        for each in found
        if each.is_file()
        and not re.fullmatch(r'\..*|#.*#', each.name)
        and not each.name.endswith(unwanted)
        and each.name.endswith(wanted or '')
    ]


def _fields(value: str, path: pathlib.Path, number: int) -> tuple[str, ...]:
    try:
        return fields.split(value)
    except ValueError as error:
        raise exception.InvalidConfiguration(f'{path}:{number}: {error}') from None
