"""DHCP for one network or segment: its files, its daemons and their changes."""

from collections.abc import Mapping
import functools
import json
import logging
import pathlib
import threading
from typing import Any
from typing import Protocol
import weakref

from ironic_netboot.kea import config as kea_config
from ironic_netboot.kea import control
from ironic_netboot.kea import control_channels
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import config
from ironic_netboot.neutron import handover
from ironic_netboot.neutron import option_check
from ironic_netboot.neutron import plan
from ironic_netboot.neutron import processes
from ironic_netboot.neutron import programs
from ironic_netboot.neutron import reading
from ironic_netboot.neutron import relay
from ironic_netboot.neutron import updates

LOG = logging.getLogger(__name__)

_COMMAND_SECONDS = 15
_RELAY = 'relay'

# The process monitor has a thread of its own.
_locks: weakref.WeakValueDictionary[pathlib.Path, Any] = weakref.WeakValueDictionary()
_locks_guard = threading.Lock()


class Namespace(Protocol):
    def run_as_root(self, command: list[str]) -> None: ...

    def run_ip(self, batch: pathlib.Path) -> None: ...

    def mac_of(self, interface: str) -> str: ...

    def wait_for_address(self, interface: str, address: str) -> None: ...


class Service:
    """The files are the truth: a daemon that starts has all that it needs in them.

    ``active`` and ``enable`` are what Neutron's process monitor calls.
    """

    def __init__(self, network_folder: pathlib.Path, namespace: Namespace) -> None:
        self._folder = network_folder / 'kea'
        self._namespace = namespace
        self._group = processes.Group(self._folder)
        self._dnsmasq = handover.Dnsmasq(network_folder)
        with _locks_guard:
            self._lock = _locks.setdefault(self._folder, threading.RLock())

    @property
    def active(self) -> bool:
        with self._lock:
            return not self._group.wanted or self._group.active

    def enable(self) -> None:
        """Respawn. An error would make the monitor skip all other networks."""
        try:
            with self._lock:
                if not self.active:
                    self._start()
        except Exception:
            LOG.exception('Cannot respawn Kea in %s', self._folder)

    def disable(self) -> None:
        with self._lock:
            self._group.dismiss()

    def serve(
        self, conf: Any, installed: programs.Programs, network: reading.Network
    ) -> None:
        """Start the daemons, or change what they serve while they run."""
        with self._lock:
            self._folder.mkdir(exist_ok=True)
            # From 2.6.3 Kea insists on this mode.
            self._folder.chmod(0o750)
            duid = self._dnsmasq.server_duid() or handover.new_duid(
                self._namespace.mac_of(network.interface)
            )
            plans = self._plans(conf, installed, network)
            wanted = {
                each.version: config.build(
                    each, self._folder, installed, handover.server_id(duid)
                )
                for each in plans
            }
            if self._group.wanted and self._group.active:
                try:
                    if self._update(network.interface, wanted, installed.edits_hosts):
                        return
                except control.ControlError as error:
                    LOG.error('Restarting Kea, which did not take a change: %s', error)
            self._group.dismiss()
            self._replace(plans, wanted, installed, duid)

    def _plans(
        self, conf: Any, installed: programs.Programs, network: reading.Network
    ) -> list[plan.Plan]:
        plans = []
        for version in reading.versions(network):
            if program := installed.kea.get(version):
                refused = functools.partial(
                    option_check.refused, program, version, folder=self._folder
                )
                plans.append(reading.Reader(conf, network, version, refused).read())
        return plans

    def _update(
        self, interface: str, wanted: Mapping[int, Json], edits_hosts: bool
    ) -> bool:
        """Return False if the daemons have to start anew."""
        running = self._load()
        if _sockets(running) != _sockets(wanted):
            return False
        for version, old in running.items():
            if version == 6:
                self._teach_neighbours(interface, old, wanted[6])
            new = updates.apply(
                self._daemon(version), old, wanted[version], edits_hosts
            )
            if new is not old:
                self._save(version, new)
        return True

    def _replace(
        self,
        plans: list[plan.Plan],
        wanted: Mapping[int, Json],
        installed: programs.Programs,
        duid: bytes,
    ) -> None:
        if self._dnsmasq.ran_last:
            # Kea's leases date from before dnsmasq's turn.
            for file in self._folder.glob('kea-leases*'):
                file.unlink()
        for version in control.VERSIONS:
            self._config_file(version).unlink(missing_ok=True)
        commands = {}
        for each in plans:
            self._save(each.version, wanted[each.version])
            kea = [*processes.WITHOUT_NET_ADMIN, installed.kea[each.version]]
            kea += ['-c', str(self._config_file(each.version))]
            if each.version == 6:
                kea += ['-p', str(relay.KEA_PORT), '-P', str(relay.PORT)]
                file = self._folder / f'{_RELAY}.conf'
                file.write_text(relay.config(each))
                commands[_RELAY] = [str(installed.dnsmasq), '-k', '-C', str(file)]
                self._namespace.wait_for_address(
                    each.interface, str(each.own_addresses[0])
                )
                self._teach_neighbours(each.interface, None, wanted[6])
            commands[f'kea-dhcp{each.version}'] = kea
        if commands:
            self._group.prepare(commands)
            self._start()
        self._dnsmasq.retire(duid)

    def _start(self) -> None:
        self._group.start(self._namespace.run_as_root)
        for version, current in self._load().items():
            daemon = self._daemon(version)
            self._group.wait_for(
                f'kea-dhcp{version}', functools.partial(_answers, daemon)
            )
            updates.square_leases(daemon, current, self._dnsmasq.ipv6_leases())
            if version == 6:
                self._group.wait_for(_RELAY, lambda: True)

    def _teach_neighbours(self, interface: str, old: Json | None, new: Json) -> None:
        before = updates.macs(old) if old else None
        if commands := relay.neighbour_commands(interface, before, updates.macs(new)):
            batch = self._folder / 'neighbours'
            batch.write_text('\n'.join(commands) + '\n')
            self._namespace.run_ip(batch)

    def _daemon(self, version: int) -> control.Daemon:
        url = f'unix://{kea_config.control_socket(self._folder, version)}'
        channel = control_channels.from_url(
            url, control_channels.Credentials(), _COMMAND_SECONDS
        )
        return control.Daemon(channel, version, identified=True)

    def _config_file(self, version: int) -> pathlib.Path:
        return self._folder / f'kea-dhcp{version}.conf'

    def _load(self) -> dict[int, Json]:
        return {
            version: json.loads(file.read_bytes())[f'Dhcp{version}']
            for version in control.VERSIONS
            if (file := self._config_file(version)).exists()
        }

    def _save(self, version: int, daemon: Json) -> None:
        draft = self._folder / 'draft'
        draft.write_text(json.dumps({f'Dhcp{version}': daemon}))
        draft.replace(self._config_file(version))


def _sockets(daemons: Mapping[int, Json]) -> dict[int, Json]:
    return {version: each['interfaces-config'] for version, each in daemons.items()}


def _answers(daemon: control.Daemon) -> bool:
    try:
        daemon.call('version-get')
    except control.Unreachable:
        return False
    return True
