"""MariaDB's own clients, for a database that is named as Ironic names it."""

from __future__ import annotations

from collections.abc import Iterator
import contextlib
import re
import shutil
import subprocess
import tempfile
from typing import IO
from urllib import parse

# The options of the URL that the clients have too.
_TLS_OPTIONS = ('ssl_ca', 'ssl_cert', 'ssl_key')


class DatabaseError(Exception):
    """Its text has no password."""


def _split(url: str) -> tuple[str, str, parse.SplitResult]:
    """As in SQLAlchemy, a password may hold any character but the at sign."""
    login, _, rest = url.partition('://')[2].rpartition('@')
    user, _, password = map(parse.unquote, login.partition(':'))
    if not re.fullmatch(r'(\[[\w:.]+]|[\w.-]*)(:\d{1,5})?/.+', rest):
        raise DatabaseError('the URL must end in @HOST[:PORT]/NAME')
    return user, password, parse.urlsplit(f'//{rest}')


def name_of(url: str) -> str:
    return parse.unquote(_split(url)[2].path.lstrip('/'))


@contextlib.contextmanager
def _login(url: str) -> Iterator[str]:
    """Yield the flag for a file of options: any user can read a command line."""
    user, password, parts = _split(url)
    query = dict(parse.parse_qsl(parts.query))
    options = {
        'user': user,
        'password': password,
        'host': parts.hostname,
        'port': parts.port,
        **{name: query.get(name) for name in _TLS_OPTIONS},
    }
    with tempfile.NamedTemporaryFile('w') as file:
        file.write('[client]\n')
        for name, value in options.items():
            if value:
                escaped = str(value).replace('\\', '\\\\').replace('"', '\\"')
                file.write(f'{name}="{escaped}"\n')
        file.flush()
        yield f'--defaults-extra-file={file.name}'


def _run(
    names: tuple[str, str],
    url: str | None,
    *arguments: str,
    stdin: IO[bytes] | None = None,
    stdout: IO[bytes] | int = subprocess.PIPE,
) -> bytes:
    """Without ``url``, log in to this host's server as root."""
    with contextlib.ExitStack() as stack:
        command = [shutil.which(names[0]) or names[1]]
        command += [stack.enter_context(_login(url)), name_of(url)] if url else []
        done = subprocess.run(
            [*command, *arguments],
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.PIPE,
            check=False,
        )
    if done.returncode:
        raise DatabaseError(done.stderr.decode(errors='replace').strip())
    return done.stdout


def query(url: str | None, statement: str) -> list[list[str]]:
    flags = ('--connect-timeout=10', '--batch', '--skip-column-names')
    output = _run(('mariadb', 'mysql'), url, *flags, '--execute', statement)
    return [line.split('\t') for line in output.decode().splitlines()]


def tables(url: str) -> list[str]:
    return [name for [name] in query(url, 'SHOW TABLES')]


def dump(url: str, file: IO[bytes]) -> None:
    flags = ('--single-transaction', '--no-tablespaces', '--skip-add-locks')
    _run(('mariadb-dump', 'mysqldump'), url, *flags, stdout=file)


def load(url: str, file: IO[bytes]) -> None:
    _run(('mariadb', 'mysql'), url, stdin=file)
