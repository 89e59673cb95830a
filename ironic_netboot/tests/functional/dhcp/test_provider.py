"""Real Ironic with Kea as its DHCP provider, as DHCP clients see it."""

import contextlib
import fcntl
import json
import os
import sqlite3
import types

import ddt
from ironic.common import exception as ironic_exception
from oslo_config import fixture as config_fixture
from scapy.layers import dhcp
from scapy.layers import dhcp6
import sqlalchemy as sa

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import kea as provider
from ironic_netboot.kea import config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base

SITE = {4: '192.0.2.5', 6: '2001:db8::5'}
CONDUCTOR = {4: '192.0.2.11', 6: '2001:db8::11'}
LOADERS = 'http://loaders.example/efi'
FILES = 'http://conductor.example'
API_6 = 'http://[2001:db8::6]:6385'
# What the static classes name, so that no answer of theirs passes for a node's own.
DISCOVERY = 'http://static.example/discovery.ipxe'
STATIC_TFTP = {4: '192.0.2.9', 6: '2001:db8::9'}

_GET_MAC = 0x8927

IPXE_4 = ('user_class', b'iPXE')
IPXE_6 = dhcp6.DHCP6OptUserClass(userclassdata=[dhcp6.USER_CLASS_DATA(data=b'iPXE')])


def static_flags(version):
    return (
        *('--root-script-url', DISCOVERY, '--tftp-server', STATIC_TFTP[version]),
        *('--loader-url', 'http://static.example'),
    )


def first_message(mac, version, number):
    """Return a DISCOVER or a SOLICIT, and where to send it."""
    if version == 4:
        chaddr = bytes.fromhex(mac.replace(':', ''))
        head = dhcp.BOOTP(chaddr=chaddr, flags=0x8000, xid=number)
        options = dhcp.DHCP(options=[('message-type', 'discover'), 'end'])
        return bytes(head / options), ('255.255.255.255', 67)
    duid = dhcp6.DHCP6OptClientId(duid=dhcp6.DUID_LL(lladdr=mac))
    solicit = dhcp6.DHCP6_Solicit(trid=number) / duid / dhcp6.DHCP6OptIA_NA()
    return bytes(solicit), ('ff02::1:2', 547)


def expanded(name, variables):
    """Do as iPXE does with a boot file that names another option."""
    return variables[name]() if name in variables else name


class ProviderTestCase(kea_base.KeaTestCase, base.ClusterTestCase):
    versions = (4, 6)
    settings = {}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        database = cls.start_database()
        sockets = [config.control_socket(cls.state_dir(), v) for v in cls.versions]
        settings = {
            'DEFAULT': {
                'my_ipv6': CONDUCTOR[6],
                'enabled_boot_interfaces': 'ipxe,http-ipxe,pxe,http',
            },
            'deploy': {'http_url': FILES},
            'dhcp': {'dhcp_provider': 'kea'},
            'netboot': {'extra_root_urls': API_6},
            'pxe': {'tftp_server': CONDUCTOR[4]},
            'kea': {
                'urls': ','.join(f'unix://{each}' for each in sockets),
                'hosts_connection': database.url,
                'readonly_hosts_connection': database.reader_url,
                'tftp_server': SITE[4],
                'tftp_server_v6': SITE[6],
                'loader_url': LOADERS,
                'sync_interval': 1,
            },
        }
        cls.make_cluster('none', host.merge(settings, cls.settings), cls.bridge)
        cls.host = cls.cluster.add_host()
        cls.host.start()
        cls.clients = {}
        for version in cls.versions:
            bridge = cls.bridge_for(version)
            flags = (*static_flags(version), '--hooks-dir', cls.release.hooks_dir)
            cls.start_kea(
                kea.generate_config(
                    cls.folder / 'server', bridge, cls.host.config_path, *flags
                )
            )
            cls.clients[version] = cls.plug_in_client(bridge)
        # Both clients have this address, and only one should get DHCPv6's answers.
        hardware = fcntl.ioctl(cls.clients[6].host, _GET_MAC, b'eth0'.ljust(40, b'\0'))
        network.ip(
            f'neighbour replace fe80::c dev {cls.bridge.name} '
            f'lladdr {hardware[18:24].hex(":")}'
        )
        cls.host.wait()
        cls.rows = hosts.HostDatabase(database.url, timeout=30)
        cls.addClassCleanup(cls.rows.close)
        cls.script = f'{cls.host.api.url}/v1/boot/boot.ipxe'

    def script_4(self, mac):
        lease = self.clients[4].lease(IPXE_4, mac=mac)
        return expanded(
            lease.options['boot-file-name'].decode(),
            {'${224:string}': lambda: lease.options[224].decode()},
        )

    def boot_file_6(self, mac, *options):
        reply = self.clients[6].lease(*options, mac=mac)

        def private():
            layers = reply.iterpayloads()
            [option] = [x for x in layers if getattr(x, 'optcode', 0) == 65001]
            return option.data.decode()

        return expanded(
            reply[dhcp6.DHCP6OptBootFileUrl].optdata.decode(),
            {'${netX.dhcpv6/65001:string}': private},
        )

    def wait_for_row(self, mac, present=True):
        def settled():
            stored = self.rows.listing().get(mac)
            return bool(stored and stored.intact) if present else stored is None

        process.wait_for(settled, f'the row of {mac} to come or go')

    def in_kea_database(self, *statements):
        engine = sa.create_engine(self.database.url)
        self.addCleanup(engine.dispose)
        with engine.begin() as connection:
            for statement in statements:
                connection.execute(sa.text(statement))


@kea_base.on_each_combination
@ddt.ddt
class ProviderTest(ProviderTestCase):
    @ddt.data(
        ('ipxe', 'snponly.efi', f'tftp://[{SITE[6]}]/snponly.efi', SITE[4]),
        ('pxe', 'bootx64.efi', f'tftp://[{CONDUCTOR[6]}]/bootx64.efi', CONDUCTOR[4]),
        ('http-ipxe', f'{LOADERS}/snponly.efi', f'{LOADERS}/snponly.efi', None),
        ('http', f'{FILES}/bootx64.efi', f'{FILES}/bootx64.efi', None),
    )
    @ddt.unpack
    def test_boot_interface(self, interface, loader_4, loader_6, tftp_server):
        node = self.waiting_node(boot_interface=interface)

        lease = self.clients[4].lease(mac=node.mac, asked_for=(66, 67, 150))
        self.assertEqual(loader_4.encode(), lease.options['boot-file-name'])
        self.assertEqual(loader_6, self.boot_file_6(node.mac))
        if tftp_server:
            self.assertEqual(tftp_server, lease.next_server)
            self.assertEqual(tftp_server.encode(), lease.options['tftp_server_name'])
            self.assertEqual(tftp_server, lease.options['tftp_server_address'])
        else:
            self.assertEqual(b'HTTPClient', lease.options['vendor_class_id'])
            reply = self.clients[6].lease(mac=node.mac)
            self.assertIn(b'HTTPClient', bytes(reply[dhcp6.DHCP6OptVendorClass]))
        if 'ipxe' in interface:
            self.assertEqual(self.script, self.script_4(node.mac))
            self.assertEqual(
                f'{API_6}/v1/boot/boot.ipxe', self.boot_file_6(node.mac, IPXE_6)
            )

    def test_grubs_files_are_named_after_the_leases(self):
        node = self.enrol(boot_interface='pxe')
        leased = {
            str(self.clients[4].lease(mac=node.mac).address),
            self.clients[6].lease(mac=node.mac)[dhcp6.DHCP6OptIAAddress].addr,
        }
        self.clients[4].lease()
        self.api().begin(node, 'inspect')
        links = (self.host.folder / 'tftp').glob('*.conf')
        own = {x.stem for x in links if x.resolve().parent.name == node.uuid}
        self.assertEqual(leased, own - {node.mac})

    def test_one_bad_port_among_good_ones(self):
        node, bad_mac = self.enrol(), client.random_mac()
        self.api().add_port(node, bad_mac)
        [bad_port] = self.api().request('GET', f'ports?address={bad_mac}')['ports']
        info = {'netboot_dhcp': {'format': 1, 'options': {'4/150': 'a,b'}}}
        path = self.cluster.folder / 'ironic.sqlite'
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as db, db:
            db.execute(
                'UPDATE ports SET internal_info = ? WHERE address = ?',
                (json.dumps(info), bad_mac),
            )

        with self.assertRaisesRegex(exception.LabError, bad_port['uuid'] + '.*150'):
            self.api().begin(node, 'clean')

        # A later pass gets past the bad node, and writes nothing for it either.
        other = self.waiting_node()
        self.rows.remove([other.mac])
        self.wait_for_row(other.mac)
        self.assertEqual(self.script, self.script_4(other.mac))
        for mac in (node.mac, bad_mac):
            self.assertEqual(DISCOVERY, self.script_4(mac))

    def test_rows_go_with_the_operation_and_with_the_port(self):
        inspected, deployed = self.waiting_node(), self.waiting_node(None, 'deploy')
        self.assertEqual(self.script, self.script_4(deployed.mac))
        self.api().abort(inspected, 'inspect failed')
        self.api().move(deployed, 'deleted', 'available')
        for node in (inspected, deployed):
            self.assertEqual(DISCOVERY, self.script_4(node.mac))

        node = self.waiting_node()
        self.api().request('PUT', f'nodes/{node.uuid}/maintenance', {})
        [port] = self.api().request('GET', f'ports?address={node.mac}')['ports']
        self.api().request('DELETE', f'ports/{port["uuid"]}')
        self.wait_for_row(node.mac, present=False)
        self.assertEqual(DISCOVERY, self.script_4(node.mac))

    def test_lost_rows_come_back(self):
        node = self.waiting_node()
        self.in_kea_database(
            *(f'DELETE FROM {x}' for x in ('dhcp4_options', 'dhcp6_options', 'hosts'))
        )
        self.wait_for_row(node.mac)
        self.assertEqual(self.script, self.script_4(node.mac))

    def test_a_database_restart(self):
        waiting, refused = self.waiting_node(), self.enrol()
        self.database.server.stop()
        try:
            with self.assertRaises(exception.LabError) as caught:
                self.api().begin(refused, 'clean')
        finally:
            self.database.server.start()
        self.assertIn(str(self.database.server.endpoint), str(caught.exception))
        for password in self.database.passwords.values():
            self.assertNotIn(password, str(caught.exception) + self.host.ironic.log())

        for node in (waiting, self.waiting_node()):
            process.wait_for(
                lambda mac=node.mac: self.script_4(mac) == self.script,
                'Kea to read its database again',
            )
            self.assertIn(SITE[6], self.boot_file_6(node.mac))


@kea_base.on_each_combination_crossed
class FilterTest(ProviderTestCase):
    settings = {
        'kea': {'inspection_filter': True},
        'inspector': {'require_managed_boot': False},
    }

    def assert_answered(self, expected, mac, versions=None):
        """For silence, exchanges with a node that Kea must answer are the clock."""
        octets = bytes.fromhex(mac.replace(':', ''))
        for version in versions or self.versions:
            wire, heard = self.clients[version].host, b''
            wire.settimeout(30)
            for asker in (mac, *[self.active.mac] * 3):
                mark = os.urandom(3)
                wire.sendto(*first_message(asker, version, int.from_bytes(mark)))
                # Kea's threads can overtake each other, so await an answer that is due.
                while (expected or asker != mac) and mark not in heard:
                    heard += wire.recv(4096)
            self.assertEqual(expected, octets in heard)

    def wait_until_the_switch_is_shut(self, stranger):
        process.wait_for(
            lambda: not self.rows.answers_unknown(), 'a pass to close the filter'
        )
        self.assert_answered(self.release.version < '3', stranger, [4])
        self.assert_answered(True, stranger, [6])

    def test_who_is_answered(self):
        stranger = dhcp_client.new_mac()
        self.active = self.enrol()
        self.api().adopt(self.active)
        # With no kernel to boot, Ironic leaves an inspection's boot to the site.
        idle = self.enrol(driver_info={'deploy_kernel': None})
        self.wait_for_row(idle.mac)
        self.wait_until_the_switch_is_shut(stranger)
        self.assert_answered(False, idle.mac)

        self.api().begin(idle, 'inspect')
        self.assertIs(
            False,
            self.api().show(idle)['driver_internal_info']['inspector_manage_boot'],
        )
        for mac in (idle.mac, stranger):
            self.assert_answered(True, mac)
            self.assertEqual(DISCOVERY, self.script_4(mac))

        self.api().abort(idle, 'inspect failed')
        self.assert_answered(False, idle.mac)
        busy = self.waiting_node(None, 'clean')
        self.assertEqual(self.script, self.script_4(busy.mac))
        self.wait_until_the_switch_is_shut(stranger)


@kea_base.on_each_release
class PairTest(kea_base.KeaTestCase):
    def start_pair(self):
        ironic_conf = self.folder / 'ironic.conf'
        ironic_conf.touch()
        flags = ['--ha-mode', 'hot-standby', '--hooks-dir', self.release.hooks_dir]
        for name in 'ab':
            flags += ['--ha-peer', f'{name}={network.Endpoint("127.0.0.1").url}']
        for number, name in ((3, 'a'), (4, 'b')):
            configuration = kea.generate_config(
                *(self.folder / name, self.bridge, ironic_conf),
                *(*static_flags(4), *flags, '--ha-name', name),
                *('--listen-address', self.bridge.host_address(number)),
            )
            yield self.start_kea(configuration, name)

    def test_addresses_with_one_server_killed_and_then_both(self):
        pair = list(self.start_pair())
        for server in pair:
            server.wait_until(
                lambda server=server: (
                    server.ask('ha-heartbeat')['arguments']['state'] == 'hot-standby'
                ),
                'it had met its partner',
            )
        self.enterContext(config_fixture.Config(CONF)).config(
            group='kea', urls=[each.url for each in pair], retries=0
        )
        api, mac = provider.KeaDHCPApi(), dhcp_client.new_mac()
        port = types.SimpleNamespace(uuid='port-1', address=mac)
        task = types.SimpleNamespace(ports=[port], portgroups=[])
        self.assertEqual([], api.get_ip_addresses(task))
        address = str(self.plug_in_client().lease(mac=mac).address)
        self.assertEqual([address], api.get_ip_addresses(task))

        pair[0].kill()
        self.assertEqual([address], api.get_ip_addresses(task))

        pair[1].kill()
        with self.assertRaises(ironic_exception.FailedToGetIPAddressOnPort) as caught:
            api.get_ip_addresses(task)
        for part in ('port-1', *(str(each.control_socket) for each in pair)):
            self.assertIn(part, str(caught.exception))
