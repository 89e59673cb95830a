"""Clients with quirks get what they need, whoever wrote Kea's configuration."""

import contextlib
import ipaddress

import ddt
import sqlalchemy as sa

from ironic_netboot.kea import control
from ironic_netboot.kea import option_table
from ironic_netboot.kea.control import health
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.option_table import Type
from ironic_netboot.lab import kea
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import modes_base as base
from ironic_netboot.tests.functional.kea.modes_base import INFINIBAND_ID
from ironic_netboot.tests.functional.kea.modes_base import MAC
from ironic_netboot.tests.functional.kea.modes_base import MODES

LOADER = base.LOADER.encode()
ROUTES = bytes([16, 10, 1, 192, 0, 2, 1, 0, 192, 0, 2, 2])
# By type: a value, and its octets.
SAMPLES = {
    Type.ADDRESSES: ('192.0.2.7', bytes([192, 0, 2, 7])),
    Type.TEXT: ('some-text', b'some-text'),
    Type.DOMAINS: ('a.example,b.test', b'\1a\7example\0\1b\4test\0'),
    Type.BYTE: ('1', b'\1'),
    Type.SHORT: ('1400', (1400).to_bytes(2)),
    Type.LONG: ('70000', (70000).to_bytes(4)),
}


@kea_base.on_each_combination_crossed
@ddt.ddt
class TestClients(base.ModesTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.client = cls.enterClassContext(wire.Client4(cls.bridge))

    def serve(self, mode, options=None):
        return self.enterContext(self.server(mode, options=options))

    def script(self, answer):
        """iPXE expands a provider's boot file from another option."""
        name = answer.text(67)
        return (answer.options[224] if name == b'${224:string}' else name).decode()

    @ddt.data(*MODES)
    def test_a_rom_that_reads_up_to_a_zero(self, mode):
        self.serve(mode)
        answer = self.client.lease(MAC, wire.BIOS)
        self.assertEqual(LOADER, answer.as_a_rom_reads(67))
        self.assertEqual(base.TFTP.encode(), answer.as_a_rom_reads(66))

    @ddt.data('static', 'provider')
    def test_http_firmware_that_reads_up_to_a_zero(self, mode):
        self.serve(mode)
        answer = self.client.lease(MAC, wire.HTTP)
        self.assertEqual(b'http://files:8080/snponly.efi', answer.as_a_rom_reads(67))

    @ddt.data('converted', 'neutron')
    def test_a_switch_that_reads_only_the_option_still_gets_it(self, mode):
        self.serve(mode)
        self.assertEqual(LOADER, self.client.lease(MAC).options[67])

    @ddt.data(*MODES)
    def test_a_small_ipxe_gets_the_full_loader_once(self, mode):
        self.serve(mode)
        no_http = wire.IPXE | {175: b'\x15\1\1\x18\1\1'}
        for rom in (wire.SMALL_IPXE, no_http):
            self.assertEqual(LOADER, self.client.lease(MAC, rom).text(67))
        self.assertEqual(base.SCRIPT, self.script(self.client.lease(MAC, wire.IPXE)))

    def test_a_script_over_https_needs_an_ipxe_that_has_that(self):
        flags = (*self.network_flags(self.bridge), '--root-script-url', 'https://a/b')
        built = self.command('https', *flags).json()
        with kea.Server(self.folder / 'https', built, self.release):
            with_tls = wire.IPXE | {175: wire.IPXE[175] + b'\x14\1\1'}
            files = [self.client.lease(MAC, e).text(67) for e in (wire.IPXE, with_tls)]
        self.assertEqual([LOADER, b'https://a/b'], files)

    @ddt.data(*MODES)
    def test_infiniband(self, mode):
        server = self.server(mode)
        if mode == 'provider':
            self.fix_address_in_database()
        self.enterContext(server)
        firmware = self.client.lease(None, wire.BIOS | {61: INFINIBAND_ID})
        ipxe = self.client.lease(None, wire.IPXE | {61: INFINIBAND_ID})
        self.assertEqual(
            [(wire.ACK, '192.0.2.22')] * 2,
            [(each.kind, str(each.address)) for each in (firmware, ipxe)],
        )
        self.assertEqual((LOADER, base.SCRIPT), (firmware.text(67), self.script(ipxe)))

        stages = (
            {},
            {61: b'\1' + bytes.fromhex(MAC.replace(':', ''))},
            {61: b'\xff123456'},
        )
        held = {self.client.lease(MAC, each).address for each in stages}
        self.assertEqual(1, len(held))
        if mode != 'neutron':
            # All come from one pool.
            for number in range(2, 6):
                held.add(
                    self.client.lease(None, {61: wire.infiniband_id(number)[0]}).address
                )
                held.add(self.client.lease(f'52:54:00:bb:00:0{number}').address)
            self.assertEqual(9, len(held))
            self.assertGreaterEqual(min(held), self.bridge.subnet[100])
        if mode == 'provider':
            client = control.Client([server.url])
            [status] = health.survey(client, (4,))
            self.assertEqual((1, 10), (status.subnets, status.leases))
            [lease] = leases.of_macs(
                client, [base.INFINIBAND_MAC], [4], client_ids=[INFINIBAND_ID.hex(':')]
            )
            self.assertEqual(
                (firmware.address, base.INFINIBAND_MAC), (lease.address, lease.mac)
            )
            self.check_its_rows_go_but_for_the_fixed_address()

    def fix_address_in_database(self):
        """As the manual says: in the global row of its DUID."""
        engine = sa.create_engine(self.database.url, poolclass=sa.NullPool)
        with engine.begin() as connection:
            address = int(ipaddress.ip_address('192.0.2.22'))
            its_row = tables.identified(tables.BY_DUID, [INFINIBAND_ID[5:]])
            connection.execute(
                tables.hosts.update().where(its_row).values(ipv4_address=address)
            )

    def check_its_rows_go_but_for_the_fixed_address(self):
        with contextlib.closing(hosts.HostDatabase(self.database.url, 30)) as rows:
            for macs in (None, [base.INFINIBAND_MAC]):
                self.assertTrue(rows.listing(macs)[base.INFINIBAND_MAC].intact)
            rows.remove([base.INFINIBAND_MAC])
        ipxe = self.client.lease(None, wire.IPXE | {61: INFINIBAND_ID})
        self.assertEqual(
            ('192.0.2.22', 'http://static/'), (str(ipxe.address), self.script(ipxe))
        )

    @ddt.data(*MODES[1:])
    def test_options_that_need_encoding(self, mode):
        routes = '10.1.0.0/16,192.0.2.1,0.0.0.0/0,192.0.2.2'
        for vendor, octets in (
            ('Raspberry Pi Boot', None),
            ('06:01:08:ff', b'\6\1\x08\xff'),
        ):
            options = {
                '43': vendor,
                '119': 'a.example,b.test',
                '121': routes,
                '249': routes,
            }
            with self.server(mode, options=options):
                found = self.client.lease(MAC).options
            self.assertEqual(
                [octets or vendor.encode(), SAMPLES[Type.DOMAINS][1], ROUTES, ROUTES],
                [found.get(int(code)) for code in options],
            )

    @ddt.data(*MODES[1:])
    def test_every_option_that_all_take(self, mode):
        # One that asks for 108 gets no address, and Kea sends 12 by a host's name.
        rows = [
            row
            for row in option_table.V4
            if row.is_further_option and row.name and row.type in SAMPLES
            if row.code not in (12, 108)
        ]
        self.assertGreater(len(rows), 40)
        self.serve(mode, {str(row.code): SAMPLES[row.type][0] for row in rows})
        found = self.client.lease(MAC, {55: bytes(row.code for row in rows)}).options
        self.assertEqual(
            {row.code: SAMPLES[row.type][1] for row in rows},
            {row.code: found.get(row.code) for row in rows},
        )
