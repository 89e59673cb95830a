"""The parser of iPXE scripts: lines, their commands, and the files that those name."""

from collections.abc import Iterator
import dataclasses
import itertools
import re

__all__: list[str] = []

#: Commands that always download the file that they name.
DOWNLOADS = {'imgfetch', 'initrd', 'module', 'imgextract'}
#: Commands that take a URL, or the name of an image that is loaded already.
ACQUIRES = {'boot', 'chain', 'imgargs', 'imgexec', 'imgload', 'imgselect', 'kernel'}
_TAKES_SEVERAL = {'imgverify', 'imgdecrypt', 'sanboot', 'sanhook'}
_TAKES_PICTURE = {'console'}
NAMES_A_FILE = DOWNLOADS | ACQUIRES | _TAKES_SEVERAL | _TAKES_PICTURE

_NAME_OPTIONS = {'--name', '-n'}
_VALUE_OPTIONS = {'--timeout', '-t', '--signer', '-s', *_NAME_OPTIONS}
_SAN_VALUE_OPTIONS = {'--drive', '-d', '--filename', '-f', '--extra', '-e'}
_SAN_VALUE_OPTIONS |= {'--label', '-l', '--uuid', '-u'}
_OPERATORS = ('||', '&&', ';')
# A backslash at the end of a line joins it with the next.
_TOKEN = re.compile(r'(?:\\\r?\n|[ \t\r])*(\n|(?:(?!\\\r?\n)[^ \t\r\n])+)?')


@dataclasses.dataclass(frozen=True)
class Word:
    text: str
    #: Where it stands in the script, so that it can be replaced there.
    start: int
    end: int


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
        if self.verb in _TAKES_PICTURE:
            pairs = itertools.pairwise(self.words[1:])
            return [url for flag, url in pairs if flag.text in ('--picture', '-p')]
        if self.verb not in NAMES_A_FILE:
            return []
        _, operands = self._split_options()
        return operands if self.verb in _TAKES_SEVERAL else operands[:1]

    @property
    def image_name(self) -> str | None:
        """The name that ``--name`` gives to the downloaded file."""
        options, _ = self._split_options()
        names = [value for option, value in options if option in _NAME_OPTIONS]
        return names[-1] if names else None

    def _split_options(self) -> tuple[list[tuple[str, str]], list[Word]]:
        is_san = self.verb.startswith('san')
        with_value = _SAN_VALUE_OPTIONS if is_san else _VALUE_OPTIONS
        options, rest = [], self.words[1:]
        while rest and rest[0].text.startswith('-'):
            option, equals, value = rest.pop(0).text.partition('=')
            if option in with_value and not equals and rest:
                value = rest.pop(0).text
            options.append((option, value))
        return options, rest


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
