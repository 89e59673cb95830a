"""What the loss of a host adds to a real operation, and what the plug-in adds."""

import argparse
import functools
import statistics
import sys

from benchmarks import report
from ironic_netboot.common import exception
from ironic_netboot.lab.deploy import operations
from ironic_netboot.lab.deploy import ramdisk
from ironic_netboot.lab.deploy import site
from ironic_netboot.lab.deploy import timeline
from ironic_netboot.lab.deploy.faults import Fault
from ironic_netboot.lab.deploy.faults import Loss
from ironic_netboot.lab.deploy.faults import Moment
from ironic_netboot.lab.deploy.operations import Operation

ADDED_SECONDS = 30
# Ironic's default [conductor]heartbeat_timeout, and one more minute.
ADDED_SECONDS_UNDER_LOCK = 60 + 60
RATIO_TO_STOCK = 1.05


def measure(operation: Operation, fault: Fault | None, stock: bool = False) -> float:
    """Return the seconds that it takes on a new site of two hosts."""
    say = timeline.Timeline()
    try:
        with site.Site(site.Layout(stock=stock), say) as where:
            return operations.Operator(where).perform(operation, fault).seconds
    except exception.LabError:
        print(say, file=sys.stderr)
        raise


def summarize(title: str, runs: list[float]) -> float:
    median = statistics.median(runs)
    each = ', '.join(f'{seconds:.1f}' for seconds in runs)
    print(f'  {title}: {median:.1f} s, the median of {each}', flush=True)
    return median


def compare_with_stock(goals: report.Goals, rounds: int) -> float:
    """Return the time of a deployment with the plug-in."""
    print('\nA deployment with no fault')
    runs: dict[bool, list[float]] = {True: [], False: []}
    # In turns, so that a change in the machine's speed hits both.
    for _ in range(rounds):
        for stock, times in runs.items():
            times.append(measure(Operation.DEPLOYMENT, None, stock))
    theirs = summarize('stock Ironic', runs[True])
    ours = summarize('with the plug-in', runs[False])
    goals.check(
        f"{ours / theirs:.3f} times stock Ironic's time, at most {RATIO_TO_STOCK}",
        ours / theirs <= RATIO_TO_STOCK,
    )
    return ours


def lose_host(goals: report.Goals, fault: Fault, usual: float) -> None:
    title = f'{fault.moment:<10} {fault.loss:<6}'
    limit = ADDED_SECONDS_UNDER_LOCK if fault.moment is Moment.LOCK else ADDED_SECONDS
    try:
        seconds = measure(operations.operation_for(fault.moment), fault)
    except exception.LabError as error:
        goals.check(f'{title} failed: {error}', False)
        return
    goals.check(
        f'{title} took {seconds:5.1f} s: adds {seconds - usual:5.1f} s, under {limit}',
        seconds - usual < limit,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        '--rounds', type=int, default=3, help='runs with no fault, of each kind'
    )
    parser.add_argument(
        '--moments',
        nargs='*',
        type=Moment,
        choices=list(Moment),
        default=list(Moment),
        help='only these; name none for only the comparison with stock Ironic',
    )
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error('--rounds must be 1 or more')
    ramdisk.cached(functools.partial(print, flush=True))
    print(f'{report.machine()}; {ramdisk.AGENT} under software emulation')
    goals = report.Goals()
    usual = {Operation.DEPLOYMENT: compare_with_stock(goals, args.rounds)}
    if Moment.INSPECTION in args.moments:
        print('\nAn inspection with no fault')
        runs = [measure(Operation.INSPECTION, None) for _ in range(args.rounds)]
        usual[Operation.INSPECTION] = summarize('with the plug-in', runs)
    print('\nWith the loss of the host that has the node, one run each')
    for moment in args.moments:
        for loss in (Loss.KILLED, Loss.DARK):
            lose_host(
                goals, Fault(moment, loss), usual[operations.operation_for(moment)]
            )
    return goals.conclude()


if __name__ == '__main__':
    sys.exit(main())
