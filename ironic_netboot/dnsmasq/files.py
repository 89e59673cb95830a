"""Read dnsmasq's file, and the files that it names, into lines."""

from collections.abc import Iterable
from collections.abc import Iterator
import itertools
import os
import pathlib
import re
from typing import NamedTuple

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import debian
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq import limits
from ironic_netboot.dnsmasq import text
from ironic_netboot.dnsmasq.report import Line

# Files whose lines are the values of one directive, in the order that they load.
_LISTS = {
    'dhcp-hostsfile': 'dhcp-host',
    'dhcp-optsfile': 'dhcp-option',
    'dhcp-hostsdir': 'dhcp-host',
    'dhcp-optsdir': 'dhcp-option',
}
_DIRECTIVE = re.compile(r'([A-Za-z][A-Za-z0-9-]*)\s*(?:=(.*)|(?<=\s)#.*)?', re.DOTALL)


class _Raw(NamedTuple):
    """A line whose value is not split yet. That is slow, and so follows the limits."""

    path: pathlib.Path
    number: int
    name: str
    value: str
    lenient: bool = False

    def line(self) -> Line:
        try:
            found = fields.split(self.value)
        except ValueError as error:
            raise exception.InvalidConfiguration(
                f'{self.path}:{self.number}: {error}'
            ) from None
        return Line(self.path, self.number, self.name, found, self.lenient)


def read(path: pathlib.Path) -> list[Line]:
    """Return the lines in the order in which dnsmasq takes them."""
    reader = _Reader(path.parent)
    lines = reader.with_service_flags(path)
    result = [line for line in lines if line.name not in _LISTS]
    for name, directive in _LISTS.items():
        for raw in (each for each in lines if each.name == name):
            line = raw.line()
            result += reader.values(reader.target(line), line, directive)
            # Left in, for the remark that Kea does not watch the folder.
            result += [raw] if name.endswith('dir') else []
    limits.check_lines(path, ((each.name, each.value) for each in result))
    return [each.line() for each in result]


def read_alone(path: pathlib.Path) -> list[tuple[Line, str]]:
    """Read what ``--conf-file`` gives dnsmasq. Lines come with their values' text."""
    lines = list(_Reader(path.parent).file(path, None, 0))
    limits.check_lines(path, ((each.name, each.value) for each in lines))
    return [(each.line(), each.value) for each in lines]


def read_hosts(paths: Iterable[pathlib.Path]) -> list[Line]:
    """Read files or folders as ``dhcp-hostsfile`` does, but excuse no bad line."""
    reader = _Reader(pathlib.Path())
    found = [each for path in paths for each in reader.values(path, None, 'dhcp-host')]
    return [each._replace(lenient=False).line() for each in found]


class _Reader:
    def __init__(self, base: pathlib.Path) -> None:
        self._base = base
        self._text = text.Reader()
        self._seen: set[str] = set()
        self._listed = 0

    def with_service_flags(self, path: pathlib.Path) -> list[_Raw]:
        """Begin with what Debian's service adds on dnsmasq's command line."""
        flags = debian.flags(path)
        if flags is not None:
            before = (_Raw(debian.defaults_file(path), 0, *each) for each in flags)
            return [*self._expand(before, 0), *self.file(path, None, 0)]
        lines = list(self.file(path, None, 0))
        folder = debian.folder(path)
        if folder and os.path.realpath(folder) not in self._seen:
            guess = _Raw(folder, 0, 'conf-dir', debian.FOLDER_VALUE)
            if found := list(self._expand([guess], 0)):
                # Left in, for the remark that this is a guess.
                return [guess, *found, *lines]
        return lines

    def file(self, path: pathlib.Path, by: Line | None, depth: int) -> Iterator[_Raw]:
        limits.check(by, depth, limits.NESTING, 'nested files')
        found = (_directive(path, *each) for each in self._texts(path, by))
        return self._expand(found, depth)

    def _expand(self, lines: Iterable[_Raw], depth: int) -> Iterator[_Raw]:
        for raw in lines:
            if raw.name not in ('conf-file', 'conf-dir'):
                yield raw
                continue
            line = raw.line()
            path = self.target(line)
            for each in self._folder(path, line) if raw.name == 'conf-dir' else [path]:
                yield from self.file(each, line, depth + 1)

    def values(
        self, target: pathlib.Path, by: Line | None, directive: str
    ) -> Iterator[_Raw]:
        for path in self._folder(target, by) if os.path.isdir(target) else [target]:
            for number, value in self._texts(path, by):
                yield _Raw(path, number, directive, value, lenient=True)

    def target(self, line: Line) -> pathlib.Path:
        if not line.fields or not line.fields[0]:
            raise exception.InvalidConfiguration(f'{line}: it names no path')
        return self._base / line.fields[0]

    def _is_new(self, path: pathlib.Path) -> bool:
        """dnsmasq reads a file once, which also ends a loop of includes."""
        before = len(self._seen)
        self._seen.add(os.path.realpath(path))
        return len(self._seen) > before

    def _texts(self, path: pathlib.Path, by: Line | None) -> list[tuple[int, str]]:
        try:
            # A pipe or a terminal would keep us waiting.
            if by and path.exists() and not path.is_file() and str(path) != os.devnull:
                raise OSError(0, 'it is not a regular file')
            return self._text.lines(path) if self._is_new(path) else []
        except OSError as error:
            raise text.unreadable(by, path, error) from None

    def _folder(self, path: pathlib.Path, by: Line | None) -> list[pathlib.Path]:
        self._is_new(path)
        suffixes = by.fields[1:] if by else ()
        wanted = tuple(each[1:] for each in suffixes if each.startswith('*'))
        unwanted = ('~', *(each for each in suffixes if each and each[0] != '*'))
        try:
            with os.scandir(path) as entries:
                found = list(itertools.islice(entries, limits.FILES + 1))
        except OSError as error:
            raise text.unreadable(by, path, error) from None
        self._listed += len(found)
        limits.check(path, self._listed, limits.FILES, 'files in folders')
        return [
            path / name
            for name in sorted(each.name for each in found if each.is_file())
            if not re.fullmatch(r'\..*|#.*#', name)
            and not name.endswith(unwanted)
            and name.endswith(wanted or '')
        ]


def _directive(path: pathlib.Path, number: int, line: str) -> _Raw:
    if not (found := _DIRECTIVE.fullmatch(line)):
        raise exception.InvalidConfiguration(
            f'{path}:{number}: this is not NAME, NAME=VALUE or a comment'
        )
    return _Raw(path, number, found[1].lower(), found[2] or '')
