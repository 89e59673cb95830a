"""``ironic-netboot lab``."""

import argparse
import pathlib
import signal

_MAX_CONDUCTORS = 8
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        'Start real Ironic with the plug-in, take nodes to a wait state, boot them, '
        'and remove it all again.'
    )
    parser.add_argument(
        '--conductors',
        type=int,
        default=1,
        choices=range(1, _MAX_CONDUCTORS + 1),
        metavar='N',
        help=f'1 (the default, on SQLite) to {_MAX_CONDUCTORS} (on MariaDB)',
    )
    parser.add_argument(
        '--kea',
        action='store_true',
        help='as root: boot Linux on BIOS and UEFI through Kea, in a network namespace',
    )
    parser.add_argument(
        '--kea-provider',
        action='store_true',
        help="like --kea, with Kea as Ironic's DHCP provider: a reservation a node",
    )
    parser.add_argument('--ipv6', action='store_true', help='with --kea: use IPv6 only')
    parser.add_argument(
        '--kernel',
        type=pathlib.Path,
        metavar='FILE',
        help="with --kea: an x86-64 kernel to boot, in place of Debian's cloud kernel",
    )
    parser.add_argument(
        '--kill-holder',
        action='store_true',
        help='kill the second conductor before its nodes are powered on',
    )
    parser.add_argument('--keep', action='store_true', help='stay up until Ctrl-C')
    parser.set_defaults(run=_run)


def _interrupt(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for each in _ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(args: argparse.Namespace) -> int:
    for each in _ENDING_SIGNALS:
        signal.signal(each, _interrupt)

    from ironic_netboot.lab import tour

    plan = tour.Plan(
        conductors=args.conductors,
        kea=args.kea or args.kea_provider,
        kea_provider=args.kea_provider,
        ipv6=args.ipv6,
        keep=args.keep,
        kill_holder=args.kill_holder,
        kernel=args.kernel,
    )
    plan.check()
    tour.Tour(plan).run()
    return 0
