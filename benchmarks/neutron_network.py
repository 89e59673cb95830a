"""A Neutron network full of ports, and its DHCP server, whichever driver runs that."""

from collections.abc import Iterator
from collections.abc import Sequence
from concurrent import futures
import contextlib
import datetime
import ipaddress
import itertools
import re
import threading
import time

import psutil

from benchmarks import dhcp_load
from benchmarks import neutron_frames as frames
from benchmarks import neutron_load
from benchmarks import neutron_ports
from ironic_netboot.common import exception
from ironic_netboot.lab import process
from ironic_netboot.lab.neutron import wire
from ironic_netboot.lab.neutron.agent import Agent
from ironic_netboot.lab.neutron.api import Resource
from ironic_netboot.lab.neutron.cloud import Cloud

#: Ironic's names for the options that tell firmware what to boot.
BOOT_FILE = {4: 'tag:!ipxe,67', 6: 'tag:!ipxe6,59'}
MIN_PORTS, MAX_PORTS = 100, 10_000

_NUMBERS = itertools.count()
_STATION_MAC = '02:02:00:00:00:01'
_REPORT = re.compile(r'DHCP configuration for ports (.*) is completed')
_EVENT = re.compile(r'(?m)^(\S+ \S+) .* (?:Starting processing update|Pending events)')


class Network(contextlib.ExitStack):
    """It has one port more than ``size``, which takes the probes and the changes."""

    def __init__(
        self, cloud: Cloud, size: int, versions: Sequence[int], options: list[dict]
    ) -> None:
        super().__init__()
        self._cloud, self.size = cloud, size
        self.options = [each for each in options if each['ip_version'] in versions]
        self.resource = cloud.create_network()
        number = next(_NUMBERS)
        cidrs = {4: f'198.18.{64 * number}.0/18', 6: f'2001:db8:{number}::/64'}
        subnets = [cloud.create_subnet(self.resource, cidrs[each]) for each in versions]
        *self._ports, self._spare = neutron_ports.create(
            cloud, subnets, size + 1, self.options
        )
        self.station = self.enter_context(
            wire.Station(cloud.wire(self.resource), _STATION_MAC)
        )
        self._generator = neutron_load.Generator(self.station)
        self._unused = 0
        self._kind: tuple[int, bool] | None = None

    def adopt(self, agent: Agent) -> None:
        """Note how the driver has set the server up, before any client has asked."""
        self._agent = agent
        if not self._cloud.api.hosts_of(self.resource['id']):
            self._cloud.schedule(self.resource, agent)
        self._folder = agent.dhcp_confs / self.resource['id']
        self._process_count = len(self.processes())
        if not self._process_count:
            raise exception.LabError(
                f'the agent started no DHCP server. Its log ends: {agent.log()[-3000:]}'
            )
        self._fresh = {
            file: file.read_bytes() for file in self._folder.rglob('*leases*')
        }
        self._kind = None

    def wait_until_reported(self, since: int) -> None:
        """The agent tells Neutron of each port, which keeps a core busy for a while."""
        ids = {each['id'] for each in self._ports}

        def reported() -> bool:
            lists = _REPORT.findall(self._agent.log(since))
            return ids <= {word for each in lists for word in each.split("'")}

        process.wait_for(reported, "the agent's report of its ports", 60 + self.size)

    def processes(self) -> list[psutil.Process]:
        found = []
        for each in self._agent.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                if any(str(self._folder) in word for word in each.cmdline()):
                    found.append(each)
        return found

    def memory(self) -> tuple[int, int]:
        """Return the PSS and RSS of the servers, with their children."""
        family = {e for up in self.processes() for e in (up, *up.children())}
        used = [each.memory_full_info() for each in family]
        return sum(each.pss for each in used), sum(each.rss for each in used)

    def _wait_until_idle(self) -> None:
        def used() -> float:
            return sum(sum(each.cpu_times()[:2]) for each in self.processes())

        def idle() -> bool:
            before = used()
            time.sleep(0.2)
            return used() == before

        process.wait_for(idle, 'an idle DHCP server')

    def forget_clients(self) -> None:
        """Put the first lease files back, and let the agent respawn the server."""
        self._kind = None
        old = self.processes()
        # The agent must not see them gone before the files are back.
        for each in old:
            each.suspend()
        for file in self._folder.rglob('*leases*'):
            if file in self._fresh:
                file.write_bytes(self._fresh[file])
            else:
                file.unlink()
        for each in old:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        # This spares permanent entries, which are the driver's own.
        self._agent.run_in(self.resource, 'ip', 'neighbour', 'flush', 'all')
        process.wait_for(
            lambda: len({*self.processes()} - {*old}) == self._process_count,
            'a respawned DHCP server',
        )
        self._wait_until_idle()

    def _client(
        self, number: int, port: Resource, version: int, random_link_local: bool = False
    ) -> frames.Client:
        addresses = (ipaddress.ip_address(a['ip_address']) for a in port['fixed_ips'])
        [address] = (each.packed for each in addresses if each.version == version)
        options = {each['opt_name']: each['opt_value'] for each in self.options}
        boot_file = '' if port is self._spare else options.get(BOOT_FILE[version], '')
        return frames.Client(
            number, port['mac_address'], address, boot_file.encode(), random_link_local
        )

    def new_clients(
        self, count: int, version: int, random_link_local: bool = False
    ) -> list[frames.Client]:
        """Return clients that the server has never seen, once it is ready for them."""
        kind = version, random_link_local
        if kind != self._kind or self._unused + count > self.size:
            self.forget_clients()
            probe = [self._client(self.size, self._spare, version)]
            process.wait_for(
                lambda: self._generator.trial(1, probe).clean, 'a first lease', 30
            )
            self._kind, self._unused = kind, 0
        numbers = range(self._unused, self._unused + count)
        self._unused += count
        clients = [self._client(n, self._ports[n], *kind) for n in numbers]
        self._generator.prepare(clients)
        return clients

    def trial(self, rate: int, clients: list[frames.Client]) -> neutron_load.Trial:
        result = self._generator.trial(rate, clients)
        if not result.clean:
            # The server may still be busy with its queue.
            self._kind = None
        return result

    @contextlib.contextmanager
    def steady_clients(
        self, rate: int, versions: Sequence[int]
    ) -> Iterator[dict[int, list[neutron_load.Trial]]]:
        """Keep clients of each IP version asking. Their trials are complete at the end.

        Each version has its own share of the ports, which ask again and again.
        """
        done = threading.Event()
        trials: dict[int, list[neutron_load.Trial]] = {each: [] for each in versions}

        def keep_asking(share: int, generator: neutron_load.Generator) -> None:
            version, numbers = versions[share], range(share, self.size, len(versions))
            clients = [self._client(n, self._ports[n], version) for n in numbers]
            while not done.is_set():
                generator.prepare(clients)
                trials[version].append(generator.trial(rate, clients))

        self.new_clients(0, versions[0])
        self._kind = None
        with contextlib.ExitStack() as stack:
            link = self._cloud.wire(self.resource)
            stations = [
                stack.enter_context(wire.Station(link, f'02:02:00:00:01:0{each}'))
                for each in versions
            ]
            pool = stack.enter_context(futures.ThreadPoolExecutor(len(versions)))
            stack.callback(done.set)
            running = [
                pool.submit(keep_asking, share, neutron_load.Generator(station))
                for share, station in enumerate(stations)
            ]
            yield trials
        for each in running:
            each.result()

    def short_trial(
        self, rate: int, version: int, random_link_local: bool = False
    ) -> neutron_load.Trial:
        count = min(rate * dhcp_load.TRIAL_SECONDS, self.size)
        return self.trial(rate, self.new_clients(count, version, random_link_local))

    def change_port(self, options: list[dict]) -> float:
        """Return the seconds for which the agent worked on it, by its own log."""
        mark = self._agent.mark()
        self._cloud.update_port(self._spare, extra_dhcp_opts=options)
        times = _EVENT.findall(self._agent.log(mark))
        if len(times) != 2:
            raise exception.LabError(
                f'the agent logged {len(times) / 2:g} events, not 1'
            )
        began, ended = map(datetime.datetime.fromisoformat, times)
        return (ended - began).total_seconds()
