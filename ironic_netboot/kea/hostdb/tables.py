"""The parts of Kea's schema that are the same in every supported version."""

import sqlalchemy as sa

# Kea's series, by the kind of database and its ``schema_version``.
SCHEMAS = {
    'mysql': {
        (14, 0): '2.2',
        (19, 0): '2.4',
        **{(22, minor): '2.6' for minor in range(3)},
        (30, 0): '3.0',
        (35, 0): '3.2',
    },
    'postgresql': {
        (13, 0): '2.2',
        (18, 0): '2.4',
        **{(22, minor): '2.6' for minor in range(3)},
        (29, 0): '3.0',
        (34, 0): '3.2',
    },
}
#: The key of ``Connection.info`` that holds the series of the open transaction.
SERIES = 'kea-series'

BY_MAC = 0
BY_DUID = 1
BY_FLEX_ID = 4
GLOBAL = 0
HOST_SCOPE = 3
# In ``ipv6_reservations``: an address, not a delegated prefix.
IA_NA = 0

_METADATA = sa.MetaData()

schema_version = sa.Table(
    'schema_version',
    _METADATA,
    sa.Column('version', sa.Integer),
    sa.Column('minor', sa.Integer),
)

hosts = sa.Table(
    'hosts',
    _METADATA,
    sa.Column('host_id', sa.BigInteger, primary_key=True),
    sa.Column('dhcp_identifier', sa.LargeBinary),
    sa.Column('dhcp_identifier_type', sa.SmallInteger),
    sa.Column('dhcp4_subnet_id', sa.BigInteger),
    sa.Column('dhcp6_subnet_id', sa.BigInteger),
    sa.Column('ipv4_address', sa.BigInteger),
    sa.Column('hostname', sa.String),
    sa.Column('dhcp4_client_classes', sa.String),
    sa.Column('dhcp6_client_classes', sa.String),
    sa.Column('dhcp4_next_server', sa.BigInteger),
    sa.Column('dhcp4_server_hostname', sa.String),
    sa.Column('dhcp4_boot_file_name', sa.String),
    sa.Column('user_context', sa.Text),
    sa.Column('auth_key', sa.String),
)

ipv6_reservations = sa.Table(
    'ipv6_reservations',
    _METADATA,
    sa.Column('host_id', sa.BigInteger),
    sa.Column('type', sa.SmallInteger),
    # Its type differs from schema to schema.
    sa.Column('address'),
)

options = {
    version: sa.Table(
        f'dhcp{version}_options',
        _METADATA,
        sa.Column('option_id', sa.BigInteger, primary_key=True),
        sa.Column('host_id', sa.BigInteger),
        sa.Column('scope_id', sa.SmallInteger),
        sa.Column('space', sa.String),
        sa.Column('code', sa.Integer),
        sa.Column('value', sa.LargeBinary),
        sa.Column('persistent', sa.Boolean),
        sa.Column('user_context', sa.Text),
    )
    for version in (4, 6)
}


def insert_options(connection: sa.Connection, version: int) -> sa.Insert:
    table = options[version]
    if connection.info[SERIES] != '3.2':
        return table.insert()
    # Here each option must list the classes that it is limited to, if only none.
    columns = (sa.column(each.name, each.type) for each in table.c)
    newer = sa.table(table.name, *columns, sa.column('client_classes'))
    return newer.insert().values(client_classes='[  ]')


subnet_id = {4: hosts.c.dhcp4_subnet_id, 6: hosts.c.dhcp6_subnet_id}


def identified(kind: int, identifiers: list[bytes] | None) -> sa.ColumnElement[bool]:
    """Match the hosts with these identifiers, or with any of the kind."""
    of_kind = hosts.c.dhcp_identifier_type == kind
    if identifiers is None:
        return of_kind
    return of_kind & hosts.c.dhcp_identifier.in_(identifiers)
