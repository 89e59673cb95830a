"""DHCP and DNS for one network or segment: its files, its daemons and their changes."""

from collections.abc import Mapping
from collections.abc import Sequence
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
from ironic_netboot.kea import duid as kea_duid
from ironic_netboot.kea.control import channels
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import config
from ironic_netboot.neutron import dns
from ironic_netboot.neutron import handover
from ironic_netboot.neutron import host_check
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

    def __init__(
        self,
        network_folder: pathlib.Path,
        namespace: Namespace,
        dns_server: dns.Server | None = None,
    ) -> None:
        self._dns = dns_server
        self._folder = network_folder / 'kea'
        self._link_file = self._folder / f'{_RELAY}.link'
        self._relay_file = self._folder / f'{_RELAY}.conf'
        self._namespace = namespace
        self._group = processes.Group(self._folder)
        self._dnsmasq = handover.Dnsmasq(network_folder)
        with _locks_guard:
            self.lock = _locks.setdefault(self._folder, threading.RLock())

    @property
    def active(self) -> bool:
        with self.lock:
            return not (self._lacks_dhcp or self._lacks_dns)

    @property
    def _lacks_dhcp(self) -> bool:
        return self._group.wanted and not self._group.active

    @property
    def _has_dns(self) -> bool:
        return bool(self._dns and self._dns.wanted)

    @property
    def _lacks_dns(self) -> bool:
        return bool(self._dns and self._dns.wanted and not self._dns.active)

    def enable(self) -> None:
        """Respawn. An error would make the monitor skip all other networks."""
        try:
            with self.lock:
                if self._dns and self._lacks_dns:
                    self._dns.start()
                if self._lacks_dhcp:
                    self._start()
        except Exception:
            LOG.exception('Cannot respawn Kea in %s', self._folder)

    def disable(self) -> None:
        with self.lock:
            self._group.dismiss()
            if self._dns:
                self._dns.dismiss()

    def serve(
        self,
        conf: Any,
        installed: programs.Programs,
        network: reading.Network,
        anew: bool = False,
        with_dns: bool = False,
    ) -> None:
        """Change what the daemons serve while they run, or else start them.

        What runs now goes on answering until its successor's files are ready.
        """
        with self.lock:
            self._folder.mkdir(exist_ok=True)
            # From 2.6.3 Kea insists on this mode.
            self._folder.chmod(0o750)
            duid = self._dnsmasq.server_duid() or handover.new_duid(
                self._namespace.mac_of(network.interface)
            )
            running = self._load()
            plans = self._plans(conf, installed, network, running)
            is_running = self._group.active if self._group.wanted else self._has_dns
            if not anew and is_running and with_dns == self._has_dns:
                wanted = self._build(plans, installed, duid)
                try:
                    if self._update(network.interface, running, wanted, installed):
                        if self._dns and with_dns:
                            self._dns.update(network)
                        return
                except control.Rejected:
                    # Its words may hold a port's value. The check below finds the port.
                    LOG.error('Restarting Kea in %s: it refused a change', self._folder)
                except control.ControlError as error:
                    LOG.error('Restarting Kea, which did not take a change: %s', error)
            plans = [
                host_check.loadable(installed.kea[each.version], each, self._folder)
                for each in plans
            ]
            wanted = self._build(plans, installed, duid)
            self._group.dismiss()
            if self._dns and with_dns:
                self._dns.prepare(network)
                self._dns.start()
            elif self._dns:
                self._dns.dismiss()
            self._replace(plans, wanted, installed)
            self._dnsmasq.retire(duid)

    @property
    def ran_dnsmasq_last(self) -> bool:
        """Whether Neutron's own driver was the last to serve it."""
        return self._dnsmasq.ran_last

    @property
    def relay_link(self) -> str:
        """What a relay needs to serve this segment. It is empty without DHCPv6."""
        with self.lock:
            return _text(self._link_file) if self._group.wanted else ''

    def relay_for(self, links: Sequence[str], installed: programs.Programs) -> None:
        """Run a relay for these segments, or none."""
        with self.lock:
            text = relay.config(links) if links else ''
            if not self._group.wanted or text == _text(self._relay_file):
                return
            was_active = self._group.active
            self._group.stop()
            self._prepare(text, installed)
            # After a reboot the segment's interface may not be there yet.
            if was_active:
                self._start()

    def _plans(
        self,
        conf: Any,
        installed: programs.Programs,
        network: reading.Network,
        running: Mapping[int, Json],
    ) -> list[plan.Plan]:
        plans = []
        for version in reading.versions(network):
            if program := installed.kea.get(version):
                refused = functools.partial(
                    option_check.refused, program, version, folder=self._folder
                )
                old = running.get(version)
                holders = config.client_id_holders(old, version) if old else {}
                found = reading.Reader(conf, network, version, refused, holders).read()
                plans.append(host_check.with_known_remedies(found))
        return plans

    def _build(
        self, plans: list[plan.Plan], installed: programs.Programs, duid: bytes
    ) -> dict[int, Json]:
        server_id = kea_duid.server_id(duid)
        return {
            each.version: config.build(each, self._folder, installed, server_id)
            for each in plans
        }

    def _update(
        self,
        interface: str,
        running: Mapping[int, Json],
        wanted: Mapping[int, Json],
        installed: programs.Programs,
    ) -> bool:
        """Return False if the daemons have to start anew."""
        if _sockets(running) != _sockets(wanted):
            return False
        for version, old in running.items():
            if version == 6:
                self._teach_neighbours(interface, old, wanted[6])
            new = updates.apply(
                self._daemon(version), old, wanted[version], installed.edits_hosts
            )
            if new is not old:
                self._save(version, new)
        return True

    def _replace(
        self,
        plans: list[plan.Plan],
        wanted: Mapping[int, Json],
        installed: programs.Programs,
    ) -> None:
        if self._dnsmasq.ran_last:
            # dnsmasq served this network last, so Kea's leases are stale.
            for file in self._folder.glob('kea-leases*'):
                file.unlink()
            self._dnsmasq.forget_ports()
        for file in (self._link_file, *map(self._config_file, control.VERSIONS)):
            file.unlink(missing_ok=True)
        relay_config = ''
        for each in plans:
            self._save(each.version, wanted[each.version])
            if each.version == 6:
                link = relay.link(each)
                self._link_file.write_text(link)
                relay_config = relay.config([link])
                self._namespace.wait_for_address(
                    each.interface, str(each.own_addresses[0])
                )
                self._teach_neighbours(each.interface, None, wanted[6])
        if plans:
            self._prepare(relay_config, installed)
            self._start()

    def _prepare(self, relay_config: str, installed: programs.Programs) -> None:
        commands = {}
        self._relay_file.unlink(missing_ok=True)
        if relay_config:
            self._relay_file.write_text(relay_config)
            commands[_RELAY] = [
                str(installed.dnsmasq),
                '-k',
                '-C',
                str(self._relay_file),
            ]
        for version, program in installed.kea.items():
            if (file := self._config_file(version)).exists():
                kea = [*processes.WITHOUT_NET_ADMIN, program, '-c', str(file)]
                if version == 6:
                    kea += ['-p', str(relay.KEA_PORT), '-P', str(relay.PORT)]
                commands[f'kea-dhcp{version}'] = kea
        self._group.prepare(commands, beside_dns=self._has_dns)

    def _start(self) -> None:
        self._group.start(self._namespace.run_as_root)
        for version, current in self._load().items():
            daemon = self._daemon(version)
            self._group.wait_for(
                f'kea-dhcp{version}', functools.partial(_answers, daemon)
            )
            updates.square_leases(daemon, current, self._dnsmasq.ipv6_leases())
        if self._relay_file.exists():
            self._group.wait_for(_RELAY, lambda: True)

    def _teach_neighbours(self, interface: str, old: Json | None, new: Json) -> None:
        before = updates.macs(old) if old else None
        if commands := relay.neighbour_commands(interface, before, updates.macs(new)):
            batch = self._folder / 'neighbours'
            batch.write_text('\n'.join(commands) + '\n')
            self._namespace.run_ip(batch)

    def _daemon(self, version: int) -> control.Daemon:
        url = f'unix://{kea_config.control_socket(self._folder, version)}'
        channel = channels.from_url(url, channels.Credentials(), _COMMAND_SECONDS)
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


def share_relay(segments: Sequence[Service], installed: programs.Programs) -> None:
    """Let the first of a namespace's segments relay for all.

    dnsmasq cannot bind a relay to an interface, so the kernel would give each of Kea's
    answers to just any of several.
    """
    links = {each: link for each in segments if (link := each.relay_link)}
    for number, each in enumerate(links):
        each.relay_for([] if number else list(links.values()), installed)


def _text(file: pathlib.Path) -> str:
    return file.read_text() if file.exists() else ''


def _sockets(daemons: Mapping[int, Json]) -> dict[int, Json]:
    return {version: each['interfaces-config'] for version, each in daemons.items()}


def _answers(daemon: control.Daemon) -> bool:
    try:
        daemon.call('version-get')
    except control.Unreachable:
        return False
    return True
