"""What the checks read from Ironic's database."""

from collections.abc import Sequence
import os
from typing import Any

from ironic.db.sqlalchemy import models
import sqlalchemy as sa

from ironic_netboot import database
from ironic_netboot import holder
from ironic_netboot import redact
from ironic_netboot.conf import CONF

FIX = 'start the database, correct [database]connection, or check from a conductor'


class Unreadable(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Ironic's database cannot be read: {cause}")


def _read(query: sa.Executable) -> Sequence[Sequence[Any]]:
    try:
        url = sa.make_url(CONF.database.connection)
    except (sa.exc.ArgumentError, ValueError):
        url = None
    # With a bare @ in the password, errors would show the rest of it as the host.
    if url is None or '@' in (url.host or ''):
        raise Unreadable('[database]connection is not a well-formed URL')
    # SQLite would create it.
    if url.get_backend_name() == 'sqlite' and not os.path.exists(url.database or ''):
        raise Unreadable(f'{url.database} does not exist')
    try:
        return database.read(query, {})
    except Exception as error:
        raise Unreadable(redact.summary(error)) from None


def conductors() -> list[str]:
    """Return those that have not signed off, which includes any that died."""
    query = sa.select(models.Conductor.hostname).where(models.Conductor.online)
    return sorted(name for (name,) in _read(query))


def ramdisk_nodes() -> list[str]:
    """Return the nodes that iPXE boots into a ramdisk deployment."""
    node = models.Node
    # instance_info can override the interface, and is JSON text to the database.
    mentioned = sa.cast(node.instance_info, sa.Text).like('%"deploy_interface"%')
    query = sa.select(
        node.name, node.uuid, node.deploy_interface, node.instance_info
    ).where(
        node.boot_interface.in_(sorted(holder.STOCK_INTERFACES)),
        (node.deploy_interface == 'ramdisk') | mentioned,
    )
    return sorted(
        name or uuid
        for name, uuid, interface, info in _read(query)
        if ((info or {}).get('deploy_interface') or interface) == 'ramdisk'
    )
