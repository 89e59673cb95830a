"""Kea with our configuration against dnsmasq with Ironic's, under perfdhcp."""

import argparse
import contextlib
import pathlib
import random
import statistics
import sys
import tempfile
import time

from benchmarks import dhcp_load
from benchmarks import dhcp_servers
from benchmarks import report
from ironic_netboot.common import exception
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import postgres
from ironic_netboot.lab import process
from ironic_netboot.lab import servers

SMALL, LARGE = SIZES = 1000, 10000
LEAD = {SMALL: 1, LARGE: 8}
STEADY_RATE = 100
UPDATES = 200
# As fits a site that comes from Ironic's dnsmasq provider. No goal is judged on it.
NO_FIXED_ADDRESSES = ('--fixed-addresses', 'none')
RELEASES = {'3.0': kea_releases.V3_0, 'installed': kea_releases.INSTALLED}
DATABASES: dict[str, type[servers.MariaDB | postgres.PostgreSQL]] = {
    'mariadb': servers.MariaDB,
    'postgresql': postgres.PostgreSQL,
}
# The first number of the MACs that neither server knows.
_STRANGERS = 2 * LARGE
# Where the searches begin. A bad guess only costs time.
_KEA_GUESS = {'mariadb': 640, 'postgresql': 1400}
_STEP = 1.4
_DNSMASQ_GUESS = {(4, SMALL): 160, (6, SMALL): 500, (4, LARGE): 6, (6, LARGE): 90}


class Run(contextlib.ExitStack):
    """Trials of one server, each on a new process that holds ``leased`` other leases.

    dnsmasq slows down with every lease, so no trial may inherit those of the last.
    """

    def __init__(
        self,
        contender: dhcp_servers.Contender,
        relay: dhcp_load.Relay,
        leased: int,
        verbose: bool,
    ) -> None:
        super().__init__()
        self._contender, self._relay, self._verbose = contender, relay, verbose
        self._leased = leased
        self._server: process.Process | None = None

    def _ask(
        self,
        rate: int,
        clients: int,
        first: int,
        patience: float = dhcp_load.DROP_SECONDS,
    ) -> dhcp_load.Trial:
        assert self._server is not None
        dhcp_servers.wait_until_idle(self._server)
        version, one = self._relay.bridge.subnet.version, first + clients // 2
        flags = self._contender.relay_flags(version, dhcp_load.mac(one))
        return self._relay.trial(rate, clients, first, flags, patience)

    def trial(
        self, rate: int, seconds: int = dhcp_load.TRIAL_SECONDS
    ) -> dhcp_load.Trial:
        clients = min(rate * seconds, self._contender.size - self._leased)
        self.close()
        self._server = self.enter_context(
            self._contender.serve(self._relay.bridge, self._leased)
        )
        # Starting is not measured, and Kea's threads connect at their first burst.
        self._ask(5000, 64, _STRANGERS, patience=0.01)
        result = self._ask(rate, clients, 0)
        if self._verbose:
            print(f'    {self._contender.name}: {result}', flush=True)
        return result

    def limit(self, first_rate: int) -> float:
        best = dhcp_load.find_limit(self.trial, first_rate, _STEP)
        name = self._contender.name
        if best is None:
            raise exception.LabError(f'{name} dropped requests at every rate')
        if self._ask(10, 1, _STRANGERS).leases:
            raise exception.LabError(
                f'{name} serves strangers, so it may not have looked its hosts up'
            )
        return best.held


def _print_rates(when: str, dnsmasq: float, others: dict[str, float]) -> None:
    print(f'  new clients a second with no drops, {when}')
    print(f'    {"dnsmasq":32}{dnsmasq:6.0f}')
    for name, rate in others.items():
        print(f'    {name:32}{rate:6.0f}, {rate / dnsmasq:.1f} x dnsmasq', flush=True)


class Benchmark(contextlib.ExitStack):
    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        self.args = args
        self.goals = report.Goals()
        self.keas: dict[int, dhcp_servers.Kea] = {}

    def set_up(self) -> None:
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.enter_context(network.private_namespace())
        dhcp_servers.configure_ironic(self.folder)
        server = DATABASES[self.args.database](self.folder)
        self.enter_context(server)
        for size in SIZES:
            self.keas[size] = dhcp_servers.Kea(
                self.folder / f'kea{size}',
                size,
                kea_database.Database(server, f'kea{size}'),
                RELEASES[self.args.kea],
                self.args.inspection_filter,
            )
            self.callback(self.keas[size].hosts.close)

    def _compare(
        self, kea: dhcp_servers.Kea, dnsmasq: dhcp_servers.Dnsmasq, version: int
    ) -> None:
        print(f'\nDHCPv{version}, {kea.size} known hosts', flush=True)
        half, lean = kea.size // 2, kea.with_flags(*NO_FIXED_ADDRESSES)
        with dhcp_load.relay(version) as relay:

            def limit(who: dhcp_servers.Contender, leased: int, guess: float) -> float:
                with Run(who, relay, leased, self.args.verbose) as run:
                    return run.limit(round(guess))

            with Run(kea, relay, kea.size - SMALL, self.args.verbose) as run:
                steady = run.trial(STEADY_RATE, SMALL // STEADY_RATE)
            ours = limit(kea, half, _KEA_GUESS[self.args.database])
            theirs = limit(dnsmasq, half, _DNSMASQ_GUESS[version, kea.size])
            at_best = limit(lean, half, ours * _STEP)
            _print_rates(
                f'with {half} leases given', theirs, {'Kea': ours, lean.name: at_best}
            )
            _print_rates(
                'with no lease given yet',
                limit(dnsmasq, 0, theirs * _STEP),
                {'Kea': limit(kea, 0, ours)},
            )
        print(
            f'  at {STEADY_RATE} a second Kea gave {steady.leases} leases to '
            f'{steady.clients} clients, in {steady.wait * 1000:.1f} ms each'
        )
        self.goals.check(
            f'by default Kea holds {STEADY_RATE} new clients a second',
            steady.clean and not steady.clashes and ours >= STEADY_RATE,
        )
        lead = LEAD[kea.size]
        self.goals.check(
            f'by default, with {half} leases given, Kea is at least {lead} x dnsmasq: '
            f'{ours / theirs:.1f}',
            ours >= lead * theirs,
        )

    def leases(self) -> None:
        for size, kea in self.keas.items():
            dnsmasq = dhcp_servers.Dnsmasq(self.folder / f'dnsmasq{size}', size)
            for version in self.args.ip_version or (4, 6):
                self._compare(kea, dnsmasq, version)

    def update(self) -> None:
        seconds: dict[int, list[float]] = {size: [] for size in SIZES}
        # In turns, so that a slow spell of the machine hits both alike.
        for turn in range(UPDATES):
            for size, kea in self.keas.items():
                changed = kea.reservation(random.randrange(size), f'?turn={turn}')
                started = time.perf_counter()
                kea.hosts.apply([changed])
                seconds[size].append(time.perf_counter() - started)
        print(f"\nChanging one node's options, median of {UPDATES}")
        medians = {size: statistics.median(each) for size, each in seconds.items()}
        for size, median in medians.items():
            print(f'  {size:6} known hosts: {median * 1000:.1f} ms')
        ratio = medians[LARGE] / medians[SMALL]
        self.goals.check(
            f'{LARGE} hosts cost at most 1.2 times as much: {ratio:.2f}', ratio <= 1.2
        )


def main() -> int:
    steps = ['leases', 'update']
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('--only', action='append', choices=steps, help='may be repeated')
    add('--ip-version', action='append', type=int, choices=(4, 6), help='default: both')
    add('--kea', choices=RELEASES, default='3.0', help='default: %(default)s')
    add(
        '--database',
        choices=DATABASES,
        default='postgresql',
        help='default: %(default)s',
    )
    add('--inspection-filter', action='store_true', help='set [kea]inspection_filter')
    add('--verbose', action='store_true', help='print every trial')
    args = parser.parse_args()
    try:
        dnsmasq = process.run(process.require_program('dnsmasq', 'dnsmasq-base'), '-v')
        print(
            f'{report.machine()}; Kea {RELEASES[args.kea].version} on {args.database}, '
            f'dnsmasq {dnsmasq.split()[2]}',
            flush=True,
        )
        with Benchmark(args) as benchmark:
            benchmark.set_up()
            for step in args.only or steps:
                getattr(benchmark, step)()
    except exception.NetbootError as error:
        sys.exit(str(error))
    return benchmark.goals.conclude()


if __name__ == '__main__':
    sys.exit(main())
