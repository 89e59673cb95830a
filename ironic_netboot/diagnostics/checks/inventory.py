"""What the checks read from Ironic's database."""

from collections.abc import Callable
import os
from typing import TypeVar

import sqlalchemy as sa

from ironic_netboot.common import redact
from ironic_netboot.compat import site_queries
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats

_T = TypeVar('_T')

FIX = 'start the database, correct [database]connection, or check from a conductor'


class Unreadable(Exception):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Ironic's database cannot be read: {cause}")


def read(query: Callable[[], _T]) -> _T:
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
        return query()
    except Exception as error:
        raise Unreadable(redact.summary(error)) from None


def conductors() -> list[str]:
    """Return those that have not signed off, which includes any that died."""
    return read(site_queries.conductors)


def ramdisk_nodes() -> list[str]:
    """Return the nodes that the boot API boots into a ramdisk deployment."""
    names = list(formats.IPXE.interfaces)
    if CONF.netboot.grub_use_boot_config_api:
        names += formats.GRUB.interfaces
    return read(lambda: site_queries.ramdisk_nodes(names))
