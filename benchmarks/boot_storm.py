"""The boot API against Ironic's own lookup and against static files, in one run."""

import argparse
from collections.abc import Callable
from collections.abc import Sequence
import contextlib
import itertools
import platform
import random
import re
import resource
import statistics
import sys
import threading

import psutil
import requests

from benchmarks import fleet
from benchmarks import load
from benchmarks import report
from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers

CLIENTS = 8
ROUNDS = 5
PAIRS = 12
PER_ROUND = 200
SMALL, LARGE = 1000, 10000
RANDOM_REQUESTS = 100_000
MB = 1024 * 1024


def script(machine: fleet.Machine) -> load.Request:
    return load.Request(f'/v1/boot/{machine.mac}/boot.ipxe', 200, machine.uuid)


def grub_script(machine: fleet.Machine) -> load.Request:
    kernel = f'/netboot-tftp/{machine.uuid}/deploy_kernel'
    return load.Request(f'/v1/boot/{machine.mac}/grub.cfg', 200, kernel)


def lookup(machine: fleet.Machine) -> load.Request:
    version = 'X-OpenStack-Ironic-API-Version: 1.96\r\n'
    return load.Request(
        f'/v1/lookup?addresses={machine.mac}', 200, machine.uuid, version
    )


def static_file(machine: fleet.Machine) -> load.Request:
    path = f'/host{machine.holder.number}/http/{machine.uuid}/config'
    return load.Request(path, 200, machine.uuid)


def unknown() -> load.Request:
    return load.Request(f'/v1/boot/{client.random_mac()}/boot.ipxe', 404, 'Not Found')


def family(program: process.Process) -> list[psutil.Process]:
    parent = psutil.Process(program.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_seconds(programs: Sequence[process.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for one in programs for each in family(one))


class Benchmark:
    def __init__(self, site: cluster.Cluster) -> None:
        self.site = site
        self.goals = report.Goals()
        self.asked: set[str] = set()
        self.peak_memory = 0.0
        site.start(host.COMBINED, host.COMBINED, host.LISTENER)
        *self.conductors, self.front = site.hosts
        self.listener, self.api = self.front.listener, self.conductors[0].api
        self.static = network.Endpoint('127.0.0.1')
        server = f'listen {self.static} backlog=1024; root "{site.folder}";'
        nginx = site.enter_context(servers.nginx('static', site.folder, server))
        nginx.wait_until(self.static.accepts, 'it listened')
        for conductor in self.conductors:
            site.client().enrol_on(
                conductor.name, f'probe-{conductor.number}', client.Images('', '')
            )
        self.fleet = fleet.Fleet(site, self.conductors)
        self.fleet.grow_to(SMALL)
        self.parts: dict[str, list[process.Process]] = {
            'listener': [self.front.ironic],
            'conductors': [each.ironic for each in self.conductors],
            'MariaDB': [site.database],
        }

    def send(
        self,
        endpoint: network.Endpoint,
        batch: list[load.Request],
        clients: int = CLIENTS,
    ) -> load.Result:
        result = load.run(endpoint, batch, clients)
        if result.wrong:
            sys.exit(
                f'{result.wrong} wrong or lost answers to {batch[0].path} and its kin'
            )
        return result

    def scripts(self, machines: Sequence[fleet.Machine]) -> load.Result:
        self.asked.update(each.mac for each in machines)
        return self.send(self.listener, [script(each) for each in machines])

    def compare(self) -> None:
        self.fleet.grow_to(LARGE)
        unasked = (each for each in self.fleet.machines if each.mac not in self.asked)
        targets: dict[
            str, tuple[network.Endpoint, Callable[[fleet.Machine], load.Request]]
        ] = {
            'listener': (self.listener, script),
            'middleware': (self.api, script),
            '/v1/lookup': (self.api, lookup),
        }
        names = [*targets, 'lookup again', 'nginx']
        results: dict[str, list[load.Result]] = {name: [] for name in names}
        # In turns, so that a slow spell of the machine hits all alike.
        for _ in range(1 + ROUNDS):
            for name, (endpoint, request) in targets.items():
                batch = [request(each) for each in itertools.islice(unasked, PER_ROUND)]
                results[name].append(self.send(endpoint, batch))
            # A node's first lookup makes its agent token, and later ones only read.
            results['lookup again'].append(self.send(self.api, batch))
            files = [static_file(each) for each in self.fleet.machines]
            results['nginx'].append(self.send(self.static, files))
        # The first round only warms up.
        results = {name: runs[1:] for name, runs in results.items()}

        rates = {
            name: statistics.median(r.rate for r in runs)
            for name, runs in results.items()
        }
        print(f'\n{CLIENTS} clients, {LARGE} nodes, median of {ROUNDS} rounds')
        print(
            f'  {"":12}{"per s":>8}{"range":>14}{"p50 ms":>9}{"p99 ms":>9}'
            f'{"x lookup":>10}{"of nginx":>10}'
        )
        for name, runs in results.items():
            pooled = load.Result(latencies=[each for r in runs for each in r.latencies])
            spread = f'{min(r.rate for r in runs):.0f}-{max(r.rate for r in runs):.0f}'
            print(
                f'  {name:12}{rates[name]:8.0f}{spread:>14}'
                f'{pooled.percentile(50) * 1000:9.1f}'
                f'{pooled.percentile(99) * 1000:9.1f}'
                f'{rates[name] / rates["/v1/lookup"]:10.1f}'
                f'{rates[name] / rates["nginx"]:10.1%}'
            )
        busy = statistics.median(each.client_cpu for each in results['nginx'])
        print(f'  nginx could do more: the client used {busy:.0%} of a core.')
        self.goals.check(
            'the listener serves 4 times the rate of /v1/lookup',
            rates['listener'] >= 4 * rates['/v1/lookup'],
        )

    def formats(self) -> None:
        on_grub = fleet.Fleet(self.site, self.conductors, grub=True)
        on_grub.grow_to(SMALL)
        rates: list[tuple[float, float]] = []
        # In pairs, so that a slow spell of the machine hits both alike.
        for _ in range(1 + PAIRS):
            ipxe = self.scripts(random.sample(self.fleet.machines[:SMALL], PER_ROUND))
            batch = map(grub_script, random.sample(on_grub.machines, PER_ROUND))
            rates.append((ipxe.rate, self.send(self.listener, list(batch)).rate))
        # The first pair only warms up.
        del rates[0]
        low, ratio, high = statistics.quantiles(grub / ipxe for ipxe, grub in rates)
        ipxe_rate, grub_rate = map(statistics.median, zip(*rates, strict=True))
        print(
            f'\n{CLIENTS} clients on the listener, median of {PAIRS} pairs of rounds\n'
            f'  boot.ipxe {ipxe_rate:.0f} per s, grub.cfg {grub_rate:.0f} per s; '
            f'ratio {ratio:.2f}, with quartiles {low:.2f} and {high:.2f}'
        )
        self.goals.check(
            'grub.cfg is within 20% of the rate of boot.ipxe', ratio >= 0.8
        )

    def cost(self) -> float:
        """Print the CPU time of a request by process, and return its median sum."""
        rounds = []
        for _ in range(ROUNDS):
            before = [cpu_seconds(each) for each in self.parts.values()]
            rate = self.scripts(random.sample(self.fleet.machines, SMALL)).rate
            after = [cpu_seconds(each) for each in self.parts.values()]
            spent = [(a - b) * 1000 / SMALL for a, b in zip(after, before, strict=True)]
            rounds.append((sum(spent), spent, rate))
        total, spent, rate = sorted(rounds)[ROUNDS // 2]
        shares = ', '.join(
            f'{name} {ms:.2f}' for name, ms in zip(self.parts, spent, strict=True)
        )
        print(
            f'  {len(self.fleet.machines):6} nodes: {total:.2f} ms ({shares}); '
            f'{rate:.0f} per s'
        )
        return total

    def storm(self) -> None:
        waits: list[float] = []
        failures: list[object] = []
        over = threading.Event()

        def watch_ironic() -> None:
            while not over.wait(0.1):
                self.worker_memory()
                try:
                    answer = client.fetch(f'{self.api.url}/v1/nodes?limit=1', timeout=5)
                    answer.raise_for_status()
                    waits.append(answer.elapsed.total_seconds())
                except requests.RequestException as error:
                    failures.append(error)

        watcher = threading.Thread(target=watch_ironic)
        watcher.start()
        result = load.run(
            self.listener, [script(each) for each in self.fleet.machines[:SMALL]], SMALL
        )
        self.asked.update(each.mac for each in self.fleet.machines[:SMALL])
        over.set()
        watcher.join()
        print(
            f'\n{SMALL} machines at once\n'
            f'  last script after {result.seconds:.1f} s, '
            f'half within {result.percentile(50):.1f} s; '
            f'{result.retries} retries, {result.wrong} lost\n'
            f"  Ironic's API answered {len(waits)} of {len(waits) + len(failures)} "
            f'requests meanwhile, the slowest in {max(waits, default=0):.2f} s'
        )
        self.goals.check(
            'all have their own script within 10 s',
            result.seconds <= 10 and not result.wrong,
        )
        self.goals.check(
            "Ironic's API answers throughout", bool(waits) and not failures
        )

    def scale(self) -> None:
        print('\nCPU time of one request on the listener')
        small = self.cost()
        self.fleet.grow_to(LARGE)
        ratio = self.cost() / small
        self.goals.check(
            f'{LARGE} nodes cost at most 1.5 times as much: {ratio:.2f}', ratio <= 1.5
        )

    def database_counters(self) -> dict[str, int]:
        with self.site.database.connect() as database, database.cursor() as cursor:
            cursor.execute('SHOW GLOBAL STATUS')
            return {
                name: int(value) for name, value in cursor.fetchall() if value.isdigit()
            }

    def worker_memory(self) -> dict[int, float]:
        workers = family(self.front.ironic)[1:]
        memory = {each.pid: each.memory_info().rss / MB for each in workers}
        self.peak_memory = max(self.peak_memory, *memory.values())
        return memory

    def unknown_macs(self) -> None:
        print(f'\n{RANDOM_REQUESTS} requests for random MACs, after {LARGE} to warm up')
        # Frozen, the conductors neither answer a call nor send queries of their own.
        with contextlib.ExitStack() as frozen:
            for conductor in self.conductors:
                conductor.freeze()
                frozen.callback(conductor.thaw)
            self.send(self.listener, [unknown() for _ in range(LARGE)])
            memory, before = self.worker_memory(), self.database_counters()
            result = self.send(
                self.listener, [unknown() for _ in range(RANDOM_REQUESTS)]
            )
            later, after = self.worker_memory(), self.database_counters()
        if later.keys() != memory.keys():
            sys.exit('a worker of the listener was restarted')
        growth = max(later[pid] - memory[pid] for pid in memory)
        queries, lookups, scanned, walked = (
            (after[name] - before[name]) / RANDOM_REQUESTS
            for name in (
                'Questions',
                'Handler_read_key',
                'Handler_read_rnd_next',
                'Handler_read_next',
            )
        )
        metrics = client.fetch(self.front.metrics.url).text
        failed_calls = re.findall(
            r'(?m)^ironic_netboot_rpc_failures_total.*unreachable', metrics
        )
        print(
            f'  {result.rate:.0f} per s; for each, {queries:.2f} queries, '
            f'{lookups:.2f} index look-ups and {scanned + walked:.2f} rows scanned\n'
            f'  workers: at most {self.peak_memory:.0f} MB resident in this run; '
            f'the most that one grew is {growth:.1f} MB'
        )
        self.goals.check(
            'an unknown MAC costs one indexed query and no RPC',
            0.99 < queries < 1.01
            and 0.99 < lookups < 1.01
            and scanned + walked < 0.1
            and not failed_calls
            and not result.retries,
        )
        self.goals.check(
            'a worker stays under 200 MB and grows by under 1 MB',
            self.peak_memory < 200 and growth < 1,
        )


def main() -> int:
    steps = ['storm', 'scale', 'compare', 'formats', 'unknown_macs']
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--only', action='append', choices=steps, help='may be repeated'
    )
    args = parser.parse_args()
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    print(
        f'{report.machine()}, Python {platform.python_version()}; '
        'two conductors on JSON-RPC and MariaDB'
    )
    with cluster.Cluster(
        settings={
            'DEFAULT': {'hash_ring_reset_interval': 15},
            # The models on GRUB start to clean after the other nodes.
            'conductor': {'max_concurrent_clean': 2 * LARGE},
            'netboot': {'grub_use_boot_config_api': True},
        }
    ) as site:
        benchmark = Benchmark(site)
        for step in args.only or steps:
            getattr(benchmark, step)()
    return benchmark.goals.conclude()


if __name__ == '__main__':
    sys.exit(main())
