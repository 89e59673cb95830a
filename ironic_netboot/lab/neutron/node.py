"""A network node: what an agent needs of a machine of its own.

It has a mount namespace, for its own /run and so its own /run/netns, and shares
the lab's network namespace. It also has a UTS namespace, only as a mark that even a
daemon inherits, by which its processes are found.

Run as a program, this is the process that holds the namespaces.
"""

from collections.abc import Iterable
import contextlib
import os
import pathlib
import signal
import sys

import psutil

from ironic_netboot.lab import process

_READY = 'holding the namespaces'


def _mark(pid: int) -> str | None:
    try:
        return os.readlink(f'/proc/{pid}/ns/uts')
    except OSError:
        return None


def _others(holder: int) -> list[psutil.Process]:
    mark = _mark(holder)
    assert mark and mark != _mark(psutil.Process(holder).ppid()), 'not a node'
    found = []
    for pid in psutil.pids():
        if pid != holder and _mark(pid) == mark:
            with contextlib.suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(pid))
    return found


def _kill_others(holder: int) -> None:
    def none_left() -> bool:
        others = _others(holder)
        for each in others:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        return not others

    process.wait_for(none_left, "the end of a node's processes")


class Node:
    def __init__(self, folder: pathlib.Path) -> None:
        # If the lab is killed, the holder has to live long enough to clean up.
        command = [process.require_program('setpriv', 'util-linux')]
        command += ['--pdeathsig', 'TERM', 'unshare', '--mount', '--uts']
        command += [sys.executable, '-m', __name__]
        self._holder = process.Process('node', command, folder)

    @property
    def running(self) -> bool:
        return self._holder.running

    def boot(self) -> None:
        self._holder.log_path.unlink(missing_ok=True)
        self._holder.start()
        self._holder.wait_until(lambda: _READY in self._holder.log(), 'it was ready')
        self.run('mount', '-t', 'tmpfs', '-o', 'mode=755', 'run', '/run')

    def power_off(self) -> None:
        """Kill its processes. Its network namespaces go with them."""
        if self.running:
            _kill_others(self._holder.pid)
        self._holder.kill()

    def processes(self) -> list[psutil.Process]:
        return _others(self._holder.pid) if self.running else []

    def command(self, *command: process.Argument) -> list[process.Argument]:
        """Return what runs a command on the node."""
        return ['nsenter', '--target', self._holder.pid, '--mount', '--uts', *command]

    def run(self, *command: process.Argument) -> str:
        return process.run(*self.command(*command))

    def replace_file(self, path: str, content: str) -> None:
        """Give a file other content, on this node alone."""
        copy = f'/run/{path.replace("/", "-")}'
        pathlib.Path(f'/proc/{self._holder.pid}/root{copy}').write_text(content)
        self.run('chmod', '--reference', path, copy)
        self.run('mount', '--bind', copy, path)

    def expose(self, folders: Iterable[pathlib.Path]) -> None:
        """Let any user reach folders that lie under a closed one, such as a home.

        On this node the closed folder then holds nothing else.
        """
        hidden = {}
        for folder in sorted({each.resolve() for each in folders}):
            closed = [up for up in folder.parents if not up.stat().st_mode & 0o001]
            if closed:
                hidden[folder] = closed[-1]
        for folder in hidden:
            self.run('mount', '--mkdir', '--rbind', folder, f'/run/exposed{folder}')
        for top in set(hidden.values()):
            self.run('mount', '--rbind', f'/run/exposed{top}', top)


if __name__ == '__main__':
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    print(_READY, flush=True)
    signal.sigwait([signal.SIGTERM])
    _kill_others(os.getpid())
