"""A thousand ports in seconds, where Neutron's API needs minutes.

The API makes one. Its rows in Neutron's database are copied for the others, each with
its own id, MAC and addresses, and then the API is asked what ports there are.
"""

import configparser
import ipaddress
from typing import Any
import uuid

import sqlalchemy

from benchmarks import dhcp_load
from ironic_netboot.common import exception
from ironic_netboot.lab.neutron.api import Resource
from ironic_netboot.lab.neutron.cloud import Cloud

# The tables that have rows for a port, parents first, and the column that finds them.
_TABLES = {
    'standardattributes': 'id',
    'ports': 'id',
    'ml2_port_bindings': 'port_id',
    'securitygroupportbindings': 'port_id',
    'extradhcpopts': 'port_id',
    'ipallocations': 'port_id',
    'ipamallocations': 'ip_address',
}
_FIRST_HOST = 256


def create(
    cloud: Cloud, subnets: list[Resource], count: int, options: list[dict]
) -> list[Resource]:
    """Return the ports in the order of their MACs. Make them before the agent starts.

    No other network may have the same addresses.
    """
    network_id = subnets[0]['network_id']
    addresses = [ipaddress.ip_network(each['cidr'])[_FIRST_HOST] for each in subnets]
    first = cloud.api.create(
        'port',
        network_id=network_id,
        mac_address=dhcp_load.mac(0),
        fixed_ips=[{'ip_address': str(each)} for each in addresses],
        extra_dhcp_opts=options,
    )
    identities = [
        [str(uuid.uuid4()) if n else first['id'], dhcp_load.mac(n)]
        + [str(each + n) for each in addresses]
        for n in range(count)
    ]
    settings = configparser.RawConfigParser()
    settings.read(cloud.folder / 'server/neutron.conf')
    url = settings['database']['connection']
    with sqlalchemy.create_engine(
        url, poolclass=sqlalchemy.NullPool
    ).begin() as database:
        _copy(database, *identities)

    fields = ['id', 'network_id', 'mac_address', 'fixed_ips', 'extra_dhcp_opts']
    ports = cloud.api.find('port', network_id=network_id, fields=fields)
    shapes = [(len(each['fixed_ips']), len(each['extra_dhcp_opts'])) for each in ports]
    if shapes != [(len(subnets), len(options))] * count:
        raise exception.LabError("the API does not show the port's copies as made")
    return sorted(ports, key=lambda each: each['mac_address'])


def _copy(
    database: sqlalchemy.Connection, first: list[Any], *others: list[Any]
) -> None:
    """A port is given as its id, then its other values that are unique."""
    schema = sqlalchemy.MetaData()
    schema.reflect(database, only=list(_TABLES), resolve_fks=False)
    ports, attributes = schema.tables['ports'], schema.tables['standardattributes']
    own = database.scalar(
        sqlalchemy.select(ports.c.standard_attr_id).where(ports.c.id == first[0])
    )
    last = database.scalar(sqlalchemy.select(sqlalchemy.func.max(attributes.c.id)))
    changes = [dict(zip(first, other, strict=True)) for other in others]
    for name, key in _TABLES.items():
        table = schema.tables[name]
        found = table.c[key].in_([own] if table is attributes else first)
        rows = database.execute(table.select().where(found)).mappings().all()
        copies = []
        for attribute_id, change in enumerate(changes, last + 1):
            for row in rows:
                copy = {column: change.get(old, old) for column, old in row.items()}
                if table is attributes:
                    copy['id'] = attribute_id
                elif table is ports:
                    copy['standard_attr_id'] = attribute_id
                elif 'id' in copy:
                    copy['id'] = str(uuid.uuid4())
                copies.append(copy)
        if copies:
            database.execute(table.insert(), copies)
