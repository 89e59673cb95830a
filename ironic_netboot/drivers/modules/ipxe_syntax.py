"""The parser of iPXE scripts: lines, their commands, and the files that those name."""

from collections.abc import Iterable
from collections.abc import Iterator
import dataclasses
import re

__all__: list[str] = []


@dataclasses.dataclass(frozen=True)
class _Usage:
    """How a command is written, after iPXE's ``src/hci/commands``."""

    #: The options that take a value. Each one's short form is its first letter.
    valued: tuple[str, ...] = ()
    #: How many of the first operands are files. None: all of them.
    files: int | None = 1


#: Commands that always download the file that they name.
DOWNLOADS = {'imgfetch', 'initrd', 'module'}
#: Commands that make their file the one that a bare "boot" runs.
SELECTS = {'kernel', 'imgload', 'imgselect'}
#: Commands that run their file.
RUNS = {'boot', 'chain', 'imgexec'}
#: Commands that attach their URLs as a disk. All others take an image.
ATTACHES = {'sanboot', 'sanhook'}
#: Commands that the script does not go on from.
ENDS = {'exit', 'poweroff', 'reboot', 'shell'}

_DIGESTS = ('md4', 'md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512')
_USAGE = {
    **dict.fromkeys(DOWNLOADS | SELECTS | RUNS, _Usage(('name', 'timeout'))),
    **dict.fromkeys(('imgargs', 'imgextract'), _Usage(('name', 'timeout'))),
    **dict.fromkeys(('shim', 'fdt', 'imgset'), _Usage(('timeout',))),
    **dict.fromkeys(
        ATTACHES, _Usage(('drive', 'filename', 'extra', 'label', 'uuid'), None)
    ),
    **{f'{digest}sum': _Usage(('set',), None) for digest in _DIGESTS},
    'imgverify': _Usage(('signer', 'timeout'), 2),
    'imgdecrypt': _Usage(('name', 'timeout'), 2),
    'certstore': _Usage(('subject',)),
    'console': _Usage(
        ('x', 'y', 'left', 'right', 'top', 'bottom', 'depth', 'picture'), 0
    ),
    'imgmem': _Usage(('name',), 0),
}
NAMES_A_FILE = set(_USAGE)
TAKES_TIMEOUT = {verb for verb, usage in _USAGE.items() if 'timeout' in usage.valued}

_OPERATORS = ('||', '&&', ';')
# A backslash at the end of a line joins it with the next.
_TOKEN = re.compile(r'(?:\\\r?\n|[ \t\r])*(\n|(?:(?!\\\r?\n)[^ \t\r\n])+)?')


@dataclasses.dataclass(frozen=True)
class Word:
    text: str
    #: Where it stands in the script, so that it can be replaced there.
    start: int
    end: int

    def without(self, characters: int) -> 'Word':
        """Return what follows the first few characters."""
        return Word(self.text[characters:], self.start + characters, self.end)


@dataclasses.dataclass
class Command:
    #: What joins it to the command before: "||", "&&", ";", or "" for the first.
    operator: str
    #: Empty after a final "||", which is how a script ignores a failure.
    words: list[Word] = dataclasses.field(default_factory=list)

    @property
    def verb(self) -> str:
        return self.words[0].text if self.words else ''

    @property
    def arguments(self) -> list[str]:
        return [each.text for each in self.words[1:]]

    @property
    def files(self) -> list[Word]:
        """The words that name files. Kernel arguments are not among them."""
        if self.verb not in _USAGE:
            return []
        if picture := self.option('picture'):
            return [picture]
        return self._split()[1][: _USAGE[self.verb].files]

    def option(self, name: str) -> Word | None:
        """Return the value of an option, by its long name."""
        return self._split()[0].get(name) if self.verb in _USAGE else None

    def _split(self) -> tuple[dict[str, Word], list[Word]]:
        """Tell options from operands as iPXE's getopt does."""
        valued = _USAGE[self.verb].valued
        by_letter = {name[0]: name for name in valued}
        options: dict[str, Word] = {}
        rest = iter(self.words[1:])
        for word in rest:
            if word.text == '--':
                break
            if word.text.startswith('--'):
                name = word.text[2:].partition('=')[0]
                value = word.without(len(name) + 3)
            elif word.text.startswith('-'):
                # Flags may come first in the same word, as in "-at5000".
                at = next((n for n, c in enumerate(word.text) if c in by_letter), 0)
                name, value = by_letter.get(word.text[at], ''), word.without(at + 1)
            else:
                return options, [word, *rest]
            if name in valued:
                options[name] = value if value.text else next(rest, value)
        return options, list(rest)


@dataclasses.dataclass
class Line:
    label: str | None = None
    commands: list[Command] = dataclasses.field(default_factory=lambda: [Command('')])


def lines(script: str) -> Iterator[Line]:
    """Comments are left out, and joined lines count as one."""
    line, in_comment = Line(), False
    for token in _TOKEN.finditer(script):
        text = token[1]
        if text in (None, '\n'):
            yield line
            line, in_comment = Line(), False
        elif in_comment or text.startswith('#'):
            in_comment = True
        elif text in _OPERATORS:
            line.commands.append(Command(text))
        elif text.startswith(':') and not line.commands[-1].words:
            line.label = line.label or text[1:]
        else:
            line.commands[-1].words.append(Word(text, *token.span(1)))


def edit(script: str, edits: Iterable[Word]) -> str:
    """Put each edit's text in the place of what stands from its start to its end."""
    pieces, copied = [], 0
    for each in sorted(edits, key=lambda each: (each.start, each.end)):
        pieces += [script[copied : each.start], each.text]
        copied = each.end
    return ''.join(pieces) + script[copied:]
