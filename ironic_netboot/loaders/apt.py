"""Unpacks packages of any architecture or suite, and installs none.

apt fetches and verifies them from the host's own mirrors, with a state of its own.
"""

from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import os
import pathlib
import re
import shutil
import subprocess
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.common import redact

_ORIGINS = ('Debian', 'Ubuntu')
_POCKETS = ('', 'updates', 'security')
# The host's proxy settings still apply, but not its hooks, which tend its own caches.
_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
#clear APT::Architectures;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
Dir::State "{state}";
Dir::State::status "/dev/null";
Dir::Cache "{state}";
Dir::Etc::sourcelist "{state}/sources.list";
Dir::Etc::sourceparts "{state}/empty";
Dir::Etc::preferences "{state}/empty/none";
Dir::Etc::preferencesparts "{state}/empty";
Acquire::Languages "none";
Acquire::Retries "3";
"""


class AptError(exception.NetbootError):
    pass


def _run(*command: str | pathlib.Path, cwd: pathlib.Path | None = None) -> str:
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | {'LC_ALL': 'C'},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors='replace',
        check=False,
    )
    if done.returncode:
        errors = re.findall(r'(?m)^E: (.*)', done.stderr) or [done.stderr]
        raise AptError(f'{command[0]} failed: {redact.summary(Exception(errors[0]))}')
    return done.stdout


def _sources(suite: str | None) -> str:
    """Return the distribution's own lines of sources.list, moved to ``suite``."""
    if not shutil.which('apt-get'):
        raise AptError('this host has no apt')
    listing = _run(
        *('apt-get', 'indextargets', '--format', '$(ORIGIN) $(REPO_URI) $(RELEASE)'),
        *('Identifier: Packages', 'Component: main'),
    )
    lines = []
    for origin, mirror, release in re.findall(r'(?m)^(\S+) (\S+) (\S+)$', listing):
        own_suite, dash, pocket = release.partition('-')
        if origin in _ORIGINS and pocket in _POCKETS:
            keyring = f'/usr/share/keyrings/{origin.lower()}-archive-keyring.gpg'
            name = f'{suite or own_suite}{dash}{pocket}'
            lines.append(f'deb [signed-by={keyring}] {mirror} {name} main\n')
    if not lines:
        raise AptError('apt knows no mirror of Debian or Ubuntu: run apt-get update')
    return ''.join(dict.fromkeys(lines))


class Archive:
    def __init__(self, state: pathlib.Path) -> None:
        self._state = state
        self._options = ('-qq', '--config-file', state / 'apt.conf')

    def update(self) -> None:
        _run('apt-get', *self._options, 'update', '--error-on=any')

    def depends(self, package: str) -> list[str]:
        listing = _run('apt-cache', *self._options[1:], 'depends', package)
        return re.findall(r'Depends: (\S+)', listing)

    def unpack(self, packages: Sequence[str], root: pathlib.Path) -> None:
        with tempfile.TemporaryDirectory(dir=self._state) as name:
            _run(
                'apt-get', *self._options, 'download', *packages, cwd=pathlib.Path(name)
            )
            root.mkdir(parents=True, exist_ok=True)
            for package in pathlib.Path(name).glob('*.deb'):
                _run('dpkg-deb', '--extract', package, root)


@contextlib.contextmanager
def archive(architecture: str, suite: str | None = None) -> Iterator[Archive]:
    """``architecture`` is Debian's name. ``suite`` defaults to the host's own."""
    with tempfile.TemporaryDirectory(prefix='netboot-apt-') as name:
        state = pathlib.Path(name)
        for folder in ('lists/partial', 'archives/partial', 'empty'):
            (state / folder).mkdir(parents=True)
        # The mirror's URL may have a password, and the folder is only ours to read.
        (state / 'sources.list').write_text(_sources(suite))
        settings = _SETTINGS.format(architecture=architecture, state=state)
        (state / 'apt.conf').write_text(settings)
        found = Archive(state)
        found.update()
        yield found
