"""What Debian's and Ubuntu's service tells dnsmasq beside ``dnsmasq.conf``."""

import os
import pathlib
import shlex

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import text

__all__: list[str] = []

#: The value of ``conf-dir`` that the package ships.
FOLDER_VALUE = 'dnsmasq.d,.dpkg-dist,.dpkg-old,.dpkg-new'
#: The variable with further flags, which are not converted.
OTHER_FLAGS = 'DNSMASQ_OPTS'

_MAIN_FILE = 'dnsmasq.conf'
_INTERFACES = {'DNSMASQ_INTERFACE': 'interface', 'DNSMASQ_EXCEPT': 'except-interface'}


def defaults_file(main: pathlib.Path) -> pathlib.Path:
    return main.parent / 'default' / 'dnsmasq'


def folder(main: pathlib.Path) -> pathlib.Path | None:
    """Return the folder that the service would read with this file, if it is there."""
    path = main.parent / FOLDER_VALUE.partition(',')[0]
    return path if main.name == _MAIN_FILE and os.path.isdir(path) else None


def flags(main: pathlib.Path) -> list[tuple[str, str]] | None:
    """Return them as directives with values, or None if the service has no settings."""
    path = defaults_file(main)
    if main.name != _MAIN_FILE or not os.path.isfile(path):
        return None
    variables = _variables(path)
    found = [
        (directive, name)
        for variable, directive in _INTERFACES.items()
        for name in variables.get(variable, '').split()
    ]
    if value := variables.get('CONFIG_DIR'):
        # Relative to the main file, so that a copy of /etc reads its own folder.
        found.append(('conf-dir', value.removeprefix('/etc/')))
    return found + [(OTHER_FLAGS, '')] * bool(variables.get(OTHER_FLAGS, '').strip())


def _variables(path: pathlib.Path) -> dict[str, str]:
    try:
        script = '\n'.join(line for _, line in text.Reader().lines(path))
        words = shlex.split(script, comments=True)
    except OSError as error:
        raise text.unreadable(None, path, error) from None
    except ValueError as error:
        raise exception.InvalidConfiguration(f'{path}: {error}') from None
    return dict(each.split('=', 1) for each in words if '=' in each)
