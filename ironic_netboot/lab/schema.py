"""Ironic's tables, in a new database.

``ironic-dbsync`` takes seconds to start, and a test run makes dozens of clusters.
If ``NETBOOT_SCHEMA_CACHE`` names a folder, the first cluster leaves a dump of its
tables there, and the others load that.
"""

import contextlib
import hashlib
import os
import pathlib
import sqlite3

from ironic_netboot.lab import process
from ironic_netboot.lab import servers

__all__: list[str] = []


class SQLite:
    def __init__(self, path: pathlib.Path) -> None:
        self.url = f'sqlite:///{path}'
        self._path = path

    def dump(self) -> str:
        with contextlib.closing(sqlite3.connect(self._path)) as database:
            return '\n'.join(database.iterdump())

    def load(self, dump: pathlib.Path) -> None:
        with contextlib.closing(sqlite3.connect(self._path)) as database:
            database.executescript(dump.read_text())


def create(database: servers.MariaDB | SQLite, ironic_conf: pathlib.Path) -> None:
    dbsync = process.require_program('ironic-dbsync', 'ironic')
    cache = os.environ.get('NETBOOT_SCHEMA_CACHE')
    # Another venv may have another release of Ironic.
    venv = hashlib.sha256(dbsync.encode()).hexdigest()
    dump = pathlib.Path(cache, f'{type(database).__name__}-{venv}') if cache else None
    if dump and dump.exists():
        database.load(dump)
        return
    process.run(dbsync, '--config-file', ironic_conf, 'create_schema')
    if dump:
        partial = dump.with_suffix(f'.{os.getpid()}')
        partial.write_text(database.dump())
        partial.replace(dump)
