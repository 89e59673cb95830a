"""``ironic-netboot explain``: why a machine does or does not boot."""

import argparse
import json
import logging
import os

from oslo_config import cfg

from ironic_netboot import exception
from ironic_netboot import redact
from ironic_netboot.cmd import ironic_conf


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


def _check_database_setting(connection: str | None) -> None:
    import sqlalchemy as sa

    try:
        url = sa.make_url(connection or '')
    except (sa.exc.ArgumentError, ValueError):
        # The error's own text may repeat the password.
        raise exception.InvalidConfiguration(
            '[database]connection is not a database URL'
        ) from None
    # SQLite would create it.
    if url.get_backend_name() == 'sqlite' and not os.path.isfile(url.database or ''):
        raise exception.InvalidConfiguration(
            f'the SQLite database {url.database} is not here: give the '
            "--config-file of Ironic's service, on its host"
        )


def _connect() -> None:
    """Do as Ironic's commands do, but leave the service's log file alone."""
    # Ironic's modules read options as they are imported.
    from ironic import objects
    from ironic.common import rpc
    import ironic.db.sqlalchemy.models  # noqa: F401
    import oslo_messaging as messaging

    from ironic_netboot import seams
    from ironic_netboot.api import standalone

    seams.require(seams.API_SEAMS)
    objects.register_all()
    rpc.set_defaults(control_exchange='ironic')
    try:
        rpc.init(cfg.CONF)
    except (messaging.MessagingException, ValueError):
        raise exception.InvalidConfiguration(
            '[DEFAULT]transport_url is not the URL of a message broker'
        ) from None
    if cfg.CONF.use_rpc_for_database and cfg.CONF.rpc_transport != 'none':
        standalone.choose_database()
    else:
        _check_database_setting(cfg.CONF.database.connection)


def _run(args: argparse.Namespace) -> int:
    # The report says it all, and Ironic's own lines are not masked.
    logging.disable()
    ironic_conf.load(args.config_sources)
    try:
        _connect()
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
