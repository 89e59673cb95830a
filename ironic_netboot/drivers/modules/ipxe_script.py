"""What iPXE demands of a script, and how it finds the files that one names."""

import posixpath
import re
from urllib import parse

from ironic_netboot.drivers.modules import ipxe_syntax
from ironic_netboot.drivers.modules import script_file

_MAGIC = re.compile(r'#![ig]pxe[ \t\r\n]')
_SCHEME = re.compile(r'[A-Za-z][A-Za-z0-9+.-]*:|[^/?]*://')
_LEADING_VARIABLE = re.compile(r'\$\{(?:[^{}]|\$\{[^{}]*\})*\}')
# Settings that describe the machine, and so never start an absolute URL.
_MACHINE_SETTINGS = {'mac', 'uuid', 'serial', 'asset', 'buildarch', 'platform'}
# Ironic writes these in the branches that a node does not take.
_PLACEHOLDERS = {'no_kernel', 'no_ramdisk'}
# Parsing is slow, and needless if all such commands are as Ironic's template has them.
_MAY_NAME_A_RELATIVE_URL = re.compile(
    rf'\b(?:{"|".join(sorted(ipxe_syntax.NAMES_A_FILE))})(?=[ \t\r\\])'
    r'(?!(?<=kernel|initrd)(?: --timeout \d+)? +(?:https?://|no_(?:kernel|ramdisk) ))'
    r'(?!(?: --no-describe)? \|\| )'
)


def normalize(text: str) -> str:
    """Return the script so that it begins with ``#!ipxe``.

    On BIOS, iPXE runs anything that begins otherwise as machine code.
    """
    script_file.check_size(len(text.encode()))
    script = text.lstrip('\ufeff \t\r\n')
    if not script:
        raise script_file.InvalidScript('it is empty')
    if not _MAGIC.match(script):
        raise script_file.InvalidScript('its first line is not "#!ipxe"')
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
    commands = [each for line in ipxe_syntax.lines(script) for each in line.commands]
    settings: dict[str, list[str]] = {}
    for command in commands:
        if command.verb == 'set' and len(command.arguments) > 1:
            name, value, *_ = command.arguments
            settings.setdefault(name.partition(':')[0], []).append(value)

    pieces, copied = [], 0
    loaded_by: dict[str, str] = {}
    for command in commands:
        verb = command.verb
        if verb == 'imgfree' and not command.arguments:
            loaded_by.clear()
        for word in command.files:
            url = word.text
            # "boot k" after "kernel k" names the loaded image, not a URL. A second
            # "kernel k" is another branch of the script, and downloads it anew.
            loaded = (
                verb not in ipxe_syntax.DOWNLOADS and loaded_by.get(url, verb) != verb
            )
            # Ironic leaves the URL out of a branch that the node does not take,
            # and then a kernel argument stands first.
            if loaded or url in _PLACEHOLDERS or re.match(r'[^/?]*=', url):
                continue
            pieces += [script[copied : word.start], _resolve(url, base, settings)]
            copied = word.end
            file_name = posixpath.basename(url.partition('?')[0])
            loaded_by[command.image_name or file_name] = verb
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
