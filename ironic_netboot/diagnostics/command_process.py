"""Connects a command's own process to the site, as Ironic's API process is."""

import os

import oslo_messaging as messaging
import sqlalchemy as sa

from ironic_netboot.common import exception
from ironic_netboot.compat import connections
from ironic_netboot.compat import seams
from ironic_netboot.conf import CONF

__all__: list[str] = []


def _check_database_setting(connection: str | None) -> None:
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


def connect(needs_database: bool = False) -> None:
    seams.require(seams.API_SEAMS)
    try:
        connections.start_rpc()
    except (messaging.MessagingException, ValueError):
        raise exception.InvalidConfiguration(
            '[DEFAULT]transport_url is not the URL of a message broker'
        ) from None
    if (
        CONF.use_rpc_for_database
        and CONF.rpc_transport != 'none'
        and not needs_database
    ):
        connections.choose_database()
    else:
        _check_database_setting(CONF.database.connection)
