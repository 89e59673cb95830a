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
        choices=range(1, _MAX_CONDUCTORS + 1),
        metavar='N',
        help=f'1 (on SQLite) to {_MAX_CONDUCTORS} (on MariaDB); the default is 1, or 2 '
        'with --kill-holder',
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
        '--secure-boot',
        action='store_true',
        help='with --kea or --deploy: enforce Secure Boot, and boot by shim and GRUB',
    )
    parser.add_argument(
        '--arch',
        choices=('x86_64', 'aarch64'),
        default='x86_64',
        help="with --kea: the machines' architecture (default: %(default)s)",
    )
    parser.add_argument(
        '--kernel',
        type=pathlib.Path,
        metavar='FILE',
        help="with --kea: a kernel to boot, in place of Debian's cloud kernel",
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
    if args.arch != 'x86_64':
        raise exception.LabError('--arch does not go with --deploy')
    fault = None
    if args.kill_at:
        loss = faults.Loss.DARK if args.dark else faults.Loss.KILLED
        fault = faults.Fault(faults.Moment(args.kill_at), loss)
    tour.run(args.conductors or 1, fault, args.keep, args.secure_boot)


def _run(args: argparse.Namespace) -> int:
    from ironic_netboot.cmd import backend  # noqa: F401
    from ironic_netboot.lab import process

    for each in _ENDING_SIGNALS:
        signal.signal(each, _interrupt)
    try:
        return _run_tour(args)
    finally:
        process.kill_children()


def _run_tour(args: argparse.Namespace) -> int:
    if args.dark and not args.kill_at:
        raise exception.LabError('--dark needs --kill-at')
    if args.kill_at and not args.deploy:
        raise exception.LabError('--kill-at needs --deploy')
    if args.deploy:
        _deploy(args)
        return 0

    from ironic_netboot.lab import tour

    plan = tour.Plan(
        conductors=args.conductors or (2 if args.kill_holder else 1),
        kea=args.kea or args.kea_provider,
        kea_provider=args.kea_provider,
        ipv6=args.ipv6,
        keep=args.keep,
        kill_holder=args.kill_holder,
        kernel=args.kernel,
        secure_boot=args.secure_boot,
        arch=args.arch,
    )
    plan.check()
    tour.Tour(plan).run()
    return 0
