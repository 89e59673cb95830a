"""One Ironic with the Kea provider, whose stored state can be saved and put back."""

import contextlib
import dataclasses
import datetime
import ipaddress
import json
import os

from scapy.layers import dhcp6
import sqlalchemy as sa

from ironic_netboot.kea import config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import client
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.tests import released
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional.kea import kea_base

MACS = {
    name: f'00:00:5e:00:53:{number:02x}'
    for number, name in enumerate(('inspect', 'clean', 'deploy', 'run', 'idle'), 1)
}
FIXED_ADDRESS = '192.0.2.40'

_TEMPLATE = """\
#!ipxe
goto deploy
:deploy
kernel {{ pxe_options.deployment_aki_path }} {{ pxe_options.pxe_append_params }}
initrd {{ pxe_options.deployment_ari_path }}
boot
:boot_ramdisk
kernel {{ pxe_options.aki_path }} {{ pxe_options.pxe_append_params }}
initrd {{ pxe_options.ari_path }}
boot
"""
_IRONIC_TABLES = ('nodes', 'ports')
_KEA_TABLES = ('hosts', 'dhcp4_options', 'dhcp6_options')
_IPXE_4 = ('user_class', b'iPXE')
_IPXE_6 = dhcp6.DHCP6OptUserClass(userclassdata=[dhcp6.USER_CLASS_DATA(data=b'iPXE')])


def _engine(url):
    return sa.create_engine(url, poolclass=sa.NullPool)


def dump(url, tables):
    """Return each table's rows as JSON values, without NULLs and Kea's timestamps."""

    def plain(value):
        return {'hex': value.hex()} if isinstance(value, bytes) else value

    with _engine(url).connect() as connection:
        return {
            table: [
                {
                    key: plain(value)
                    for key, value in row.items()
                    if value is not None and not isinstance(value, datetime.datetime)
                }
                for row in connection.execute(
                    sa.text(f'SELECT * FROM {table} ORDER BY 1')
                ).mappings()
            ]
            for table in tables
        }


def load(url, tables):
    def raw(value):
        return bytes.fromhex(value['hex']) if isinstance(value, dict) else value

    with _engine(url).begin() as connection:
        for name, rows in tables.items():
            for row in rows:
                table = sa.table(name, *map(sa.column, row))
                connection.execute(table.insert(), {k: raw(v) for k, v in row.items()})
            if rows and connection.dialect.name == 'postgresql':
                # Its counter does not notice ids that were given by hand.
                key = next(iter(rows[0]))
                counter = f"pg_get_serial_sequence('{name}', '{key}')"
                connection.execute(
                    sa.text(f'SELECT setval({counter}, max({key})) FROM {name}')
                )


class _Site(kea_base.KeaTestCase, base.ClusterTestCase):
    """Its addresses and ports are the same in every run, as scripts name them."""

    ipv6 = False
    written_by = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_database()
        cls.make_cluster('none', net=cls.bridge)
        cls.host = member = cls.cluster.add_host()
        member.api = dataclasses.replace(member.api, port=6385)
        member.files = dataclasses.replace(member.files, port=8080)
        member.file_server = servers.file_server(member.http_root, member.files)
        template = cls.folder / 'template'
        template.write_text(_TEMPLATE)
        sockets = [config.control_socket(cls.state_dir(), each) for each in (4, 6)]
        member.configure(
            member.own_settings(),
            {
                'DEFAULT': {'my_ipv6': '2001:db8::11'},
                'dhcp': {'dhcp_provider': 'kea'},
                'pxe': {
                    'ipxe_config_api_root_url': member.api.url,
                    'ipxe_config_template': template,
                },
                'netboot': {
                    'extra_root_urls': 'http://[2001:db8::6]:6385',
                    'extra_states': 'active',
                    # Then scripts are served byte for byte as the release did.
                    'stall_timeout': 0,
                },
                'kea': {
                    'urls': ','.join(f'unix://{each}' for each in sockets),
                    'hosts_connection': cls.database.url,
                    'readonly_hosts_connection': cls.database.reader_url,
                    'tftp_server': '192.0.2.5',
                    'tftp_server_v6': '2001:db8::5',
                    'loader_url': 'http://loaders.example',
                    'inspection_filter': True,
                    'sync_interval': 1,
                },
            },
        )
        cls.ironic_database = member.settings['database']['connection']
        cls.clients = {v: cls.plug_in_client(cls.bridge_for(v)) for v in (4, 6)}
        sources = cls.folder / 'sources'
        sources.mkdir()
        for name in ('kernel', 'ramdisk'):
            (sources / name).write_text(f'the {name}\n')
        endpoint = network.Endpoint(cls.bridge.gateway, 8081)
        server = cls.enterClassContext(servers.file_server(sources, endpoint))
        server.wait_until(endpoint.accepts, 'it listened')
        cls.sources = client.Images(f'{endpoint.url}/kernel', f'{endpoint.url}/ramdisk')

    @property
    def _path(self):
        name = f'ironic-kea-{self.release.version}-{self.database_kind}.json'
        return released.HERE / self.written_by / name

    @property
    def _values(self):
        return {
            'STATE_DIR': self.state_dir(),
            'HOOKS_DIR': self.release.hooks_dir,
            'PASSWORD': self.database.passwords[self.database.reader],
        }

    def kea_rows(self):
        return dump(self.database.url, _KEA_TABLES)

    def answers(self, name):
        """Return what the node's machine gets from DHCP and from the boot API."""
        mac = MACS[name]
        found = {}
        for stage, v4, v6 in (('firmware', (), ()), ('ipxe', (_IPXE_4,), (_IPXE_6,))):
            lease = self.clients[4].lease(*v4, mac=mac)
            reply = self.clients[6].lease(*v6, mac=mac)
            found[stage] = {
                'has_fixed_address': str(lease.address) == FIXED_ADDRESS,
                'next_server': lease.next_server,
                'file_4': lease.options['boot-file-name'].decode(),
                'script_4': lease.options.get(224, b'').decode(),
                'file_6': reply[dhcp6.DHCP6OptBootFileUrl].optdata.decode(),
            }
        response = client.fetch(self.api().script_url(mac))
        return found | {'status': response.status_code, 'script': response.text}

    def record(self):
        flags = ('--hooks-dir', self.release.hooks_dir)
        configurations = [
            kea.generate_config(
                self.folder / 'server',
                self.bridge_for(v),
                self.host.config_path,
                *flags,
            )
            for v in (4, 6)
        ]
        for each in configurations:
            self.start_kea(each)
        # An operator's own row, with a boot file that ours has to cover.
        operators_host = {
            'host_id': 1,
            'dhcp_identifier': {'hex': MACS['deploy'].replace(':', '')},
            'dhcp_identifier_type': 0,
            'dhcp4_subnet_id': config.subnet_id(self.bridge.subnet),
            'ipv4_address': int(ipaddress.ip_address(FIXED_ADDRESS)),
            'dhcp4_boot_file_name': 'operators.efi',
        }
        load(self.database.url, {'hosts': [operators_host]})
        self.cluster.start('ironic-netboot-combined')
        nodes = {
            name: self.api().enrol(name, self.sources, mac)
            for name, mac in MACS.items()
        }
        for operation in ('inspect', 'clean', 'deploy'):
            self.api().begin(nodes[operation], operation)
        self.api().deploy_ramdisk(nodes['run'])
        self.api().begin(nodes['idle'], 'clean')
        self.api().abort(nodes['idle'], 'clean failed')
        with contextlib.closing(hosts.HostDatabase(self.database.url, 30)) as rows:
            process.wait_for(
                lambda: rows.listing()[MACS['idle']].reservation.silenced, 'its row'
            )
        answers = {name: self.answers(name) for name in MACS if name != 'idle'}
        self.host.stop()

        root = self.host.http_root
        stored = {
            'answers': answers,
            'ironic': dump(self.ironic_database, _IRONIC_TABLES),
            'http_root': {
                str(path.relative_to(root)): [path.stat().st_mtime_ns, path.read_text()]
                for path in sorted(root.glob('*-*/*'))
            },
            'kea_rows': self.kea_rows(),
            'kea_configurations': configurations,
        }
        text = json.dumps(stored, indent=1) + '\n'
        self._path.write_text(released.with_placeholders(text, self._values))

    def restore(self):
        """Put it all back, start Kea but not Ironic, and return what was stored."""
        stored = json.loads(released.with_values(self._path.read_text(), self._values))
        load(self.ironic_database, stored['ironic'])
        load(self.database.url, stored['kea_rows'])
        for name, (modified, text) in stored['http_root'].items():
            path = self.host.http_root / name
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
            os.utime(path, ns=(modified, modified))
        for each in stored['kea_configurations']:
            [daemon] = each.values()
            daemon['hosts-database']['port'] = self.database.server.endpoint.port
            self.start_kea(each)
        return stored


class OnKea22MariaDB(_Site):
    pass


class OnKea30PostgreSQL(_Site):
    release = kea_releases.V3_0
    database_kind = kea_database.POSTGRESQL


SITES = (OnKea22MariaDB, OnKea30PostgreSQL)
