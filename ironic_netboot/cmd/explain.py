"""``ironic-netboot explain``: why a machine does or does not boot."""

import argparse
import json
import logging

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.common import exception
from ironic_netboot.common import redact


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Walk a machine's boot up to the first broken step, and change nothing. "
        'The exit status is 1 if a step is broken.'
    )
    parser.add_argument(
        'machine', metavar='MAC_OR_NODE', help="a MAC, or a node's UUID or name"
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument('--json', action='store_true', help='print the report as JSON')
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    # The report says it all, and Ironic's own lines are not masked.
    logging.disable()
    ironic_conf.load(args.config_sources)
    try:
        # Ironic's modules read options as they are imported.
        from ironic_netboot.diagnostics import command_process

        command_process.connect()
        from ironic_netboot.diagnostics import explain
        from ironic_netboot.diagnostics import view

        report = explain.Explainer().explain(args.machine.strip())
    except exception.NetbootError:
        raise
    except Exception as error:
        # Ironic's own options are checked only as they are read.
        raise exception.NetbootError(
            f'cannot use this configuration: {redact.summary(error)}'
        ) from None
    print(json.dumps(view.to_json(report), indent=2) if args.json else report.to_text())
    return 1 if report.failure else 0
