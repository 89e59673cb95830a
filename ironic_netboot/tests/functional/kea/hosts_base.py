"""Kea for both IP versions on one host database, with clients and an operator."""

import ipaddress

import sqlalchemy as sa

from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config
from ironic_netboot.kea.config import host_config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb.reservations import Boot
from ironic_netboot.kea.hostdb.reservations import Reservation
from ironic_netboot.tests.functional.kea import kea_base

NODE = '1be26c0b-03f2-4d2e-ae87-c02d7f33c123'
SITE = {4: 'http://192.0.2.6', 6: 'http://[2001:db8::6]'}
TABLES = ('hosts', 'dhcp4_options', 'dhcp6_options', 'ipv6_reservations')


def ipxe_reservation(mac, name='own', server='192.0.2.9', node=NODE):
    script = f'http://conductor/{name},1.ipxe'
    return Reservation(
        mac,
        node,
        v4=Boot(f'{name}.efi', script, server, server, server),
        v6=Boot(f'tftp://[2001:db8::9]/{name}.efi', script),
    )


class HostsTestCase(kea_base.KeaTestCase):
    @classmethod
    def start_site(cls):
        cls.start_database()
        cls.hosts = hosts.HostDatabase(cls.database.url, timeout=20)
        cls.addClassCleanup(cls.hosts.close)
        cls.engine = sa.create_engine(cls.database.url, poolclass=sa.NullPool)
        cls.servers, cls.clients, cls.subnet_ids = {}, {}, {}
        for version in (4, 6):
            bridge = cls.bridge_for(version)
            cls.subnet_ids[version] = config.subnet_id(bridge.subnet)
            cls.servers[version] = cls.start_kea(cls.configuration(bridge))
            cls.clients[version] = cls.plug_in_client(bridge)

    @classmethod
    def configuration(cls, bridge):
        version = bridge.subnet.version
        plan = boot.Plan(
            f'{SITE[version]}/root.ipxe',
            bridge.subnet[5],
            {boot.Firmware.BIOS: 'site.kpxe', boot.Firmware.X64: 'site,64.efi'},
            SITE[version],
        )
        pool = addresses.Pool(bridge.subnet[60], bridge.subnet[250])
        subnets = (addresses.Subnet(bridge.subnet, (pool,)),)
        server = config.Server(bridge.name, subnets, plan, state_dir=cls.state_dir())
        return host_config.add_to(
            config.build(server),
            cls.database.reader_url,
            cls.release.hooks_dir,
            inspection_filter=True,
            by_duid=True,
        )

    def sql(self, statement, **values):
        with self.engine.begin() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.all() if result.returns_rows else None

    def insert(self, table, **values):
        names = ', '.join(values)
        marks = ', '.join(f':{name}' for name in values)
        statement = f'INSERT INTO {table} ({names}) VALUES ({marks}) RETURNING host_id'
        return self.sql(statement, **values)[0][0]

    def dump(self):
        """Return every column of every row that concerns hosts."""
        return {name: self.sql(f'SELECT * FROM {name} ORDER BY 1') for name in TABLES}

    def add_host(self, mac, address4=None, address6=None, **columns):
        """Write a row as an operator would."""
        columns.setdefault('dhcp_identifier_type', 0)
        host = self.insert(
            'hosts',
            dhcp_identifier=bytes.fromhex(mac.replace(':', '')),
            ipv4_address=address4 and int(ipaddress.ip_address(address4)),
            **columns,
        )
        if address6:
            self.add_address6(host, address6)
        return host

    def add_address6(self, host, address):
        binary = self.database.kind == 'mysql' and self.hosts.series() != '2.2'
        stored = ipaddress.ip_address(address).packed if binary else address
        self.insert('ipv6_reservations', host_id=host, address=stored)

    def add_option(self, host, version, code, text, **columns):
        columns.setdefault('space', f'dhcp{version}')
        self.insert(
            f'dhcp{version}_options',
            **{'host_id': host, 'code': code, 'formatted_value': text, 'scope_id': 3},
            **columns,
        )
