"""How the move from dnsmasq grows with a site, and how soon too much is refused."""

import argparse
from collections.abc import Callable
import contextlib
import io
import ipaddress
import pathlib
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc

from benchmarks import report
from ironic_netboot.cmd import main as command
from ironic_netboot.dnsmasq import limits
from ironic_netboot.lab import process

SMALL, LARGE = 1000, 10_000
ROUNDS = 7
# Ten times the input may cost this many times as much. The rest is room for noise.
GROWTH = 12
CAP = 256 * 2**20
_SUBNET = ipaddress.ip_network('198.18.0.0/16')
_HEAD = 'dhcp-range=198.18.0.2,198.18.255.254,255.255.0.0,12h\n'
_CONVERT = ('config', '--server-address', 'eth1=198.18.0.1/16', '--from-dnsmasq')


def _kea(*words: object) -> str:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        if command.main(['kea', *map(str, words)]):
            sys.exit(f'kea {words[0]} failed')
    return printed.getvalue()


def _jobs(folder: pathlib.Path, count: int) -> dict[str, Callable[[], object]]:
    """Each machine has an address, a name, a tag and a boot file of its own."""
    folder.mkdir()
    site, leases, kea = (folder / each for each in ('site', 'leases', 'kea'))
    machines = [
        ((0x525400000000 + n).to_bytes(6).hex(':'), _SUBNET[2 + n], f'node{n}')
        for n in range(count)
    ]
    site.write_text(
        _HEAD
        + ''.join(
            f'dhcp-host={mac},{address},{name},set:{name}\n'
            f'dhcp-option=tag:{name},67,{name}.efi\n'
            for mac, address, name in machines
        )
    )
    leases.write_text(''.join(f'4000000000 {m} {a} {n} *\n' for m, a, n in machines))

    def convert() -> None:
        kea.write_text(_kea(*_CONVERT, site, '--state-dir', folder, '--no-test'))

    def import_leases() -> None:
        (folder / 'kea-leases4.csv').unlink(missing_ok=True)
        if not _kea('import-leases', leases, '--kea-config', kea).startswith(
            f'{count} '
        ):
            sys.exit('not every lease was imported')

    return {'hosts': convert, 'leases': import_leases}


def _seconds(job: Callable[[], object]) -> float:
    started = time.process_time()
    job()
    return time.process_time() - started


def _peak(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def growth(folder: pathlib.Path, goals: report.Goals) -> None:
    small, large = (_jobs(folder / str(each), each) for each in (SMALL, LARGE))
    for name in small:
        pair = small[name], large[name]
        rounds = [list(map(_seconds, pair)) for _ in range(ROUNDS)]
        print(f'\n{SMALL} and {LARGE} {name}')
        for what, unit, (few, many) in (
            ('CPU time', 's', map(statistics.median, zip(*rounds, strict=True))),
            ('memory', 'MB', (_peak(each) / 1e6 for each in pair)),
        ):
            goals.check(
                f'{what}: {few:.2f} and {many:.2f} {unit}, {many / few:.1f} times, '
                f'at most {GROWTH}',
                many / few <= GROWTH,
            )


def refusals(folder: pathlib.Path, goals: report.Goals) -> None:
    print('\nThe whole command, under a cap of 256 MB')
    host = 'dhcp-host=52:54:00:00:00:01,198.18.0.9,node\n'
    (folder / 'many').mkdir()
    for number in range(limits.FILES + 1):
        (folder / 'many' / str(number)).touch()
    for number in range(1500):
        (folder / f'nested{number}').write_text(f'conf-file=nested{number + 1}\n')
    program = process.require_program('ironic-netboot', 'ironic-netboot')
    for name, text in {
        'an endless file': None,
        'too many lines': host * limits.LINES,
        'a long line': 'a' * (limits.BYTES // 2),
        'too many files': 'dhcp-hostsdir=many',
        'nested files': 'conf-file=nested0',
        'too many ranges, after 100,000 hosts': host * 100_000 + _HEAD * limits.RANGES,
    }.items():
        path = folder / 'refused'
        path.write_text(_HEAD + (text or ''))
        started = time.monotonic()
        done = subprocess.run(
            [program, 'kea', *_CONVERT, path if text else '/dev/zero'],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        )
        seconds = time.monotonic() - started
        goals.check(
            f'{name}: refused in {seconds:.2f} s, under 1',
            seconds < 1 and 'the limit of' in done.stderr,
        )


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(report.machine())
    goals = report.Goals()
    with tempfile.TemporaryDirectory() as folder:
        growth(pathlib.Path(folder), goals)
        refusals(pathlib.Path(folder), goals)
    return goals.conclude()


if __name__ == '__main__':
    sys.exit(main())
