"""``ironic-netboot drain``: empty a conductor ahead of maintenance."""

import argparse

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import on_site

__all__: list[str] = []

# The option is meant for firmware, which cannot wait for a busy conductor.
_RPC_SECONDS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Move a conductor's boot files and images to others, keep new work away from "
        'it, and return when its host can be switched off.'
    )
    parser.add_argument('host', metavar='HOST', help='its name, as "status" shows it')
    ironic_conf.add_arguments(parser)
    parser.add_argument('--undo', action='store_true', help='let it take work again')
    parser.add_argument(
        '--timeout',
        type=on_site.seconds(86400),
        default=3600,
        metavar='SECONDS',
        help='how long to wait for it to be empty (default: %(default)s)',
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with on_site.connected(args, needs_database=True):
        from ironic_netboot import drain
        from ironic_netboot.cmd import screen
        from ironic_netboot.conf import CONF
        from ironic_netboot.diagnostics.fleet.text_view import Line

        CONF.set_override('rpc_timeout', _RPC_SECONDS, group='netboot')
        name = args.host.strip()
        job = drain.Drain(name)
        if args.undo:
            job.undo()
            print(f'{name} takes work again.')
            return 0
        with screen.redrawn() as draw:
            job.run(lambda left: draw([Line(f'Draining {name}: {left}')]), args.timeout)
    print(f'{name} is drained, and its host can be switched off.')
    print(f'"ironic-netboot drain --undo {name}" lets it take work again.')
    return 0
