"""``ironic-netboot check``: is the site ready to boot machines?"""

import argparse
import logging
import sys

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.cmd import on_site
from ironic_netboot.common import exception

# oslo.upgradecheck's code for "no check ran". Our usual 1 would mean a warning.
_NOT_RUN = 255


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Compare Ironic's configuration with the running site. Changes nothing."
    )
    parser.epilog = (
        'Exit status: 0 all is well, 1 warnings, 2 failures, '
        '255 the configuration cannot be read.'
    )
    ironic_conf.add_arguments(parser)
    parser.add_argument('--json', action='store_true', help='print JSON, not a table')
    parser.add_argument(
        '--timeout',
        type=on_site.seconds(60),
        default=10,
        metavar='SECONDS',
        help='how long to wait for a conductor, Neutron, or an HTTP or TFTP server '
        '(default: %(default)s)',
    )
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> int:
    # Libraries would log what the report says better, and with secrets.
    logging.disable()
    logging.captureWarnings(True)
    try:
        ironic_conf.load(args.config_sources)
    except exception.NetbootError as error:
        print('ironic-netboot: error:', *str(error).split(), file=sys.stderr)
        return _NOT_RUN

    # Ironic's modules read options as they are imported.
    from ironic_netboot.diagnostics.checks import report

    return report.run(args.timeout, args.json)
