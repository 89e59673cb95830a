"""Kea's own programs on this host."""

import os
import re
import shutil
import subprocess

from ironic_netboot.common import exception

__all__: list[str] = []

Release = tuple[int, ...]

_TIMEOUT = 60


def find(name: str, folder: str | os.PathLike[str] | None = None) -> str | None:
    """Look in the folder, or else on PATH and where only root's PATH looks."""
    folders = [*os.get_exec_path(), '/usr/local/sbin', '/usr/sbin']
    found = shutil.which(name, path=folder or os.pathsep.join(folders))
    return found and os.path.abspath(found)


def run(*command: str, text: str = '') -> subprocess.CompletedProcess[str]:
    """Run a check that needs no privileges. All that it prints is in ``stdout``."""
    try:
        return subprocess.run(
            command,
            # Kea's logger would otherwise want a lock file in /run.
            env=os.environ | {'KEA_LOCKFILE_DIR': 'none'},
            input=text,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors='replace',
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise exception.NetbootError(f'cannot run {command[0]}: {error}') from None


def parse_release(text: str) -> Release:
    """Return the three numbers that the text begins with, or none."""
    found = re.match(r'(\d+)\.(\d+)\.(\d+)', text)
    return tuple(map(int, found.groups())) if found else ()


def release(program: str) -> Release:
    printed = run(program, '-v').stdout.strip()
    if found := parse_release(printed):
        return found
    raise exception.InvalidConfiguration(
        f'{program} -v names no release of Kea: {printed[:200]!r}'
    )
