"""Lines of dnsmasq's files, and what the operator must know about them."""

from collections.abc import Iterator
import contextlib
import dataclasses
import enum
import pathlib
import re

from ironic_netboot.common import exception

# Errors quote the field at fault, and a misplaced URL may hold a password.
_QUOTED_URL = re.compile(r"""(['"]).*://.*\1""")
SERIOUS = '[CHANGES ANSWERS]'


class Kind(enum.Enum):
    LOST = 'not converted'
    DIFFERS = 'differs'
    UNNEEDED = 'left out'


class NoEquivalent(Exception):
    """Kea cannot do what a line says."""


class Harmless(NoEquivalent):
    """The same, but every client keeps its answer, its address and its boot file."""


class OtherVersion(Exception):
    """A line is for the IP version that is not being converted."""


@dataclasses.dataclass(frozen=True)
class Line:
    path: pathlib.Path
    #: 0 for what is no line of the file, such as a folder beside it.
    number: int
    name: str
    #: Split at the commas, by ``fields.split``.
    fields: tuple[str, ...]
    #: From a file of hosts or options, where dnsmasq skips a bad line.
    lenient: bool = False

    def __str__(self) -> str:
        # Never the value: a URL or an option may hold a password.
        place = f'{self.path}:{self.number}' if self.number else str(self.path)
        return f'{place}: {self.name}'


@dataclasses.dataclass(frozen=True)
class Remark:
    line: Line
    kind: Kind
    reason: str
    #: It may change who gets an answer, or which address or boot file.
    serious: bool = False

    def __str__(self) -> str:
        mark = f' {SERIOUS}' if self.serious else ''
        return f'{self.line}: {self.kind.value}: {self.reason}{mark}'


class Report:
    """Collects remarks on the lines that Kea follows differently, or not at all."""

    def __init__(self, version: int) -> None:
        self._other = 10 - version
        self._remarks: dict[Remark, None] = {}

    def add(self, line: Line, kind: Kind, reason: str, serious: bool = False) -> None:
        self._remarks[Remark(line, kind, reason, serious)] = None

    def remarks(self) -> list[Remark]:
        return sorted(self._remarks, key=lambda r: (r.line.path, r.line.number))

    @contextlib.contextmanager
    def reading(self, line: Line) -> Iterator[None]:
        """Turn what goes wrong with a line into a remark, or an error naming it."""
        try:
            yield
        except NoEquivalent as error:
            self.add(line, Kind.LOST, str(error), not isinstance(error, Harmless))
        except OtherVersion:
            reason = f'it is for IPv{self._other}, which -{self._other} converts'
            self.add(line, Kind.UNNEEDED, reason)
        except (ValueError, OverflowError, exception.InvalidConfiguration) as error:
            cause = _QUOTED_URL.sub('a URL', str(error))
            if not line.lenient:
                raise exception.InvalidConfiguration(f'{line}: {cause}') from None
            self.add(line, Kind.LOST, cause, serious=True)
