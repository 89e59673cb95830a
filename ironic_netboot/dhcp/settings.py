"""Kea's control client and host database, as ``[kea]`` describes them.

Each call makes a new object, so keep the result. A client remembers which daemons
answer, and a database holds a pool of connections.
"""

import contextlib

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.kea import control
from ironic_netboot.kea.control import channels
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import hosts


def control_client() -> control.Client:
    group = CONF.kea
    urls = [url for url in group.urls if url]
    if not urls:
        raise exception.InvalidConfiguration(
            "[kea]urls is not set: list Kea's control channels there"
        )
    try:
        return control.Client(
            urls,
            username=group.username or None,
            password=group.password or None,
            cafile=group.cafile or None,
            certfile=group.certfile or None,
            keyfile=group.keyfile or None,
            timeout=group.timeout,
            retries=group.retries,
        )
    except exception.InvalidConfiguration as error:
        raise exception.InvalidConfiguration(
            f'[kea]urls cannot be used: {error}'
        ) from None


def login() -> tuple[str, str] | None:
    """Return the user and password that Kea should ask for."""
    user, password = CONF.kea.username, CONF.kea.password
    if bool(user) != bool(password):
        raise exception.InvalidConfiguration(
            'set both [kea]username and [kea]password, or neither'
        )
    if not f'{user}{password}'.isascii():
        raise exception.InvalidConfiguration(
            "[kea]username and [kea]password must be ASCII to go into Kea's file"
        )
    # Refuse now what the client would refuse.
    channels.Credentials(user, password)
    return (user, password) if user else None


def hosts_connection() -> str:
    if not CONF.kea.hosts_connection:
        raise exception.InvalidConfiguration(
            "[kea]hosts_connection is not set: give the URL of Kea's host database"
        )
    return CONF.kea.hosts_connection


def host_database() -> hosts.HostDatabase:
    return hosts.HostDatabase(hosts_connection(), CONF.kea.timeout)


def database_connector() -> connector.Connector:
    return connector.Connector(hosts_connection(), CONF.kea.timeout)


def check_host_database() -> None:
    """Raise DatabaseError if a host database is set, and cannot be used now."""
    if CONF.kea.hosts_connection:
        with contextlib.closing(host_database()) as database:
            database.series()
