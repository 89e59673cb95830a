"""An unmodified neutron-dhcp-agent on a node of its own."""

from collections.abc import Mapping
from collections.abc import Sequence
import os
import pathlib
import shutil
import sysconfig
import time

import psutil

from ironic_netboot.lab import host as ini
from ironic_netboot.lab import process
from ironic_netboot.lab.neutron import api
from ironic_netboot.lab.neutron import progress
from ironic_netboot.lab.neutron import rootwrap
from ironic_netboot.lab.neutron.node import Node

DNSMASQ = 'neutron.agent.linux.dhcp.Dnsmasq'

_PROGRAM = 'neutron-dhcp-agent'
_SYSTEM_PATH = ('/usr/sbin', '/usr/bin', '/sbin', '/bin')
# Longer than the agent's pause between two events.
_QUIET_SECONDS = 0.15


class Agent:
    def __init__(
        self,
        folder: pathlib.Path,
        host: str,
        neutron: api.Api,
        settings: ini.Settings,
        user: str | None = None,
        filters: Sequence[pathlib.Path] = (),
        path: Sequence[pathlib.Path] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Run as root, or as ``user`` with rootwrap and these further ``filters``.

        Programs, the agent among them, are looked for in ``path`` first.
        """
        self.host = host
        self.user = user
        self.filters = filters
        self.path = path
        self.folder = folder / host
        self.state = self.folder / 'state'
        self.dhcp_confs = self.state / 'dhcp'
        self.state.mkdir(parents=True)
        self.node = Node(self.folder)
        self._api = neutron
        self._as_user: list[process.Argument] = []
        self._started_at = 0
        self._process = process.Process('agent', [], self.folder, env)
        self._process.log_path.touch()
        own: ini.Settings = {
            'DEFAULT': {
                'host': host,
                'state_path': self.state,
                'dhcp_driver': DNSMASQ,
                'interface_driver': 'ironic_netboot.lab.neutron.interface.Veth',
                'default_log_levels': f'{progress.LOGGER}=DEBUG,stevedore=ERROR',
                'logging_default_format_string': progress.LOG_FORMAT,
                'logging_context_format_string': progress.LOG_FORMAT,
                'logging_debug_format_suffix': '',
                'resync_throttle': 0,
            },
            'agent': {'root_helper': 'env'},
            'oslo_concurrency': {'lock_path': self.state},
        }
        self.settings = ini.merge(own, settings)

    @property
    def running(self) -> bool:
        return self._process.running

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def env(self) -> dict[str, str]:
        """Its further variables, which count from its next start."""
        return self._process.env

    @property
    def id(self) -> str:
        [registered] = self._api.find('agent', host=self.host)
        return registered['id']

    def start(
        self,
        driver: str | None = None,
        settings: ini.Settings | None = None,
        wait: bool = True,
    ) -> None:
        """Start it, on the same node unless that was killed. Changes are kept."""
        assert not self.running
        chosen = {'DEFAULT': {'dhcp_driver': driver}} if driver else {}
        self.settings = ini.merge(self.settings, settings or {}, chosen)
        path = [*map(str, self.path), sysconfig.get_path('scripts'), *_SYSTEM_PATH]
        if self.user:
            helper = rootwrap.configure(self.folder, self.filters, path)
            self.settings['agent']['root_helper'] = helper
        if not self.node.running:
            self._boot()
        config = self.folder / 'dhcp_agent.ini'
        config.write_text(ini.render(self.settings))
        program = shutil.which(_PROGRAM, path=os.pathsep.join(path))
        program = program or process.require_program(_PROGRAM, 'neutron')
        self._process.command = self.node.command(
            *self._as_user, program, '--config-file', config
        )
        self._process.env |= {
            'PATH': os.pathsep.join(path),
            'TMPDIR': str(self.state),
            # Libraries' deprecation notices would bury the log.
            'PYTHONWARNINGS': 'ignore',
            api.URL_VARIABLE: self._api.url,
        }
        self._started_at = self.mark()
        self._process.start()
        if wait:
            self.wait_started()

    def _boot(self) -> None:
        self.node.boot()
        if self.user:
            uid, gid = rootwrap.admit(self.node, self.folder, self.user)
            os.chown(self.state, uid, gid)
            self._as_user = ['setpriv', '--reuid', uid, '--regid', gid]
            self._as_user += ['--clear-groups']

    def wait_started(self) -> None:
        """Wait until it serves its networks and the server knows that it lives."""
        self._process.wait_until(
            lambda: (
                'Starting _process_loop' in self.log(self._started_at)
                and 'DHCP agent started' in self.log(self._started_at)
            ),
            'it had started',
        )
        self.wait_idle(self._started_at)

    def stop(self) -> None:
        """End the agent in good order, which takes it 5 s. Its daemons go on."""
        self._process.stop()

    def kill(self) -> None:
        """Kill the agent's process group. Its DHCP servers go on, if they left it."""
        self._process.kill()

    def restart(
        self, driver: str | None = None, settings: ini.Settings | None = None
    ) -> None:
        self.stop()
        self.start(driver, settings)

    def kill_host(self) -> None:
        """As if the node lost power: only the files in ``state`` remain."""
        self._process.kill()
        self.node.power_off()

    def processes(self, name: str | None = None) -> list[psutil.Process]:
        """Return all that runs on its node, or the processes of one name."""
        found = []
        for each in self.node.processes():
            try:
                if name in (None, each.name()):
                    found.append(each)
            except psutil.NoSuchProcess:
                continue
        return found

    def namespaces(self) -> set[str]:
        lines = self.node.run('ip', 'netns', 'list').splitlines()
        return {line.split()[0] for line in lines}

    def run_in(self, network: api.Resource, *command: process.Argument) -> str:
        """Run a command as root in a network's namespace."""
        return self.node.run('ip', 'netns', 'exec', f'qdhcp-{network["id"]}', *command)

    def mark(self) -> int:
        """Return the end of the log, for ``since``."""
        return self._process.log_path.stat().st_size

    def log(self, since: int = 0) -> str:
        with self._process.log_path.open('rb') as log:
            log.seek(since)
            return log.read().decode(errors='replace')

    def wait_applied(self, handler: str, uuids: Sequence[str], since: int) -> None:
        """Wait until a handler has dealt with some resources, and all that followed."""
        self._process.wait_until(
            lambda: progress.has_taken_up(self.log(since), handler, uuids),
            f'{handler} of {uuids[-1]}',
            timeout=60 + len(uuids),
        )
        self.wait_idle(since)

    def wait_idle(self, since: int | None = None) -> None:
        start = self._started_at if since is None else since

        def stays_idle() -> bool:
            if not progress.is_idle(self.log(start)):
                return False
            time.sleep(_QUIET_SECONDS)
            return progress.is_idle(self.log(start))

        self._process.wait_until(stays_idle, 'it was idle')
