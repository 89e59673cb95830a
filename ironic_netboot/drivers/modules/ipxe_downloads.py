"""The files that an iPXE script loads if all goes well.

Ironic's script has a branch for every kind of boot, and only one has real URLs.
"""

import itertools
import re

from ironic_netboot.common import redact
from ironic_netboot.drivers.modules import ipxe_syntax
from ironic_netboot.drivers.modules.script_file import Download

__all__: list[str] = []

_LOADS = {*ipxe_syntax.DOWNLOADS, *ipxe_syntax.SELECTS, 'sanhook'}
_LEAVES = {*ipxe_syntax.RUNS, 'sanboot'}
_TESTS = {'iseq', 'isset', 'prompt', 'choose', 'cpuid'}
_VARIABLE = re.compile(r'\$\{([^{}:]+)(?::string)?\}')
_MAX_URL = 8192


def _failure_is_ignored(alternatives: list[ipxe_syntax.Command]) -> bool:
    """Does the script go on to its next line after what follows "||"?"""
    return bool(alternatives) and not any(
        each.verb in ('goto', *ipxe_syntax.ENDS) for each in alternatives
    )


def of_script(script: str) -> list[Download]:
    """Follow the script from its first line, taking every command to succeed."""
    lines = list(ipxe_syntax.lines(script))
    labels: dict[str, int] = {}
    for number, line in enumerate(lines):
        if line.label is not None:
            labels.setdefault(line.label, number)
    found: list[Download] = []
    settings: dict[str, str] = {}
    seen, number, sure = set(), 0, True

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda m: settings.get(m[1], m[0]), text)[:_MAX_URL]

    while number < len(lines) and number not in seen:
        seen.add(number)
        commands = lines[number].commands
        taken = list(itertools.takewhile(lambda c: c.operator != '||', commands))
        optional = _failure_is_ignored(commands[len(taken) :])
        number += 1
        for command in taken:
            verb, arguments = command.verb, command.arguments
            word = next((each.text for each in command.files), None)
            if verb in _TESTS:
                # Only the machine knows the outcome, so also what comes after.
                verbs = {each.verb for each in commands}
                sure = sure and not verbs & {'goto', 'set', *_LEAVES}
                break
            if verb == 'set' and arguments:
                settings[arguments[0].partition(':')[0]] = expand(
                    ' '.join(arguments[1:])
                )
            elif verb == 'goto':
                number = labels.get(expand(''.join(arguments[:1])), len(lines))
                break
            # "boot NAME" runs an image that is loaded already.
            elif word and (verb in _LOADS or (verb in _LEAVES and ':' in expand(word))):
                needed = sure and not optional
                found.append(Download(verb, redact.url(word), expand(word), needed))
            if verb in _LEAVES or verb in ipxe_syntax.ENDS:
                return found
    return found
