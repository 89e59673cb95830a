"""Earlier releases: their code, their Python names, and what they stored.

Each has a folder here, named after its commit. ``functional/released/record.py``
fills one.
"""

import contextlib
import os
import pathlib
import sys
import tempfile
from unittest import mock

from ironic_netboot.lab import process

HERE = pathlib.Path(__file__).parent
RELEASES = ('be61bf0',)


@contextlib.contextmanager
def environment_of(release):
    """Yield the variables that make our commands run that release's code."""
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        archive = folder / 'source.tar'
        process.run('git', 'archive', '--output', archive, release, cwd=HERE.parents[2])
        process.run('tar', '--extract', '--file', archive, cwd=folder)
        env = {'PYTHONPATH': name}
        code = 'import ironic_netboot; print(ironic_netboot.__file__)'
        found = process.run(sys.executable, '-P', '-c', code, env=env)
        assert found.startswith(name), f'{release} is hidden by {found}'
        yield env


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
