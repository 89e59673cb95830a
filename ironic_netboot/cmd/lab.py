"""``ironic-netboot lab``."""

import argparse
import pathlib
import signal

from ironic_netboot.common import exception

_MAX_CONDUCTORS = 8
# Spelled out, because every command would otherwise import the lab.
_MOMENTS = ('script', 'kernel', 'inspection', 'heartbeat', 'image', 'lock')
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
    parser.add_argument(
        '--deploy',
        action='store_true',
        help='as root: inspect, clean and deploy a machine with the real agent',
    )
    parser.add_argument(
        '--kill-at',
        choices=_MOMENTS,
        metavar='MOMENT',
        help='with --deploy: lose the host that has the node, at one of: %(choices)s',
    )
    parser.add_argument(
        '--dark',
        action='store_true',
        help="with --kill-at: drop the host's packets instead of refusing them",
    )
    parser.add_argument('--keep', action='store_true', help='stay up until Ctrl-C')
    parser.set_defaults(run=_run)


def _interrupt(number: int, frame: object) -> None:
    # A second Ctrl-C must not cut the clean-up short.
    for each in _ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _deploy(args: argparse.Namespace) -> None:
    from ironic_netboot.lab.deploy import faults
    from ironic_netboot.lab.deploy import tour

    for name in ('kea', 'kea_provider', 'ipv6', 'kernel', 'kill_holder'):
        if getattr(args, name):
            flag = name.replace('_', '-')
            raise exception.LabError(f'--{flag} does not go with --deploy')
    fault = None
    if args.kill_at:
        loss = faults.Loss.DARK if args.dark else faults.Loss.KILLED
        fault = faults.Fault(faults.Moment(args.kill_at), loss)
    tour.run(args.conductors, fault, args.keep)


def _run(args: argparse.Namespace) -> int:
    from ironic_netboot.cmd import backend  # noqa: F401

    for each in _ENDING_SIGNALS:
        signal.signal(each, _interrupt)

    if args.dark and not args.kill_at:
        raise exception.LabError('--dark needs --kill-at')
    if args.kill_at and not args.deploy:
        raise exception.LabError('--kill-at needs --deploy')
    if args.deploy:
        _deploy(args)
        return 0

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
