"""``ironic-netboot explain``: why a machine does or does not boot."""

import argparse
import json

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import on_site


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        'Tell what a machine did, up to the first broken step, and change nothing. '
        'The exit status is 1 if a step is broken.'
    )
    parser.add_argument(
        'machine', metavar='MAC_OR_NODE', help="a MAC, or a node's UUID or name"
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument('--json', action='store_true', help='print the report as JSON')
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    with on_site.connected(args):
        from ironic_netboot.diagnostics import explain
        from ironic_netboot.diagnostics import view

        report = explain.Explainer().explain(args.machine.strip())
    print(json.dumps(view.to_json(report), indent=2) if args.json else report.to_text())
    return 1 if report.failure else 0
