"""Child processes that log to a file and never outlive the lab."""

from collections.abc import Callable
from collections.abc import Mapping
from collections.abc import Sequence
import contextlib
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import sysconfig
import time
from typing import Self
from typing import TypeVar

import psutil

from ironic_netboot.common import exception

Argument = str | int | os.PathLike[str]
T = TypeVar('T')


def find_program(name: str) -> str | None:
    """Look beside this Python, on PATH, then where only root's PATH looks."""
    folders = [sysconfig.get_path('scripts'), *os.get_exec_path(), '/usr/sbin', '/sbin']
    return shutil.which(name, path=os.pathsep.join(folders))


def require_program(name: str, package: str) -> str:
    found = find_program(name)
    if found is None:
        raise exception.LabError(f'{name} is missing: install the package {package}')
    return found


def _environment(extra: Mapping[str, str] | None) -> dict[str, str]:
    # The user's own cloud and proxy settings must not reach the lab, nor
    # what sudo says of who ran it: a service would not have that.
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(('OS_', 'IRONIC_', 'SUDO_'))
        and not name.lower().endswith('_proxy')
    }
    return kept | dict(extra or {})


def run(
    *command: Argument,
    cwd: pathlib.Path | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run a command to its end and return what it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words,
        cwd=cwd,
        env=_environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        output = (done.stderr or done.stdout).strip()[-2000:]
        raise exception.LabError(f'{" ".join(words)} failed: {output}')
    return done.stdout


def wait_for(probe: Callable[[], T | None], what: str, timeout: float = 120) -> T:
    """Call ``probe`` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise exception.LabError(f'gave up after {timeout:g} s waiting for {what}')
        time.sleep(0.1)
    return result


def accepts(host: str, port: int) -> bool:
    try:
        socket.create_connection((host, port), timeout=1).close()
    except OSError:
        return False
    return True


def wait_until_stopped(pid: int) -> None:
    """Wait for a SIGSTOP to take effect on every thread of a process.

    The kernel hands the signal to one thread, and the others work on until that
    one gets a core. On a busy machine they can still accept a connection.
    """

    def is_awake(thread: int) -> bool:
        try:
            status = psutil.Process(thread).status()
        except psutil.NoSuchProcess:
            return False
        return status in (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING)

    wait_for(
        lambda: not any(is_awake(each.id) for each in psutil.Process(pid).threads()),
        f'process {pid} to stop',
    )


def kill_children() -> None:
    """No ``Process`` knows of a child that Ctrl-C caught as it was being started."""
    children = psutil.Process().children(recursive=True)
    for each in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.kill()
    psutil.wait_procs(children, timeout=10)


class Process:
    """A program with its children, in a process group of their own.

    As a context manager it starts on entry and is killed on exit.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[Argument],
        folder: pathlib.Path,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.command = list(command)
        self.env = dict(env or {})
        self.log_path = folder / f'{name}.log'
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        assert self._child is not None
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(self) -> None:
        # With setpriv the child dies even if the lab itself gets SIGKILL. It
        # is tied to the starting thread, so start from one that lasts.
        setpriv = find_program('setpriv')
        guard = [setpriv, '--pdeathsig', 'KILL'] if setpriv else []
        with self.log_path.open('ab') as log:
            self._child = subprocess.Popen(
                [*guard, *map(str, self.command)],
                cwd=self.log_path.parent,
                env=_environment(self.env),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=0,
            )

    def signal(self, number: int) -> None:
        if self._child is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, number)

    def freeze(self) -> None:
        """Stop the whole group, and return when none of it runs any more."""
        self.signal(signal.SIGSTOP)
        main = psutil.Process(self.pid)
        for each in (main, *main.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
                if os.getpgid(each.pid) == self.pid:
                    wait_until_stopped(each.pid)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def stop(self, timeout: float = 90) -> int:
        """Ask the main process to end, as systemd does; return its status."""
        assert self._child is not None
        self._child.terminate()
        try:
            return self._child.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._child is not None:
            self.signal(signal.SIGKILL)
            self._child.wait()
            self._child = None

    def log(self) -> str:
        return self.log_path.read_text(errors='replace')

    def wait_until(
        self, probe: Callable[[], T | None], what: str, timeout: float = 120
    ) -> T:
        """Like ``wait_for``, but fail with the log's end if the process exits."""

        def probe_while_running() -> T | None:
            was_running = self.running
            result = probe()
            if not result and not was_running:
                raise exception.LabError(f'it exited before {what}')
            return result

        try:
            return wait_for(probe_while_running, what, timeout)
        except exception.LabError as error:
            raise exception.LabError(
                f'{self.name}: {error}. Its log ends: {self.log()[-3000:]}'
            ) from None
