"""Neutron's DHCP agent with the Kea driver, against the same agent with dnsmasq."""

import argparse
from collections.abc import Iterator
from concurrent import futures
import contextlib
import functools
import importlib.metadata
import itertools
import pathlib
import statistics
import sys
import threading
import time

from benchmarks import dhcp
from benchmarks import dhcp_load
from benchmarks import dhcp_servers
from benchmarks import neutron_load
from benchmarks import neutron_network
from benchmarks import report
from benchmarks.neutron_network import Network
from ironic_netboot.common import exception
from ironic_netboot.lab import host
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab.neutron import agent
from ironic_netboot.lab.neutron import cloud

# Kea goes first, since it would take over the DHCPv6 leases of dnsmasq.
DRIVERS = {'Kea': 'ironic_netboot.neutron.dhcp.Kea', 'dnsmasq': agent.DNSMASQ}
STEPS = ('leases', 'plain', 'random', 'changes', 'churn', 'memory')
STEADY_RATE = 100
LEAD = 2
CHANGES = 6
CHANGE_SECONDS = 1
CHURN = 500
# Where the searches begin. A bad guess only costs time.
_GUESS = {'Kea': 2000, 'dnsmasq': 120}
_RANDOM_GUESS = 9
_STEP = 1.4


class Benchmark(contextlib.ExitStack):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.args = args
        self.steps = [each for each in STEPS if each in (args.only or STEPS)]
        self.versions = sorted({*(args.ip_version or (4, 6))})
        self.goals = report.Goals()
        self._networks: dict[str, Network] = {}
        self._agent: agent.Agent
        self._driver = ''
        # By heading, row and driver.
        self._table: dict[str, dict[str, dict[str, str]]] = {}
        self._steady: dict[int, neutron_load.Trial] = {}
        self._rates: dict[str, dict[str, float]] = {}
        # Seconds, by kind of change and driver.
        self._change_times: dict[str, dict[str, float]] = {}
        self._churned: dict[int, list[neutron_load.Trial]] = {}
        self._efforts: list[float] = []
        self._serials = itertools.count()

    def set_up(self) -> None:
        self.enter_context(network.private_namespace())
        self._cloud = self.enter_context(
            cloud.Cloud({'DEFAULT': {'network_auto_schedule': False}})
        )
        dhcp_servers.configure_ironic(self._cloud.folder)
        options = dhcp_servers.ironic_options()
        self._networks['main'] = self._add_network((4, 6), options)
        if 'plain' in self.steps:
            self._networks['plain'] = self._add_network((4, 6), [])
        if 'memory' in self.steps:
            self._ipv4 = self._add_network((4,), options)

    def _add_network(self, versions: tuple[int, ...], options: list[dict]) -> Network:
        return self.enter_context(
            Network(self._cloud, self.args.ports, versions, options)
        )

    def switch_to(self, driver: str) -> None:
        print(f'Measuring the {driver} driver', flush=True)
        self._driver = driver
        since = 0
        if self._cloud.agents:
            self._agent.stop()
            since = self._agent.mark()
            self._agent.start(DRIVERS[driver])
        else:
            release = dhcp.RELEASES[self.args.kea]
            settings: host.Settings = {
                'kea': {
                    'program_dir': release.program('kea-dhcp4').rpartition('/')[0],
                    'hooks_dir': release.hooks_dir,
                },
                # The agent respawns the server between trials.
                'agent': {'check_child_processes_interval': 1},
            }
            self._agent = self._cloud.add_agent(
                'bench', DRIVERS[driver], settings, path=[self.args.dnsmasq.parent]
            )
        for each in self._networks.values():
            each.adopt(self._agent)
        for each in self._networks.values():
            each.wait_until_reported(since)

    def _note(self, heading: str, row: str, text: str) -> None:
        self._table.setdefault(heading, {}).setdefault(row, {})[self._driver] = text
        if self.args.verbose:
            print(f'  {heading}; {row}: {text}', flush=True)

    def _seen(self, trial: neutron_load.Trial) -> neutron_load.Trial:
        if self.args.verbose:
            print(
                f'    {trial.asked_rate}/s, sent at {trial.rate}/s: {trial.leases} of '
                f'{trial.clients} leases in {trial.wait * 1000:.1f} ms each, held '
                f'{trial.held:.0f}/s; generator at {trial.effort:.0%} of a core',
                flush=True,
            )
        return trial

    def _limit(
        self, row: str, where: Network, version: int, random_link_local: bool = False
    ) -> None:
        trials = []

        def trial(rate: int) -> neutron_load.Trial:
            trials.append(
                self._seen(where.short_trial(rate, version, random_link_local))
            )
            return trials[-1]

        guess = _RANDOM_GUESS if random_link_local else _GUESS[self._driver]
        best = dhcp_load.find_limit(trial, guess, _STEP)
        if not isinstance(best, neutron_load.Trial):
            raise exception.LabError(f'{self._driver} dropped clients at every rate')
        self._rates.setdefault(row, {})[self._driver] = best.held
        self._efforts.append(best.effort)
        text = f'{best.held:.0f}'
        faster = [each for each in trials if each.asked_rate > best.asked_rate]
        following = min(faster, key=lambda each: each.asked_rate, default=best)
        if not (best.generator_kept_up and following.generator_kept_up):
            text += ' (generator fell behind)'
        self._note('New clients a second with no drops', row, text)

    def leases(self) -> None:
        main = self._networks['main']
        for version in self.versions:
            if self._driver == 'Kea':
                clients = main.new_clients(main.size, version)
                self._steady[version] = self._seen(main.trial(STEADY_RATE, clients))
            self._limit(_main_row(version), main, version)

    def plain(self) -> None:
        for version in self.versions:
            self._limit(
                f'DHCPv{version}, plain ports', self._networks['plain'], version
            )

    def random(self) -> None:
        if 6 in self.versions:
            row = 'DHCPv6, random link-local addresses'
            self._limit(row, self._networks['main'], 6, random_link_local=True)

    def changes(self) -> None:
        main = self._networks['main']
        cleared = [each | {'opt_value': None} for each in main.options]
        kinds = {
            "Ironic's options cleared or set": itertools.cycle([cleared, main.options]),
            'a boot file that no port had': self._new_boot_files(main.options),
        }
        for kind, changes in kinds.items():
            self._time_changes(kind, changes)
            for version in self.versions:
                self._disturb(kind, changes, version)

    def _new_boot_files(self, options: list[dict]) -> Iterator[list[dict]]:
        names = neutron_network.BOOT_FILE.values()
        for serial in self._serials:
            yield [
                each | {'opt_value': f'{each["opt_value"]}.{serial}'}
                for each in options
                if each['opt_name'] in names
            ]

    def _time_changes(self, kind: str, changes: Iterator[list[dict]]) -> None:
        main = self._networks['main']
        # With no clients, and a server that no earlier trial has left busy or dying.
        main.forget_clients()
        took = statistics.median(
            main.change_port(next(changes)) for _ in range(CHANGES)
        )
        self._change_times.setdefault(kind, {})[self._driver] = took
        self._note(
            f"The agent's time for one port change, ms, median of {CHANGES}",
            kind,
            f'{took * 1000:.0f}',
        )

    def _disturb(self, kind: str, changes: Iterator[list[dict]], version: int) -> None:
        main = self._networks['main']
        clients = main.new_clients(main.size // 2, version)
        servers, done = {*main.processes()}, threading.Event()

        def keep_changing() -> int:
            count = 0
            while not done.is_set():
                due = time.monotonic() + CHANGE_SECONDS
                main.change_port(next(changes))
                count += 1
                done.wait(due - time.monotonic())
            return count

        with futures.ThreadPoolExecutor(1) as pool:
            changing = pool.submit(keep_changing)
            try:
                trial = self._seen(main.trial(STEADY_RATE, clients))
            finally:
                done.set()
        self._note(
            f'Dropped of {len(clients)} clients at {STEADY_RATE} a second, '
            'while a port changes',
            f'DHCPv{version}, {kind}',
            f'{trial.dropped} in {changing.result()} changes'
            + ('' if servers <= {*main.processes()} else ', CRASHED'),
        )

    def churn(self) -> None:
        if self._driver != 'Kea':
            return
        main = self._networks['main']
        changes = self._new_boot_files(main.options)
        with main.steady_clients(STEADY_RATE, self.versions) as self._churned:
            for _ in range(CHURN):
                main.change_port(next(changes))

    def memory(self) -> None:
        """It comes last, so that no trial has to wait for one more network's report."""
        self._ipv4.adopt(self._agent)
        count = len(self._networks) + 1
        heading = f'MiB a network after a start, PSS / RSS, with {count} on the agent'
        rows = {'IPv4 alone': self._ipv4, 'dual stack': self._networks['main']}
        for row, where in rows.items():
            where.forget_clients()
            pss, rss = where.memory()
            self._note(heading, row, f'{pss / 2**20:.1f} / {rss / 2**20:.1f}')
        self._cloud.unschedule(self._ipv4.resource, self._agent)

    def conclude(self) -> int:
        line = functools.partial(str.format, '  {:42}{:>18}  {:>18}  {}')
        print('\n' + line('', *DRIVERS, '').rstrip())
        for heading, rows in self._table.items():
            print(heading)
            for row, cells in rows.items():
                ratio = f'{self._lead(row):.1f} x' if row in self._rates else ''
                print(line(row, *map(cells.get, DRIVERS), ratio).rstrip())
        if self._efforts:
            print(
                f'At these rates the generator used at most {max(self._efforts):.0%} '
                'of a core.\n'
            )
        for version, steady in self._steady.items():
            self.goals.check(
                f'DHCPv{version}: Kea serves all {steady.clients} at {STEADY_RATE} a '
                f'second with no drop: {steady.leases}, in {steady.wait * 1000:.1f} ms '
                f'each, at {steady.rate} a second',
                steady.clean and steady.rate >= STEADY_RATE,
            )
            lead = self._lead(_main_row(version))
            self.goals.check(
                f"DHCPv{version}: Kea's rate is at least {LEAD} x the dnsmasq "
                f"driver's: {lead:.1f}",
                lead >= LEAD,
            )
        for kind, took in self._change_times.items():
            share = took['Kea'] / took['dnsmasq']
            self.goals.check(
                f'{kind}: the agent takes no longer with Kea: {share:.2f} x', share <= 1
            )
        for version, trials in self._churned.items():
            dropped = sum(each.dropped for each in trials)
            rate = statistics.median(each.rate for each in trials)
            self.goals.check(
                f'DHCPv{version}: {CHURN} changes to new tagged options lose no '
                f'client: {dropped} of {sum(each.clients for each in trials)}, at '
                f'{rate:.0f} a second',
                not dropped and rate >= STEADY_RATE,
            )
        return self.goals.conclude()

    def _lead(self, row: str) -> float:
        return self._rates[row]['Kea'] / self._rates[row]['dnsmasq']


def _main_row(version: int) -> str:
    return f"DHCPv{version}, Ironic's options"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('--only', action='append', choices=STEPS, help='may be repeated')
    add('--ip-version', action='append', type=int, choices=(4, 6), help='default: both')
    add('--kea', choices=dhcp.RELEASES, default='3.0', help='default: %(default)s')
    add(
        '--dnsmasq',
        type=pathlib.Path,
        help="the program; default: Debian 13's, since Debian 12's crashes at a change",
    )
    add('--ports', type=int, default=1000, help='a network; default: %(default)s')
    add('--verbose', action='store_true', help='print every trial')
    args = parser.parse_args()
    fewest, most = neutron_network.MIN_PORTS, neutron_network.MAX_PORTS
    if not fewest <= args.ports <= most:
        parser.error(f'--ports must be from {fewest} to {most}')
    try:
        args.dnsmasq = args.dnsmasq or kea_releases.unpacked('dnsmasq', 'launchers/*')
        dnsmasq = process.run(args.dnsmasq, '-v')
        print(
            f'{report.machine()}; Neutron {importlib.metadata.version("neutron")}, '
            f'Kea {dhcp.RELEASES[args.kea].version}, dnsmasq {dnsmasq.split()[2]}; '
            f'{args.ports} ports a network',
            flush=True,
        )
        with Benchmark(args) as benchmark:
            benchmark.set_up()
            for driver in DRIVERS:
                benchmark.switch_to(driver)
                for step in benchmark.steps:
                    getattr(benchmark, step)()
    except exception.NetbootError as error:
        sys.exit(str(error))
    return benchmark.conclude()


if __name__ == '__main__':
    sys.exit(main())
