"""What DNS at the DHCP port costs in memory, and its gap when the driver changes."""

import argparse
from concurrent import futures
import contextlib
import itertools
import os
import socket
import sys
import threading
import time

import dns.message
import psutil

from benchmarks import dhcp
from benchmarks import report
from benchmarks.neutron import DRIVERS
from ironic_netboot.lab import earlier
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab.neutron import cloud
from ironic_netboot.lab.neutron import wire
from ironic_netboot.lab.neutron.agent import Agent

NETWORKS = 32
PORTS = 4
#: The last release with no DNS.
WITHOUT_DNS = 'be61bf0'
MAX_GROWTH_MIB = 1.5
MAX_GAP_SECONDS = 2
SWITCHES = 3
_ASK_EVERY = 0.1
_SERVER, _CLIENT = '10.0.0.2', '10.0.0.200'


class Benchmark:
    def __init__(self, site: cloud.Cloud) -> None:
        self.site = site
        self.goals = report.Goals()
        release = dhcp.RELEASES['3.0']
        self._settings: host.Settings = {
            'kea': {'program_dir': release.program_dir, 'hooks_dir': release.hooks_dir}
        }
        self._networks = [self._add_network(n % 2 == 1) for n in range(NETWORKS)]

    def _add_network(self, dual_stack: bool) -> dict:
        created = self.site.create_network()
        for cidr in ('10.0.0.0/24', '2001:db8::/64')[: 1 + dual_stack]:
            self.site.create_subnet(created, cidr)
        self.site.create_ports(
            created,
            [
                {
                    'dns_name': f'vm{n}',
                    'fixed_ips': [{'ip_address': f'10.0.0.{10 + n}'}],
                }
                for n in range(PORTS)
            ],
        )
        return created

    def _memory(self, label: str, agent: Agent) -> float:
        """Count all that runs in the networks' namespaces."""
        own, used = os.readlink('/proc/thread-self/ns/net'), []
        for each in agent.processes():
            with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError):
                if os.readlink(f'/proc/{each.pid}/ns/net') != own:
                    used.append(each.memory_full_info().pss / 2**20)
        if len(agent.namespaces()) != NETWORKS or len(used) < NETWORKS:
            sys.exit(f'{label} does not serve all networks: {agent.log()[-3000:]}')
        print(
            f'  {label:24}{sum(used):7.1f} MiB in {len(used):3} processes, '
            f'{sum(used) / NETWORKS:.2f} a network',
            flush=True,
        )
        return sum(used) / NETWORKS

    def memory(self) -> Agent:
        print(f'\nPSS of {NETWORKS} networks of {PORTS} ports, half of them dual stack')
        with earlier.environment_of(WITHOUT_DNS) as env:
            agent = self.site.add_agent(
                'bench', DRIVERS['Kea'], self._settings, env=env
            )
            # Networks are scheduled only to an agent that the server knows already.
            agent.kill()
            agent.start()
            before = self._memory(f'Kea at {WITHOUT_DNS}, no DNS', agent)
            agent.kill_host()
        agent.env.pop('PYTHONPATH')
        agent.start(DRIVERS['Kea'])
        growth = self._memory('Kea and DNS', agent) - before
        agent.kill_host()
        agent.start(DRIVERS['dnsmasq'])
        self._memory('dnsmasq', agent)
        self.goals.check(
            f'a network takes at most {MAX_GROWTH_MIB} MiB more: {growth:.2f}',
            growth <= MAX_GROWTH_MIB,
        )
        return agent

    def switches(self, agent: Agent) -> None:
        print(f'\nLongest wait of a client that asks every {_ASK_EVERY} s, in seconds')
        # Dual stack, which takes the agent longer.
        link = self.site.wire(self._networks[1])
        gaps: dict[str, list[float]] = {name: [] for name in DRIVERS}
        with wire.Station(link, '02:02:00:00:00:01') as station:
            station.ip(f'address add {_CLIENT}/24 dev eth0')
            client = station.open_socket(socket.AF_INET, socket.SOCK_DGRAM)
            for _, name in itertools.product(range(SWITCHES), DRIVERS):
                gaps[name].append(_longest_gap(client, agent, DRIVERS[name]))
            restart = _longest_gap(client, agent, DRIVERS['dnsmasq'])
        for name, seconds in gaps.items():
            self.goals.check(
                f'a switch to {name} leaves it unanswered for under '
                f'{MAX_GAP_SECONDS} s: {", ".join(f"{each:.2f}" for each in seconds)}',
                max(seconds) < MAX_GAP_SECONDS,
            )
        print(f"  A plain restart with Neutron's own driver: {restart:.2f}")


def _longest_gap(client: socket.socket, agent: Agent, driver: str) -> float:
    done = threading.Event()

    def keep_asking() -> list[float]:
        answered = [time.monotonic()]
        client.settimeout(_ASK_EVERY)
        while not done.is_set():
            due = time.monotonic() + _ASK_EVERY
            client.sendto(dns.message.make_query('vm0', 'A').to_wire(), (_SERVER, 53))
            with contextlib.suppress(TimeoutError):
                if '10.0.0.10' in dns.message.from_wire(client.recv(512)).to_text():
                    answered.append(time.monotonic())
            done.wait(due - time.monotonic())
        return [*answered, time.monotonic()]

    with futures.ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            agent.kill()
            agent.start(driver)
        finally:
            done.set()
    return max(later - first for first, later in itertools.pairwise(asking.result()))


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(report.machine(), flush=True)
    with network.private_namespace(), cloud.Cloud() as site:
        benchmark = Benchmark(site)
        benchmark.switches(benchmark.memory())
    return benchmark.goals.conclude()


if __name__ == '__main__':
    sys.exit(main())
