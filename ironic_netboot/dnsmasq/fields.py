"""dnsmasq's rules for commas, quotation marks and comments in a value."""

from collections.abc import Sequence
import re

_QUOTED = r'"(?:\\.|[^"\\])*"'
# A comment starts only after white space.
_TOKEN = re.compile(rf'(?P<comment>\s#.*)|(?P<space>[\t\v\f])|{_QUOTED}|.')
_SPECIAL = re.compile('["#\t\v\f\n]')
_ESCAPES = {'t': '\t', 'n': '\n', 'r': '\r', 'b': '\b', 'e': '\x1b'}


class Field(str):
    #: dnsmasq reads quoted text as text, even if it looks like a number.
    quoted: bool
    #: The spaces around it, which count where a comma is part of a text.
    before: str
    after: str


def split(value: str) -> tuple[str, ...]:
    if not _SPECIAL.search(value):
        return tuple(map(_field, value.split(','))) if value.strip() else ()
    groups: list[list[str]] = [[]]
    for token in _TOKEN.finditer(value):
        if token[0] == '"':
            raise ValueError('a quotation mark is not closed')
        if token[0] == ',':
            groups.append([])
        elif not token['comment']:
            groups[-1].append(' ' if token['space'] else token[0])
    fields = tuple(_field(''.join(group)) for group in groups)
    return () if fields == ('',) else fields


def join(fields: Sequence[str]) -> str:
    """Return fields as one text, with the spaces that were around the commas."""
    parts = []
    for index, each in enumerate(fields):
        spaces = (each.before, each.after) if isinstance(each, Field) else ('', '')
        parts += [',', spaces[0], each] if index else [each]
        parts += [spaces[1]] if index < len(fields) - 1 else []
    return ''.join(parts)


def is_quoted(field: str) -> bool:
    return isinstance(field, Field) and field.quoted


def _field(text: str) -> Field:
    bare = text.strip()
    quoted = '"' in bare
    field = Field(_unquote(bare) if quoted else bare)
    field.quoted = quoted
    before, _, after = text.partition(bare) if bare else (text, '', '')
    field.before, field.after = ' ' * len(before), ' ' * len(after)
    return field


def _unquote(text: str) -> str:
    def unescape(match: re.Match[str]) -> str:
        return re.sub(
            r'\\(["\\tnrbe])', lambda m: _ESCAPES.get(m[1], m[1]), match[0][1:-1]
        )

    return re.sub(_QUOTED, unescape, text)


def quote(text: str) -> str:
    """Return what ``split`` reads as this one text."""
    return '"' + re.sub(r'(["\\])', r'\\\1', text) + '"'
