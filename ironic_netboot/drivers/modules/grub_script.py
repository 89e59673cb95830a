"""Makes the script that the API serves from the grub.cfg that Ironic wrote.

It has only the default entry, and no menu: an entry that fails waits for a key. It
names the server of each file, and returns to the root grub.cfg if it cannot boot.
"""

from collections.abc import Callable
from collections.abc import Collection
import hashlib
import re

from ironic_netboot.common import redact
from ironic_netboot.drivers.modules import grub_answers
from ironic_netboot.drivers.modules import grub_menu
from ironic_netboot.drivers.modules import grub_places
from ironic_netboot.drivers.modules import grub_syntax
from ironic_netboot.drivers.modules.grub_syntax import Statement
from ironic_netboot.drivers.modules.script_file import Download
from ironic_netboot.drivers.modules.script_file import InvalidScript

__all__: list[str] = []

#: From a path on the conductor's TFTP server to a place, or ValueError.
Locate = Callable[[str], str]

_RAMDISK_COMMANDS = ('initrd', 'initrdefi', 'initrd16')
_LOADS = (*grub_syntax.KERNEL_COMMANDS, *_RAMDISK_COMMANDS, 'devicetree', 'chainloader')
# They run a file that we cannot see, or wait for a person.
_DEAD_ENDS = ('configfile', 'source', '.', 'normal', 'read', 'menuentry', 'submenu')
_CONDITIONS = ('if', 'elif', 'while', 'until', '!')
_COMMAND = re.compile(r'[\w.!\[{}-]+|\$.+')
_DEVICE = re.compile(r'\(([^()]*)\)(.*)', re.DOTALL)
# These mean the server that GRUB came from, which used to be the conductor.
_OWN_SERVER = ('tftp', 'pxe', '$root', '${root}')
_UNKNOWN = '$unknown'
_CONTROL = re.compile(r'[\x00-\x08\x0b-\x1f\x7f]')
_SERVED_LOAD = re.compile(r'if ! (linux|initrd|devicetree|chainloader) (.*); then ')

_FAIL = 'set netboot_broken=1'
_BOOT = 'if [ -z "$netboot_broken" ]; then boot; fi'


def convert(text: str, locate: Locate, pasted: Collection[str] = ()) -> str:
    """``pasted`` has the node's own kernel arguments, as Ironic puts them in."""
    text = text.removeprefix('\ufeff').replace('\r\n', '\n')
    if _CONTROL.search(text):
        raise InvalidScript('it has a control character')
    pasted = [each.replace('\r\n', '\n').strip() for each in pasted]
    path = grub_menu.default_path(grub_syntax.statements(text, pasted))
    translator = _Translator(path, locate)
    functions: list[str] = []
    lines: list[str] = []
    in_function = False
    for statement, depth in grub_menu.with_depth(path):
        if statement.command == 'function' and depth:
            raise statement.refusal('defines a function inside a block')
        # GRUB lets no function stand in another, so a template's own go before ours.
        in_function |= statement.command == 'function'
        target = functions if in_function else lines
        target += translator.translate(statement, is_certain=not depth)
        in_function &= not (statement.command == '}' and depth == 1)
    if not translator.boots:
        raise InvalidScript('its default entry loads no kernel')
    # As a function, nothing runs if the download of the script is cut short.
    body = ''.join(f'  {line}\n' for line in ['unset netboot_broken', *lines, _BOOT])
    head = grub_answers.FAILED + ''.join(f'{line}\n' for line in functions)
    return f'{head}function netboot_entry {{\n{body}}}\nnetboot_entry\n'


class _Translator:
    def __init__(self, path: list[Statement], locate: Locate) -> None:
        self.boots = False
        self._locate = locate
        self._root: str | None = None
        self._variables: set[str] = set()
        # Each conductor names its own TFTP server there, for no reader that we know.
        words = (word for each in path for word in each.words)
        alike = ' '.join(each for each in words if not each.startswith('boot_server='))
        self._digest = hashlib.sha256(alike.encode()).hexdigest()[:16]

    def translate(self, statement: Statement, is_certain: bool) -> list[str]:
        """``is_certain`` is False for a statement that the machine may skip."""
        command, *arguments = statement.words
        if command in _CONDITIONS:
            self._check_condition(statement)
        elif command in _DEAD_ENDS:
            raise statement.refusal(f'has "{command}", which could end at a prompt')
        elif found := grub_menu.assignment(statement):
            self._variables.add(found[0])
            if found[0] == 'root':
                self._root = found[1] if is_certain else _UNKNOWN
        elif not _COMMAND.fullmatch(command):
            raise statement.refusal(
                'is no command: does an argument have a line break?'
            )
        elif command.startswith('search'):
            self._root = _UNKNOWN
        elif command == 'boot':
            return [_BOOT]
        elif command == 'exit' or _is_pxelinux_disk_loader(statement):
            self.boots = True
            return [grub_answers.DISK.strip(), _FAIL]
        elif command in _LOADS:
            if not arguments:
                raise statement.refusal(f'has "{command}" without a file')
            return self._load(statement)
        return [str(statement)]

    def _check_condition(self, statement: Statement) -> None:
        command = next(
            (each for each in statement.words if each not in _CONDITIONS), ''
        )
        if command in (*_LOADS, *_DEAD_ENDS):
            raise statement.refusal(f'has "{command}" as a condition')
        if command.startswith('search'):
            self._root = _UNKNOWN

    def _load(self, statement: Statement) -> list[str]:
        command, *arguments = statement.words
        if command in grub_syntax.KERNEL_COMMANDS:
            return self._load_kernel(statement)
        self.boots |= command == 'chainloader'
        if command == 'chainloader' and self._root and not self._is_remote(self._root):
            return [_unless_broken(str(statement))]
        count = 1 if command == 'chainloader' else len(arguments)
        places = [self._place(statement, each) for each in arguments[:count]]
        # Debian 13's GRUB has only the plain names, and others take those too.
        command = 'initrd' if command in _RAMDISK_COMMANDS else command
        return [_unless_broken(' '.join([command, *places, *arguments[count:]]))]

    def _load_kernel(self, statement: Statement) -> list[str]:
        self.boots = True
        _, kernel, *arguments = statement.words
        words = [
            self._place(statement, kernel),
            *(grub_syntax.quote_argument(each, self._variables) for each in arguments),
        ]
        # GRUB breaks if it loads a second kernel. After a ramdisk's download has
        # failed, it keeps the one that it has, if that is still the right one.
        return [
            f'if [ "$netboot_kernel" != {self._digest} ]; then',
            '  if [ -n "$netboot_kernel" ]; then reboot; fi',
            f'  if ! linux {" ".join(words)}; then {_FAIL}',
            f'  else set netboot_kernel={self._digest}; fi',
            'fi',
        ]

    def _is_remote(self, device: str) -> bool:
        return device.strip('()').partition(',')[0] in ('http', *_OWN_SERVER)

    def _place(self, statement: Statement, word: str) -> str:
        path, device = grub_syntax.unquote(word), self._root
        if found := _DEVICE.fullmatch(path):
            path = found[2]
            is_root = found[1] in ('$root', '${root}')
            device = self._root if is_root else found[1]
        device = device.strip('()') if device else None
        if device in (None, *_OWN_SERVER) and '$' not in path:
            try:
                return grub_syntax.quote(self._locate(path))
            except ValueError as error:
                raise statement.refusal(f'names {path!r}, but {error}') from None
        if '$' in f'{device}{path}' or device == 'http':
            raise statement.refusal('names a file whose place only the machine knows')
        return grub_syntax.quote(f'({device})/{path.lstrip("/")}')


def _unless_broken(command: str) -> str:
    return f'if [ -z "$netboot_broken" ]; then if ! {command}; then {_FAIL}; fi; fi'


def _is_pxelinux_disk_loader(statement: Statement) -> bool:
    """Ironic's entry for a disk names this program, which GRUB cannot run."""
    return statement.command in grub_syntax.KERNEL_COMMANDS and any(
        each.endswith('chain.c32') for each in statement.words[1:2]
    )


def downloads(script: str) -> list[Download]:
    """Return the files of a script that ``convert`` made."""
    found = []
    for command, words in _SERVED_LOAD.findall(script):
        places = re.findall(r"'([^']*)'", words)
        for place in places if command == 'initrd' else places[:1]:
            if url := grub_places.to_url(place):
                found.append(Download(command, redact.url(url), url))
    return found
