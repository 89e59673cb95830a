"""``ironic-netboot status``: where every machine in an operation stands."""

import argparse
import json
import sys
import time

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import on_site

__all__: list[str] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        'Show each conductor, the DHCP servers, and each node that is in an '
        'operation. The exit status is 1 if a node is stuck.'
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument('--stuck', action='store_true', help='list only stuck nodes')
    form = parser.add_mutually_exclusive_group()
    form.add_argument('--json', action='store_true', help='print the report as JSON')
    form.add_argument(
        '--metrics', action='store_true', help="print it in Prometheus's text format"
    )
    form.add_argument(
        '--watch',
        nargs='?',
        const=2,
        type=on_site.seconds(3600),
        metavar='SECONDS',
        help='redraw it after this pause (default: %(const)s), until Ctrl-C',
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with on_site.connected(args, needs_database=True):
        from ironic_netboot.cmd import screen
        from ironic_netboot.diagnostics.fleet import json_view
        from ironic_netboot.diagnostics.fleet import metrics_view
        from ironic_netboot.diagnostics.fleet import survey
        from ironic_netboot.diagnostics.fleet import text_view

        def shown(found: survey.Survey) -> list[survey.Row]:
            return found.stuck if args.stuck else found.rows

        if args.metrics:
            sys.stdout.write(metrics_view.as_text())
            return 0
        found = survey.take()
        if args.json:
            print(json.dumps(json_view.to_json(found, shown(found)), indent=2))
        elif not args.watch:
            screen.show(text_view.lines(found, shown(found)))
        else:
            with screen.redrawn() as draw:
                draw(text_view.lines(found, shown(found)))
                while True:
                    time.sleep(args.watch)
                    try:
                        found = survey.take()
                        draw(text_view.lines(found, shown(found)))
                    except survey.Unreadable as error:
                        draw([text_view.Line(f'Error: {error}', is_trouble=True)])
        return 1 if found.stuck else 0
