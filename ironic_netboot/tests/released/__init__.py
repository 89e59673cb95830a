"""Earlier releases: their code, their Python names, and what they stored.

Each has a folder here, named after its commit. ``functional/released/record.py``
fills one.
"""

import contextlib
import os
import pathlib
from unittest import mock

from ironic_netboot.lab.earlier import environment_of

HERE = pathlib.Path(__file__).parent
RELEASES = ('be61bf0',)


@contextlib.contextmanager
def running(release):
    """Have all programs that start meanwhile run that release's code."""
    with environment_of(release) as env, mock.patch.dict(os.environ, env):
        yield


def with_placeholders(text, values):
    """Take out what differs from run to run: folders, ports, passwords, ids."""
    for name, value in values.items():
        text = text.replace(str(value), f'@{name}@')
    return text


def with_values(text, values):
    for name, value in values.items():
        text = text.replace(f'@{name}@', str(value))
    return text
