"""The site-wide switch for whether machines with no reservation are answered.

With the flex_id hook, every client that has no row of its own falls back on one
shared row. Before 3.0 that hook is not open source, and Kea ignores the switch: the
only other way is ``config-set``, which pauses DHCP and stops it when it fails.
"""

import sqlalchemy as sa

from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.hostdb.tables import hosts
from ironic_netboot.kea.options import Json

HOOK = 'libdhcp_flex_id.so'
IDENTIFIER = 'netboot-unknown'
# DHCPv6 hides some enrolled nodes' MACs, so there the shared row does not silence:
# its clients keep their addresses, and lose only the boot file.
NO_BOOT_CLASS = 'netboot-no-boot'

_ROW = tables.identified(tables.BY_FLEX_ID, [IDENTIFIER.encode()]) & (
    hosts.c.dhcp4_subnet_id == tables.GLOBAL
)


def drop_class() -> Json:
    return {'name': 'DROP', 'test': f"member('{overlays.SILENCED_CLASS}')"}


def read(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(hosts.c.host_id).where(_ROW)) is None


def write(connection: sa.Connection, answer: bool) -> None:
    if read(connection) == answer:
        return
    if answer:
        connection.execute(hosts.delete().where(_ROW))
        return
    connection.execute(
        hosts.insert().values(
            dhcp_identifier=IDENTIFIER.encode(),
            dhcp_identifier_type=tables.BY_FLEX_ID,
            dhcp4_subnet_id=tables.GLOBAL,
            dhcp6_subnet_id=tables.GLOBAL,
            dhcp4_client_classes=overlays.SILENCED_CLASS,
            dhcp6_client_classes=NO_BOOT_CLASS,
            user_context=ledger.MARK,
        )
    )


def is_obeyed(config: Json) -> bool:
    """Does a daemon with this configuration read the switch?"""
    return any(
        hook['library'].endswith(HOOK) and IDENTIFIER in str(hook.get('parameters'))
        for hook in config.get('hooks-libraries', ())
    )
