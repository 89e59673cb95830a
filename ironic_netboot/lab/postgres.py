"""PostgreSQL from ``tools/unpack-servers``, on loopback and a unix socket."""

import os
import pathlib
import pwd
import shutil
import signal
import subprocess
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process


def program(name: str) -> pathlib.Path:
    return kea_releases.unpacked('postgresql', f'launchers/{name}')


class PostgreSQL(process.Process):
    """Its superuser is ``lab``. Its data lasts until the ``with`` block ends."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.endpoint = network.Endpoint('127.0.0.1')
        self.password = os.urandom(12).hex()
        # PostgreSQL does not run as root, and nobody may not enter ``folder``.
        self._home = pathlib.Path(tempfile.mkdtemp(prefix='postgresql-'))
        self._data = self._home / 'data'
        self.socket_dir = self._home
        self._as_user: list[process.Argument] = []
        if os.geteuid() == 0:
            user = pwd.getpwnam('nobody')
            os.chown(self._home, user.pw_uid, user.pw_gid)
            self._as_user = [
                process.require_program('setpriv', 'util-linux'),
                *('--reuid', user.pw_uid, '--regid', user.pw_gid, '--clear-groups'),
                # Changing the user forgets the signal that Process asked for.
                *('--pdeathsig', 'QUIT', 'env', '--chdir', self._home),
            ]
        settings = {
            'listen_addresses': self.endpoint.host,
            'port': self.endpoint.port,
            'unix_socket_directories': self.socket_dir,
            'jit': 'off',
            # Nothing here has to survive a power cut.
            'fsync': 'off',
            # A killed server would leave files in /dev/shm.
            'dynamic_shared_memory_type': 'mmap',
        }
        command = [*self._as_user, program('postgres'), '-D', self._data]
        command += [f'--{name}={value}' for name, value in settings.items()]
        super().__init__('postgresql', command, folder, {'LC_ALL': 'C'})

    def __exit__(self, *exc_info: object) -> None:
        self.kill()
        shutil.rmtree(self._home, ignore_errors=True)

    def sql(self, *statements: str, database: str = 'postgres') -> str:
        return process.run(
            *(program('psql'), '--no-psqlrc', '--quiet', '--set=ON_ERROR_STOP=1'),
            f'postgresql://lab@{self.endpoint}/{database}',
            *(f'--command={statement}' for statement in statements),
            env={'PGPASSWORD': self.password},
        )

    def _answers(self) -> bool:
        try:
            self.sql('SELECT 1')
        except exception.LabError:
            return False
        return True

    def start(self) -> None:
        if not self._data.exists():
            password_file = self._home / 'password'
            password_file.write_text(self.password)
            password_file.chmod(0o644)
            process.run(
                *(*self._as_user, program('initdb'), '--pgdata', self._data),
                *('--username=lab', '--auth=scram-sha-256', '--pwfile', password_file),
                *('--encoding=UTF8', '--no-locale', '--no-sync'),
                env=self.env,
            )
        super().start()
        self.wait_until(self._answers, 'it accepted connections')

    def _end(self, number: int, timeout: float) -> int:
        # Each connection's process has a group of its own, so the main process
        # has to end them.
        assert self._child is not None
        self._child.send_signal(number)
        self._child.send_signal(signal.SIGCONT)
        try:
            return self._child.wait(timeout)
        except subprocess.TimeoutExpired:
            return -signal.SIGKILL
        finally:
            super().kill()

    def stop(self, timeout: float = 90) -> int:
        # On SIGTERM it would wait for its clients to leave.
        return self._end(signal.SIGINT, timeout)

    def kill(self) -> None:
        if self._child is not None:
            self._end(signal.SIGQUIT, 10)
