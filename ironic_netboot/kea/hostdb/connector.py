"""Transactions on Kea's host database, bounded in time, with one-line errors."""

from collections.abc import Callable
from collections.abc import Iterator
import contextlib
import math
import os
import re
import socket
import threading
from typing import Any
from typing import TypeVar

import sqlalchemy as sa
import tenacity

from ironic_netboot.common import exception
from ironic_netboot.kea.hostdb import tables

T = TypeVar('T')

_KINDS = {'mysql': 'mysql', 'mariadb': 'mysql', 'postgresql': 'postgresql'}
_DRIVERS = {'mysql': 'pymysql', 'postgresql': 'psycopg'}
_PORTS = {'mysql': 3306, 'postgresql': 5432}
_ATTEMPTS = 8
# A duplicate key or a deadlock: another writer came first.
_MYSQL_RACES = (1062, 1213)
_POSTGRESQL_RACES = ('23505', '40P01')
_NO_TABLE = (1146, '42P01')
# MariaDB's and PostgreSQL's words for a wrong user, password or database name.
# PostgreSQL's driver has no code for an error while it connects, only this text.
_REFUSED = re.compile(
    'Access denied|Unknown database|authentication failed|does not exist'
)


class DatabaseError(exception.NetbootError):
    """The message names the server and the cause, and never a password."""

    def __init__(self, fault: str = '', fix: str = '') -> None:
        super().__init__(f'{fault}: {fix}' if fix else fault)
        self.fault = fault
        #: What the operator should do, if that is known.
        self.fix = fix


class Refused(DatabaseError):
    """The server is up, but rejects the URL. Waiting will not help."""


class UnsupportedSchema(DatabaseError):
    """The database is not that of a Kea which is known to work."""


class NoSchema(UnsupportedSchema):
    """The database has not been prepared for Kea."""


class Location:
    """A database's URL, taken apart."""

    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = None
        # With a bare @ in the password, the rest of it would pass for the host.
        if parsed is None or '@' in f'{parsed.host}{parsed.database}':
            raise exception.InvalidConfiguration(
                "the URL of Kea's host database must look like "
                'mysql://USER:PASSWORD@HOST/NAME, with any @ in the password as %40'
            )
        backend = parsed.get_backend_name()
        if backend not in _KINDS:
            raise exception.InvalidConfiguration(
                f'Kea keeps hosts in MariaDB, MySQL or PostgreSQL, not in {backend}'
            )
        if not parsed.database:
            raise exception.InvalidConfiguration(
                "the URL of Kea's host database names no database"
            )
        self.kind = _KINDS[backend]
        self.name = parsed.database
        # As in libpq, ?host=/FOLDER is where PostgreSQL has its unix socket.
        folder = str(parsed.query.get('host', ''))
        by_socket = self.kind == 'postgresql' and folder.startswith('/')
        self.socket_dir = folder if by_socket else None
        self.host = self.socket_dir or parsed.host or 'localhost'
        self.port = parsed.port or _PORTS[self.kind]
        if '+' not in parsed.drivername:
            parsed = parsed.set(drivername=f'{backend}+{_DRIVERS[self.kind]}')
        self.url = parsed

    def __str__(self) -> str:
        host = f'[{self.host}]' if ':' in self.host else self.host
        return f"Kea's host database {self.name} at {host}:{self.port}"

    @property
    def client_host(self) -> str:
        """To MySQL's C client, unlike PyMySQL, "localhost" is the default socket."""
        by_tcp = self.kind == 'mysql' and 'unix_socket' not in self.url.query
        return '127.0.0.1' if by_tcp and self.host == 'localhost' else self.host

    def error(
        self, cause: object, kind: type[DatabaseError] = DatabaseError, fix: str = ''
    ) -> DatabaseError:
        return kind(f'{self}: {self._printable(str(cause))}', self._printable(fix))

    def _printable(self, text: str) -> str:
        """Return the text on one line, and without the password."""
        for password in (self.url.password, self.url.query.get('password')):
            if password:
                text = text.replace(str(password), '***')
        return ' '.join(text.split())


class Connector:
    """A pool of connections, opened on first use. Threads may share it."""

    def __init__(self, url: str, timeout: float) -> None:
        self.location = Location(url)
        self._timeout = timeout
        try:
            self._engine = sa.create_engine(
                self.location.url,
                # At MariaDB's default level, writers of unrelated MACs deadlock.
                isolation_level='READ COMMITTED',
                connect_args=self._time_limits(),
                pool_timeout=timeout,
                hide_parameters=True,
            )
        except (ImportError, sa.exc.ArgumentError, ValueError) as error:
            raise self.location.error(f'cannot load its driver: {error}') from None
        self._pid = os.getpid()

    def _time_limits(self) -> dict[str, Any]:
        seconds = math.ceil(self._timeout)
        if self.location.kind == 'mysql':
            return {
                'connect_timeout': seconds,
                # Longer than the wait for a lock, whose error says more.
                'read_timeout': seconds + 1,
                'write_timeout': seconds,
                # idle_transaction_timeout, which only MariaDB has, frees the locks of a
                # writer that has vanished.
                'init_command': f'SET innodb_lock_wait_timeout = {seconds} '
                f'/*M!100300 , idle_transaction_timeout = {6 * seconds} */',
            }
        return {
            'connect_timeout': seconds,
            'options': f'{self.location.url.query.get("options", "")} '
            f'-c statement_timeout={seconds}s '
            f'-c idle_in_transaction_session_timeout={6 * seconds}s',
        }

    def close(self) -> None:
        self._engine.dispose()

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Do the work in one transaction. It must be safe to repeat."""
        if self._pid != os.getpid():
            # The pool's sockets belong to the process that this one was forked from.
            self._engine.dispose(close=False)
            self._pid = os.getpid()
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_passing),
            stop=tenacity.stop_after_attempt(_ATTEMPTS)
            | tenacity.stop_after_delay(self._timeout),
            wait=tenacity.wait_random_exponential(multiplier=0.01, max=0.5),
            reraise=True,
        )
        try:
            return retrying(self._attempt, work)
        except sa.exc.DBAPIError as error:
            cause = _cause(error)
            kind = Refused if _REFUSED.search(cause) else DatabaseError
            raise self.location.error(cause, kind) from None
        except sa.exc.SQLAlchemyError as error:
            raise self.location.error(error.args[0]) from None

    def series(self) -> str:
        """Return the Kea release that the schema belongs to, such as ``2.6``."""
        return self.run(self._check_schema)

    def _attempt(self, work: Callable[[sa.Connection], T]) -> T:
        try:
            connection = self._engine.connect()
        except (OSError, TypeError, ValueError) as error:
            # The driver's own complaint about a parameter in the URL.
            raise self.location.error(error) from None
        with connection, self._watched(connection), connection.begin():
            # Each time, because Kea may be upgraded under a running conductor.
            connection.info[tables.SERIES] = self._check_schema(connection)
            return work(connection)

    def _check_schema(self, connection: sa.Connection) -> str:
        try:
            row = connection.execute(sa.select(tables.schema_version)).first()
        except sa.exc.DBAPIError as error:
            if _code(error) not in _NO_TABLE:
                raise
            row = None
        if row is None:
            raise self.location.error(
                'it has no Kea schema', NoSchema, 'run "ironic-netboot kea init-db"'
            )
        known = tables.SCHEMAS[self.location.kind]
        newest = max(known)
        if (row.version, row.minor) > newest:
            raise self.location.error(
                f'its schema version {row.version}.{row.minor} is newer than '
                f'{newest[0]}.{newest[1]} (Kea {known[newest]}), the newest that this '
                'ironic-netboot knows',
                UnsupportedSchema,
            )
        if (row.version, row.minor) not in known:
            names = (f'{a}.{b} (Kea {series})' for (a, b), series in known.items())
            raise self.location.error(
                f'its schema version {row.version}.{row.minor} is not one of '
                f'{", ".join(names)}',
                UnsupportedSchema,
            )
        return known[row.version, row.minor]

    @contextlib.contextmanager
    def _watched(self, connection: sa.Connection) -> Iterator[None]:
        """Hang up on a PostgreSQL that has frozen: libpq has no read time-out."""
        if self.location.kind != 'postgresql':
            yield
            return
        wire = socket.socket(fileno=os.dup(connection.connection.fileno()))
        done, progress, hung_up = (threading.Event() for _ in range(3))
        sa.event.listen(connection, 'before_cursor_execute', lambda *_: progress.set())
        patience = math.ceil(self._timeout) + 1

        def watch() -> None:
            with wire, contextlib.suppress(OSError):
                while not done.wait(patience):
                    if not progress.is_set():
                        hung_up.set()
                        wire.shutdown(socket.SHUT_RDWR)
                        return
                    progress.clear()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        except sa.exc.DBAPIError:
            if hung_up.is_set():
                raise self.location.error('timed out waiting for an answer') from None
            raise
        finally:
            done.set()


def _code(error: sa.exc.DBAPIError) -> object:
    arguments: tuple[object, ...] = getattr(error.orig, 'args', ())
    return getattr(error.orig, 'sqlstate', None) if len(arguments) < 2 else arguments[0]


def _cause(error: sa.exc.DBAPIError) -> str:
    # PostgreSQL's further lines quote the statement and its values.
    arguments: tuple[object, ...] = getattr(error.orig, 'args', ())
    text = str(arguments[-1]) if arguments else ''
    return text.partition('\n')[0] or type(error.orig).__name__


def _is_passing(error: BaseException) -> bool:
    """Is it worth trying the transaction again?

    It is after a race with another writer. It also is after a lost connection: each
    pooled one fails once when the database has restarted.
    """
    return isinstance(error, sa.exc.DBAPIError) and (
        error.connection_invalidated or _code(error) in _MYSQL_RACES + _POSTGRESQL_RACES
    )
