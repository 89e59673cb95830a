"""What iPXE demands of a script, and how it finds the files that one names."""

from collections.abc import Iterator
import itertools
import posixpath
import re
from urllib import parse

MAX_BYTES = 1024 * 1024

_MAGIC = re.compile(r'#![ig]pxe[ \t\r\n]')
_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:|[^/?]*://')
_LEADING_VARIABLE = re.compile(r'\$\{(?:[^{}]|\$\{[^{}]*\})*\}')
# A backslash joins two lines.
_TOKEN = re.compile(r'(?:\\\r?\n|[ \t\r])*(\n|(?:(?!\\\r?\n)[^ \t\r\n])+)?')

_DOWNLOADS = {'imgfetch', 'initrd', 'module', 'imgextract'}
# These take a URL, or the name of an image that is loaded already.
_ACQUIRES = {'boot', 'chain', 'imgargs', 'imgexec', 'imgload', 'imgselect', 'kernel'}
_TAKES_SEVERAL = {'imgverify', 'imgdecrypt', 'sanboot', 'sanhook'}
_TAKES_PICTURE = {'console'}
_TAKES_A_URL = _DOWNLOADS | _ACQUIRES | _TAKES_SEVERAL
_NAME_OPTIONS = {'--name', '-n'}
_VALUE_OPTIONS = {'--timeout', '-t', '--signer', '-s', *_NAME_OPTIONS}
_SAN_VALUE_OPTIONS = {'--drive', '-d', '--filename', '-f', '--extra', '-e'}
_SAN_VALUE_OPTIONS |= {'--label', '-l', '--uuid', '-u'}
# Settings that describe the machine, and so never start an absolute URL.
_MACHINE_SETTINGS = {'mac', 'uuid', 'serial', 'asset', 'buildarch', 'platform'}
# Ironic writes these in the branches that a node does not take.
_PLACEHOLDERS = {'no_kernel', 'no_ramdisk'}
# Parsing is slow, and needless if all such commands are as Ironic's template has them.
_MAY_NAME_A_RELATIVE_URL = re.compile(
    rf'\b(?:{"|".join(sorted(_TAKES_A_URL | _TAKES_PICTURE))})(?=[ \t\r\\])'
    r'(?!(?<=kernel|initrd)(?: --timeout \d+)? +(?:https?://|no_(?:kernel|ramdisk) ))'
    r'(?!(?: --no-describe)? \|\| )'
)

Token = re.Match[str]


class InvalidScript(ValueError):
    """The text must not be sent to firmware."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidScript(f'it is over the limit of {MAX_BYTES} bytes')


def normalize(text: str) -> str:
    """Return the script so that it begins with ``#!ipxe``.

    On BIOS, iPXE runs anything that begins otherwise as machine code.
    """
    check_size(len(text.encode()))
    script = text.lstrip('\ufeff \t\r\n')
    if not script:
        raise InvalidScript('it is empty')
    if not _MAGIC.match(script):
        raise InvalidScript('its first line is not "#!ipxe"')
    return script


def is_relative(url: str) -> bool:
    return not _SCHEME.match(url) and not url.startswith('${')


def resolve(url: str, base: str) -> str:
    """Resolve a URL, which may hold iPXE variables, against a folder's URL."""
    if not is_relative(url):
        return url
    # urljoin would take a variable's text for part of the URL's syntax.
    folders = re.match(r'(?:[^$?#/]*/)*', url)
    assert folders is not None
    if folders[0] == '//':
        return f'{parse.urlsplit(base).scheme}:{url}'
    return parse.urljoin(base, folders[0]) + url[folders.end() :]


def rebase(script: str, base: str) -> str:
    """Make relative URLs absolute, as if the script came from the folder ``base``.

    iPXE would resolve them against the API's URL, where no file is.
    """
    if not _MAY_NAME_A_RELATIVE_URL.search(script):
        return script
    commands = list(_commands(script))
    settings: dict[str, list[str]] = {}
    for verb, *arguments in commands:
        if verb[1] == 'set' and len(arguments) > 1:
            name = arguments[0][1].partition(':')[0]
            settings.setdefault(name, []).append(arguments[1][1])

    pieces, copied = [], 0
    loaded_by: dict[str, str] = {}
    for verb, *arguments in commands:
        if verb[1] == 'imgfree' and not arguments:
            loaded_by.clear()
        urls, given_name = _urls(verb[1], arguments)
        for token in urls:
            url = token[1]
            # The same command again is another branch, which downloads anew.
            loaded = (
                verb[1] not in _DOWNLOADS and loaded_by.get(url, verb[1]) != verb[1]
            )
            # Ironic leaves the URL out of a branch that the node does not take,
            # and then a kernel argument stands first.
            if loaded or url in _PLACEHOLDERS or re.match(r'[^/?]*=', url):
                continue
            pieces += [script[copied : token.start(1)], _resolve(url, base, settings)]
            copied = token.end(1)
            loaded_by[given_name or posixpath.basename(url.partition('?')[0])] = verb[1]
    return ''.join(pieces) + script[copied:]


def _resolve(url: str, base: str, settings: dict[str, list[str]]) -> str:
    variable = _LEADING_VARIABLE.match(url)
    if not variable:
        return resolve(url, base)
    name = re.sub(r':\w+$', '', variable[0][2:-1])
    values = settings.get(name)
    if values is None:
        return base + url if name.rpartition('/')[2] in _MACHINE_SETTINGS else url
    if not all(map(is_relative, values)) or url[variable.end() :].startswith(':'):
        return url
    from_root = {value.startswith('/') for value in values}
    if from_root == {True}:
        return parse.urljoin(base, '/').rstrip('/') + url
    return base + url if from_root == {False} else url


def _commands(script: str) -> Iterator[list[Token]]:
    words: list[Token] = []
    in_comment = False
    for token in _TOKEN.finditer(script):
        word = token[1]
        if word in (None, '\n', '||', '&&', ';'):
            if words:
                yield words
            words = []
            in_comment = in_comment and word != '\n'
        elif in_comment or word.startswith('#'):
            in_comment = True
        elif words or not word.startswith(':'):
            words.append(token)


def _urls(verb: str, arguments: list[Token]) -> tuple[list[Token], str | None]:
    """Return the words that name files, and the name given to the image."""
    if verb in _TAKES_PICTURE:
        pairs = itertools.pairwise(arguments)
        return [url for flag, url in pairs if flag[1] in ('--picture', '-p')], None
    if verb not in _TAKES_A_URL:
        return [], None

    value_options = _SAN_VALUE_OPTIONS if verb.startswith('san') else _VALUE_OPTIONS
    name, rest = None, list(arguments)
    while rest and rest[0][1].startswith('-'):
        option, equals, value = rest.pop(0)[1].partition('=')
        if option in value_options and not equals and rest:
            value = rest.pop(0)[1]
        if option in _NAME_OPTIONS:
            name = value
    return (rest if verb in _TAKES_SEVERAL else rest[:1]), name
