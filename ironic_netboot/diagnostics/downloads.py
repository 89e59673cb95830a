"""The files that an iPXE script loads if all goes well.

Ironic's script has a branch for every kind of boot, and only one has real URLs.
"""

from collections.abc import Iterator
import dataclasses
import re

_LOADS = {'kernel', 'initrd', 'module', 'imgfetch', 'imgload', 'imgselect', 'sanhook'}
_LEAVES = {'boot', 'chain', 'imgexec', 'sanboot'}
_ENDS = {'exit', 'poweroff', 'reboot', 'shell'}
_TESTS = {'iseq', 'isset', 'prompt', 'choose', 'cpuid'}
_TAKES_A_VALUE = re.compile(r'-[tndf]|--(timeout|name|drive|filename|extra|label|uuid)')
_VARIABLE = re.compile(r'\$\{([^{}:]+)(?::string)?\}')
_MAX_URL = 8192


@dataclasses.dataclass(frozen=True)
class Download:
    command: str
    #: As the script has it, without secrets.
    shown: str
    url: str = dataclasses.field(repr=False)
    #: False if the boot goes on without it, or may take another branch.
    needed: bool = True


def mask(url: str) -> str:
    """Hide the credentials and the query, however badly they are escaped."""
    match = re.match(r'(?:[A-Za-z][A-Za-z0-9+.-]*:(?://)?)?', url)
    assert match is not None
    credentials, at, place = url[match.end() :].rpartition('@')
    if '?' in credentials:
        # Either may hold the other's separator, so no part is surely harmless.
        return f'{match[0]}***'
    return match[0] + ('***@' if at else '') + re.sub(r'([?#]).+', r'\1***', place)


def _lines(script: str) -> Iterator[list[str]]:
    for line in re.sub(r'\\\r?\n', '', script).split('\n'):
        yield re.sub(r'(^|\s)#.*', '', line).split()


def _first_argument(arguments: list[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if not word.startswith('-'):
            return word
        if _TAKES_A_VALUE.fullmatch(word):
            next(words, None)
    return None


def of_script(script: str) -> list[Download]:
    lines = list(_lines(script))
    labels: dict[str, int] = {}
    for number, words in enumerate(lines):
        if words and words[0].startswith(':'):
            labels.setdefault(words.pop(0)[1:], number)
    found: list[Download] = []
    settings: dict[str, str] = {}
    seen, number, sure = set(), 0, True

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda m: settings.get(m[1], m[0]), text)[:_MAX_URL]

    while number < len(lines) and number not in seen:
        seen.add(number)
        first, has_other, other = f' {" ".join(lines[number])} '.partition(' || ')
        survives = has_other and not {'goto', *_ENDS} & set(other.split())
        number += 1
        for command in re.split(r' (?:&&|;) ', first):
            verb, *arguments = command.split() or ['']
            word = _first_argument(arguments)
            if verb in _TESTS:
                # Only the machine knows the outcome.
                sure = sure and not {'goto', 'set', *_LEAVES} & set(lines[number - 1])
                break
            if verb == 'set' and arguments:
                settings[arguments[0].partition(':')[0]] = expand(
                    ' '.join(arguments[1:])
                )
            elif verb == 'goto':
                number = labels.get(expand(word or ''), len(lines))
                break
            # "boot NAME" runs an image that is loaded already.
            elif word and (verb in _LOADS or (verb in _LEAVES and ':' in expand(word))):
                needed = sure and not survives
                found.append(Download(verb, mask(word), expand(word), needed))
            if verb in _LEAVES or verb in _ENDS:
                return found
    return found
