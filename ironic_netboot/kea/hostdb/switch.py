"""The site-wide switch for whether machines with no reservation are answered.

The switch is *open* while Kea answers them, and *shut* while it does not. The
inspection filter keeps it shut unless discovery is on or a node is being inspected.

It is one shared row in ``hosts``, which exists only while the switch is shut. Kea's
flex_id hook gives every client the same second identifier, ``IDENTIFIER``. A client
with no row for its MAC therefore matches the shared row, whose class silences it.

Before Kea 3.0 that hook is not open source, so older servers ignore the switch. The
only other way would be ``config-set``, which pauses DHCP, and stops it when it fails.
"""

import sqlalchemy as sa

from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.hostdb.tables import hosts
from ironic_netboot.kea.options import Json

HOOK = 'libdhcp_flex_id.so'
IDENTIFIER = 'netboot-unknown'
# On DHCPv6 Kea often cannot tell a client's MAC, so an enrolled node may pass for
# unknown. There the shared row has this class and does not silence: its clients keep
# their addresses, and lose only the boot file.
NO_BOOT_CLASS = 'netboot-no-boot'

_ROW = tables.identified(tables.BY_FLEX_ID, [IDENTIFIER.encode()]) & (
    hosts.c.dhcp4_subnet_id == tables.GLOBAL
)


def drop_class() -> Json:
    return {'name': 'DROP', 'test': f"member('{overlays.SILENCED_CLASS}')"}


def read(connection: sa.Connection) -> bool:
    """Return True if the switch is open."""
    return connection.scalar(sa.select(hosts.c.host_id).where(_ROW)) is None


def write(connection: sa.Connection, answer: bool) -> None:
    """Open the switch if ``answer`` is True, and else shut it."""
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
