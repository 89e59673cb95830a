"""The folder that is being filled, which may hold an operator's own files too."""

import hashlib
import json
import pathlib

from ironic_netboot.common import atomic
from ironic_netboot.common import exception

# The digest of each file that we wrote. The listener hides names like this one.
_LEDGER = '.ironic-netboot-loaders.json'


def read(path: pathlib.Path) -> bytes:
    """Return nothing if there is no such file."""
    try:
        return path.read_bytes() if path.is_file() else b''
    except OSError as error:
        raise exception.NetbootError(f'cannot read {path}: {error.strerror}') from None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Target:
    def __init__(self, folder: pathlib.Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise exception.NetbootError(f'{folder} is no folder')
        self._folder = folder
        try:
            self._written = dict(json.loads(self.content(_LEDGER) or '{}'))
        except (ValueError, TypeError):
            raise exception.NetbootError(
                f'{folder / _LEDGER} is damaged: remove it, and add --replace'
            ) from None

    def content(self, name: str) -> bytes:
        return read(self._folder / name.lstrip('/'))

    def is_foreign(self, name: str, content: bytes) -> bool:
        """Would writing ``content`` destroy a file that something else put there?"""
        present = self.content(name)
        return present not in (b'', content) and (
            self._written.get(name) != _digest(present)
        )

    def write(self, name: str, content: bytes) -> bool:
        """Return False if the file had that content already."""
        is_new = self._replace(name, content)
        self._written[name] = _digest(content)
        self._replace(_LEDGER, json.dumps(self._written, indent=2).encode())
        return is_new

    def _replace(self, name: str, content: bytes) -> bool:
        path = self._folder / name.lstrip('/')
        try:
            for each in reversed(path.parents):
                if not each.is_dir():
                    each.mkdir()
                    # Whatever the umask: TFTP servers read as nobody.
                    each.chmod(0o755)
            return atomic.write(path, content, 0o644)
        except OSError as error:
            raise exception.NetbootError(
                f'cannot write {path}: {error.strerror}'
            ) from None
