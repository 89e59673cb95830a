"""Prepare the host database with Kea's own ``kea-admin``."""

import contextlib
import os
import pathlib
import shlex
import subprocess
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.kea import program
from ironic_netboot.kea.hostdb import connector

_BACKENDS = {'mysql': 'mysql', 'postgresql': 'pgsql'}
_MYSQL_PARAMETERS = {
    'unix_socket': 'socket',
    'ssl_ca': 'ssl-ca',
    'ssl_cert': 'ssl-cert',
    'ssl_key': 'ssl-key',
}
_POSTGRESQL_PARAMETERS = ('sslmode', 'sslrootcert', 'sslcert', 'sslkey')
# With log-bin, only an administrator may create the triggers of Kea's schema.
_BINARY_LOG_ERROR = 'ERROR 1419'
_BINARY_LOG_FIX = (
    'have the administrator run SET GLOBAL log_bin_trust_function_creators = 1, '
    'and try again'
)

# kea-admin puts its password on mysql's command line, for every local user to see.
# So it is told none, and mysql is left to read the real one from ~/.my.cnf.
_MYSQL_WRAPPER = """#!/bin/sh
for argument; do
    shift
    case $argument in --password=*) ;; *) set -- "$@" "$argument" ;; esac
done
exec {mysql} "$@"
"""


def init_db(url: str, timeout: float = 5.0, kea_admin: str = 'kea-admin') -> str:
    """Give an empty database Kea's schema, and say in one line what was done.

    A database that has a supported schema is left as it is.
    """
    with contextlib.closing(connector.Connector(url, timeout)) as database:
        location = database.location
        with contextlib.suppress(connector.NoSchema):
            return f'{location} already has the schema of Kea {database.series()}'
        _run(_find(kea_admin), location)
        return f'{location} now has the schema of Kea {database.series()}'


def _find(*names: str) -> str:
    for name in names:
        if found := program.find(name):
            return found
    raise exception.InvalidConfiguration(f'the program {names[0]} is not installed')


def _run(kea_admin: str, location: connector.Location) -> None:
    command = [kea_admin, 'db-init', _BACKENDS[location.kind], '--name', location.name]
    command += ['--host', location.client_host, '--port', str(location.port)]
    if location.url.username:
        command += ['--user', location.url.username]
    try:
        with tempfile.TemporaryDirectory() as folder:
            if location.kind == 'mysql':
                env = _mysql_env(location, pathlib.Path(folder))
            else:
                env = _postgresql_env(location)
            result = subprocess.run(
                command,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors='replace',
            )
    except OSError as error:
        raise location.error(f'cannot run {kea_admin}: {error.strerror}') from None
    if result.returncode:
        lines = (result.stderr + result.stdout).splitlines()
        errors = [line for line in lines if 'error' in line.lower()] or lines[-1:]
        logged = any(_BINARY_LOG_ERROR in line for line in errors)
        raise location.error(
            f'kea-admin failed: {" ".join(errors[:2])}',
            fix=_BINARY_LOG_FIX if logged else '',
        )


def _mysql_env(location: connector.Location, home: pathlib.Path) -> dict[str, str]:
    # The port too, which kea-admin 2.2 forgets when it loads the schema.
    settings = {'password': location.url.password or '', 'port': location.port}
    for parameter, name in _MYSQL_PARAMETERS.items():
        if parameter in location.url.query:
            settings[name] = location.url.query[parameter]
    escapes = str.maketrans({'\\': '\\\\', '"': '\\"', '\n': '\\n'})
    lines = [
        f'{key}="{str(each).translate(escapes)}"' for key, each in settings.items()
    ]
    (home / '.my.cnf').write_text('\n'.join(['[client]', *lines, '']))

    wrapper = home / 'mysql'
    mysql = shlex.quote(_find('mysql', 'mariadb'))
    wrapper.write_text(_MYSQL_WRAPPER.format(mysql=mysql))
    wrapper.chmod(0o700)
    if not os.access(wrapper, os.X_OK):
        raise location.error(f'programs cannot run from {home.parent}: set TMPDIR')
    return {
        'HOME': str(home),
        'PATH': os.pathsep.join([str(home), *os.get_exec_path()]),
        'KEA_ADMIN_DB_PASSWORD': '',
    }


def _postgresql_env(location: connector.Location) -> dict[str, str]:
    env = {
        f'PG{name.upper()}': str(location.url.query[name])
        for name in _POSTGRESQL_PARAMETERS
        if name in location.url.query
    }
    password = location.url.password or ''
    return env | {'KEA_ADMIN_DB_PASSWORD': password, 'PGPASSWORD': password}
