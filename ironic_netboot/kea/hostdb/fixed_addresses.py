"""The operator's fixed addresses: where Kea looks for them, and where they are."""

import dataclasses
import ipaddress

import sqlalchemy as sa

from ironic_netboot.kea import addresses
from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.hostdb.tables import hosts
from ironic_netboot.kea.options import Json

IN_SUBNET = 'reservations-in-subnet'
OUT_OF_POOL = 'reservations-out-of-pool'

ANYWHERE, OUTSIDE_POOLS, NONE = 'anywhere', 'outside-pools', 'none'
# Kea's settings for each value of --fixed-addresses. With ANYWHERE a packet costs three
# queries: for the MAC's global row, for its row in the subnet, and for whoever has
# reserved the pool's next address. OUTSIDE_POOLS saves the third, and NONE the second
# as well.
SETTINGS: dict[str, Json] = {
    ANYWHERE: {IN_SUBNET: True},
    OUTSIDE_POOLS: {IN_SUBNET: True, OUT_OF_POOL: True},
    NONE: {IN_SUBNET: False},
}


@dataclasses.dataclass(frozen=True)
class Row:
    # A MAC or a DUID, in hex with colons.
    identifier: str
    subnet_id: int
    address: addresses.Address | None


def read(connection: sa.Connection, version: int) -> list[Row]:
    """Return the rows that are in a subnet or fix an address: one for each address."""
    subnet = tables.subnet_id[version]
    source: sa.FromClause = hosts
    # Kea's own commands write "no address" as zero.
    address: sa.ColumnElement = sa.func.nullif(hosts.c.ipv4_address, 0)
    if version == 6:
        fixed = tables.ipv6_reservations
        source = hosts.outerjoin(
            fixed,
            (fixed.c.host_id == hosts.c.host_id) & (fixed.c.type == tables.IA_NA),
        )
        address = fixed.c.address
    query = (
        sa.select(hosts.c.dhcp_identifier, subnet, address)
        .select_from(source)
        .where(
            subnet != ledger.SUBNET_ID,
            (subnet != tables.GLOBAL) | address.is_not(None),
        )
        .order_by(hosts.c.host_id)
    )
    return [
        Row(bytes(identifier).hex(':'), subnet_id, _address(stored))
        for identifier, subnet_id, stored in connection.execute(query)
    ]


def _address(stored: object) -> addresses.Address | None:
    """By schema and IP version it is a number, 16 bytes, an ``inet`` or text."""
    try:
        value = stored if isinstance(stored, int | bytes) else str(stored)
        return ipaddress.ip_interface(value).ip
    except ValueError:
        return None
