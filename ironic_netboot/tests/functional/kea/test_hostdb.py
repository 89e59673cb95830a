"""Reservations in a real database, as real Kea serves them to DHCP clients."""

from concurrent import futures
import contextlib
import dataclasses
import ipaddress
import itertools
import multiprocessing
import os
import pathlib
import shutil
import signal
from unittest import mock

from scapy.layers import dhcp6
import sqlalchemy as sa

from ironic_netboot.kea.hostdb import admin
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import ledger
from ironic_netboot.kea.hostdb.reservations import Boot
from ironic_netboot.kea.hostdb.reservations import InvalidReservation
from ironic_netboot.kea.hostdb.reservations import Option
from ironic_netboot.kea.hostdb.reservations import Reservation
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.dhcp_client import new_mac
from ironic_netboot.tests.functional.kea import hosts_base
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import test_config as wire
from ironic_netboot.tests.functional.kea.hosts_base import SITE
from ironic_netboot.tests.functional.kea.hosts_base import ipxe_reservation

SETTING_4 = '${224:string}'
SETTING_6 = '${netX.dhcpv6/65001:string}'


def script6(reply):
    option = reply.getlayer(dhcp6.DHCP6OptUnknown)
    return option and option.optcode == 65001 and option.data.decode()


def numbered(mac, number):
    return ipxe_reservation(mac, f'round{number}', f'192.0.2.{10 + number}', mac)


def update_all(url, macs, progress):
    database = hosts.HostDatabase(url, timeout=60)
    for position, mac in enumerate(macs):
        progress.value = position
        database.apply([numbered(mac, 1)])
    database.close()


@kea_base.on_each_combination
class TestHosts(hosts_base.HostsTestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.start_site()

    def setUp(self):
        self.mac = new_mac()

    def lease4(self, *options, mac=None, **arguments):
        return self.clients[4].lease(*options, mac=mac or self.mac, **arguments)

    def lease6(self, *options, mac=None, **arguments):
        return self.clients[6].lease(*options, mac=mac or self.mac, **arguments)

    def assert_boots(self, wanted, address4=None, address6=None):
        """Both stages get their file, on both IP versions."""
        mac, v4, v6 = wanted.mac, wanted.v4, wanted.v6
        firmware = self.lease4(wire.arch4(7), mac=mac)
        self.assertEqual(
            (v4.loader, v4.next_server), (wire.boot4(firmware)[1], firmware.next_server)
        )
        ipxe = self.lease4(wire.arch4(7), wire.IPXE_OPTION, mac=mac)
        self.assertEqual((SETTING_4, SETTING_4, None), wire.boot4(ipxe))
        self.assertEqual(v4.script_url.encode(), ipxe.options[224])
        firmware6 = self.lease6(wire.arch6(7), mac=mac)
        self.assertEqual((v6.loader, None), wire.boot6(firmware6))
        ipxe6 = self.lease6(wire.IPXE_6, mac=mac)
        self.assertEqual(
            (SETTING_6, v6.script_url), (wire.boot6(ipxe6)[0], script6(ipxe6))
        )
        if address4:
            self.assertEqual({address4}, {str(firmware.address), str(ipxe.address)})
        if address6:
            self.assertEqual({address6}, set(map(wire.address6, (firmware6, ipxe6))))

    def assert_site_boot(self, mac):
        self.assertEqual('site,64.efi', self.lease4(wire.arch4(7), mac=mac).file)
        ipxe = self.lease4(wire.IPXE_OPTION, mac=mac)
        self.assertEqual((f'{SITE[4]}/root.ipxe',) * 2, wire.boot4(ipxe)[:2])
        ipxe6 = self.lease6(wire.IPXE_6, mac=mac)
        self.assertEqual(f'{SITE[6]}/root.ipxe', wire.boot6(ipxe6)[0])

    def assert_silent(self, mac, versions=(4, 6)):
        """Kea counts the packet as dropped, so this need not wait out a silence."""
        for version in versions:
            server = self.servers[version]
            name = f'pkt{version}-receive-drop'

            def dropped(server=server, name=name):
                answer = server.ask('statistic-get', {'name': name})
                return answer['arguments'][name][0][0]

            def send(host, request, destination, _, dropped=dropped):
                before = dropped()
                host.sendto(bytes(request), destination)
                process.wait_for(lambda: dropped() > before, 'a drop', timeout=10)
                raise TimeoutError

            with (
                mock.patch.object(dhcp_client, '_ask', send),
                self.assertRaises(TimeoutError),
            ):
                self.clients[version].lease(mac=mac)

    def test_one_mac_gets_two_boot_files_until_it_is_removed(self):
        before = self.dump()
        wanted = ipxe_reservation(self.mac)
        self.hosts.apply([wanted])
        self.assert_boots(wanted)
        self.assert_site_boot(new_mac())
        stored = self.hosts.listing()[self.mac]
        self.assertEqual((wanted, True), (stored.reservation, stored.intact))
        self.hosts.remove([self.mac])
        self.assert_site_boot(self.mac)
        self.assertEqual(before, self.dump())

    def test_tftp_options_and_further_ones(self):
        text = "a,b\\c'); DROP TABLE hosts; --"
        v4 = Boot(
            tftp_server_name='tftp.example',
            tftp_server_address='192.0.2.9',
            options=(Option.parse(4, 17, text), Option.parse(4, 6, '192.0.2.7')),
        )
        v6 = Boot(options=(Option.parse(6, 23, '2001:db8::7, [2001:db8::8]'),))
        wanted = Reservation(self.mac, text, v4, v6, note={text: '\0\u2603\U0001f600'})
        self.hosts.apply([wanted])
        options = self.lease4(asked_for=[6, 17, 66, 150]).options
        self.assertEqual(
            [text.encode(), '192.0.2.7', b'tftp.example', '192.0.2.9'],
            [
                options[name]
                for name in (
                    'root_disk_path',
                    'name_server',
                    'tftp_server_name',
                    'tftp_server_address',
                )
            ],
        )
        servers = self.lease6()[dhcp6.DHCP6OptDNSServers].dnsservers
        self.assertEqual(['2001:db8::7', '2001:db8::8'], servers)
        self.assertEqual(wanted, self.hosts.listing([self.mac])[self.mac].reservation)

    def test_uefi_http_gets_a_url_and_the_vendor_class(self):
        url = 'http://conductor/own.efi'
        own, by_tftp = self.mac, new_mac()
        http = Boot(url, 'http://conductor/boot.ipxe', http=True)
        self.hosts.apply(
            [Reservation(own, v4=http, v6=http), ipxe_reservation(by_tftp)]
        )
        site = {version: f'{SITE[version]}/site,64.efi' for version in (4, 6)}
        for mac, urls in ((own, {4: url, 6: url}), (by_tftp, site), (new_mac(), site)):
            lease = self.lease4(wire.arch4(16), mac=mac)
            field, option, vendor = wire.boot4(lease)
            self.assertEqual((urls[4], 'HTTPClient'), (option or field, vendor))
            reply = self.lease6(wire.arch6(16), mac=mac)
            self.assertEqual((urls[6], (343, b'HTTPClient')), wire.boot6(reply))
        # The site has no class for this architecture: all comes from the row.
        self.assertEqual(
            (url, 'HTTPClient'), wire.boot4(self.lease4(wire.arch4(28)))[1:]
        )
        self.assertEqual(
            (url, (343, b'HTTPClient')), wire.boot6(self.lease6(wire.arch6(28)))
        )

    def test_dhcpv6_client_that_names_no_architecture(self):
        wanted = ipxe_reservation(self.mac)
        self.hosts.apply([wanted])
        self.assertEqual(wanted.v6.loader, wire.boot6(self.lease6())[0])
        self.hosts.apply([dataclasses.replace(wanted, v6=None)])
        self.assertEqual(
            'tftp://[2001:db8::5]/site,64.efi', wire.boot6(self.lease6())[0]
        )

    def test_two_addresses_for_one_mac_of_which_one_is_fixed(self):
        self.add_host(
            self.mac, None, '2001:db8::20', dhcp6_subnet_id=self.subnet_ids[6]
        )
        wanted = ipxe_reservation(self.mac)
        self.hosts.apply([wanted])
        replies = [self.lease6(wire.arch6(7), iaid=iaid) for iaid in (1, 2)]
        first, second = map(wire.address6, replies)
        self.assertEqual('2001:db8::20', first)
        self.assertGreaterEqual(ipaddress.ip_address(second).packed[-1], 60)
        self.assertEqual([(wanted.v6.loader, None)] * 2, list(map(wire.boot6, replies)))

    def test_old_rom_reads_only_the_file_field_and_does_not_loop(self):
        self.hosts.apply(
            [Reservation(self.mac, v4=Boot('pxelinux.0', None, '192.0.2.9'))]
        )
        rom = self.lease4(asked_for=[1])
        self.assertEqual(('pxelinux.0', '192.0.2.9'), (rom.file, rom.next_server))
        self.assertEqual('pxelinux.0', self.lease4(wire.IPXE_OPTION).file)
        self.hosts.apply([ipxe_reservation(self.mac)])
        self.assertEqual('site.kpxe', self.lease4(asked_for=[1]).file)
        ipxe = self.lease4(wire.IPXE_OPTION, asked_for=[1])
        self.assertEqual(
            (SETTING_4, b'http://conductor/own,1.ipxe'), (ipxe.file, ipxe.options[224])
        )

    def test_one_bad_port_leaves_the_node_as_it_was(self):
        bad = new_mac()
        self.add_host(bad, dhcp6_subnet_id=0, dhcp6_client_classes='c' * 250)
        old = ipxe_reservation(self.mac)
        self.hosts.apply([old])
        before = self.dump()
        with self.assertRaisesRegex(InvalidReservation, f'{bad}: dhcp6_client_classes'):
            self.hosts.apply(ipxe_reservation(mac, 'new') for mac in (self.mac, bad))
        self.assertEqual(before, self.dump())
        self.assert_boots(old)

    def check_operators_row(self, subnet4, subnet6, number):
        address4, address6 = f'192.0.2.{number}', f'2001:db8::{number}'
        host = self.add_host(
            *(self.mac, address4, address6),
            dhcp4_subnet_id=subnet4,
            dhcp6_subnet_id=subnet6,
            hostname='theirs',
            dhcp4_client_classes='rack1, gold',
            dhcp6_client_classes='',
            dhcp4_next_server=int(ipaddress.ip_address('192.0.2.77')),
            dhcp4_boot_file_name='theirs.0',
            user_context='{ "owner":  "them" }',
        )
        self.add_option(host, 4, 67, 'theirs.0')
        self.add_option(host, 4, 66, 'theirs.example', space=None)
        self.add_option(host, 4, 6, '192.0.2.53')
        self.add_option(host, 6, 59, 'tftp://theirs/0')
        before = self.dump()

        for name in ('first', 'second'):
            wanted = ipxe_reservation(self.mac, name)
            self.hosts.apply([wanted])
            self.assert_boots(wanted, address4, address6)
        options = self.lease4().options
        self.assertEqual(
            ('192.0.2.53', b'192.0.2.9'),
            (options['name_server'], options['tftp_server_name']),
        )
        self.hosts.apply([Reservation(self.mac, silenced=True)])
        self.assert_silent(self.mac)

        self.hosts.apply([wanted])
        self.hosts.remove([self.mac])
        self.assertEqual(before, self.dump())
        lease = self.lease4()
        self.assertEqual(('theirs.0', 'theirs.0', None), wire.boot4(lease))
        self.assertEqual(address4, str(lease.address))

    def test_operators_global_row(self):
        self.check_operators_row(0, 0, 30)

    def test_operators_row_in_a_subnet(self):
        self.check_operators_row(self.subnet_ids[4], self.subnet_ids[6], 31)

    def test_operators_row_by_duid(self):
        self.add_host(
            *(f'00030001{self.mac}', None, '2001:db8::32'),
            dhcp_identifier_type=1,
            dhcp6_subnet_id=0,
        )
        self.hosts.apply([Reservation(self.mac)])
        self.assertEqual('2001:db8::32', wire.address6(self.lease6()))

    def test_what_the_operator_adds_to_our_rows_outlives_them(self):
        wanted = ipxe_reservation(self.mac)
        self.hosts.apply([wanted])
        key = bytes.fromhex(self.mac.replace(':', ''))
        self.sql(
            'UPDATE hosts SET ipv4_address = :address, '
            "dhcp4_boot_file_name = 'late.0', "
            "dhcp4_client_classes = CONCAT(dhcp4_client_classes, ', gold') "
            'WHERE dhcp_identifier = :key AND dhcp4_subnet_id = 0',
            address=int(ipaddress.ip_address('192.0.2.33')),
            key=key,
        )
        mine = 'FROM hosts WHERE dhcp_identifier = :key'
        [(host,)] = self.sql(f'SELECT host_id {mine} AND dhcp6_subnet_id = 0', key=key)
        self.add_address6(host, '2001:db8::33')
        self.assertFalse(self.hosts.listing()[self.mac].intact)
        self.hosts.apply([wanted])
        self.assert_boots(wanted, '192.0.2.33', '2001:db8::33')

        self.hosts.remove([self.mac])
        columns = 'dhcp4_client_classes, dhcp4_boot_file_name, dhcp4_next_server'
        self.assertEqual(
            [('gold', 'late.0', None, None), (None,) * 4],
            self.sql(
                f'SELECT {columns}, user_context {mine} ORDER BY host_id', key=key
            ),
        )
        self.assertEqual('192.0.2.33', str(self.lease4().address))
        self.assertEqual('2001:db8::33', wire.address6(self.lease6()))

    def test_listing_shows_rows_that_were_hidden_or_lost(self):
        wanted = ipxe_reservation(self.mac)
        key = bytes.fromhex(self.mac.replace(':', ''))
        mine = 'FROM hosts WHERE dhcp_identifier = :key'
        self.hosts.apply([wanted])
        for damage in (
            lambda: self.sql(f'DELETE {mine} AND dhcp6_subnet_id = 0', key=key),
            lambda: self.sql(
                f'DELETE FROM dhcp4_options WHERE host_id IN (SELECT host_id {mine})',
                key=key,
            ),
            lambda: self.add_host(self.mac, dhcp4_subnet_id=self.subnet_ids[4]),
        ):
            damage()
            seen = self.hosts.listing()
            self.assertFalse(seen[self.mac].intact)
            self.assertTrue(self.hosts.compare_and_set(seen, [wanted]))
            self.assertTrue(self.hosts.listing()[self.mac].intact)
            self.assert_boots(wanted)

    def test_compare_and_set_never_overwrites_a_newer_write(self):
        other = Reservation(new_mac())
        wanted, stale = ipxe_reservation(self.mac), Reservation(self.mac, silenced=True)
        # A MAC that was absent, then one that is written again with the same content.
        for _ in range(2):
            seen = self.hosts.listing()
            self.hosts.apply([wanted])
            before = self.dump()
            self.assertFalse(self.hosts.compare_and_set(seen, [other, stale]))
            self.assertFalse(self.hosts.compare_and_set(seen, remove=[self.mac]))
            self.assertEqual(before, self.dump())
        seen = self.hosts.listing()
        self.assertTrue(self.hosts.compare_and_set(seen, [other], remove=[self.mac]))
        self.assertFalse(self.hosts.compare_and_set(seen, [stale]))
        self.assertEqual([other.mac], list(self.hosts.listing([self.mac, other.mac])))

    def test_a_mac_that_has_passed_to_another_node_is_not_removed(self):
        self.hosts.apply([Reservation(self.mac, 'new')])
        self.hosts.remove([self.mac, new_mac()], node='old')
        self.assertIn(self.mac, self.hosts.listing())
        self.hosts.remove([self.mac], node='new')
        self.assertNotIn(self.mac, self.hosts.listing())

    def test_writers_of_the_same_macs_take_turns(self):
        macs = [self.mac, new_mac()]
        self.add_host(self.mac, dhcp4_subnet_id=0, dhcp4_boot_file_name='theirs.0')
        before = self.dump()

        def write(number):
            order = macs[:: 1 if number % 2 else -1]
            self.hosts.apply(numbered(mac, number) for mac in order)
            self.hosts.remove(order if number % 3 else [])

        with futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(12)))
        self.hosts.remove(macs)
        self.assertEqual(before, self.dump())

    def test_silence_and_the_switch_for_unknown_machines(self):
        known, fixed, unknown = new_mac(), new_mac(), new_mac()
        self.add_host(
            fixed,
            dhcp4_subnet_id=self.subnet_ids[4],
            dhcp6_subnet_id=self.subnet_ids[6],
        )
        self.hosts.apply([Reservation(self.mac, silenced=True), Reservation(known)])
        self.addCleanup(self.hosts.set_answers_unknown, True)
        for answer in (False, True):
            self.hosts.set_answers_unknown(answer)
            self.assertEqual(answer, self.hosts.answers_unknown())
            self.assert_site_boot(known)
            self.assert_site_boot(fixed)
            self.assert_silent(self.mac)
            if answer or self.release.version < '3':
                self.assert_site_boot(unknown)
                continue
            self.assert_silent(unknown, versions=[4])
            for kind in (wire.arch6(7), wire.arch6(16), wire.IPXE_6):
                reply = self.lease6(kind, mac=unknown)
                self.assertIn(dhcp6.DHCP6OptIAAddress, reply)
                self.assertNotIn(dhcp6.DHCP6OptBootFileUrl, reply)
        self.hosts.apply([Reservation(self.mac)])
        self.assert_site_boot(self.mac)

    def test_four_processes_update_400_nodes_while_clients_ask(self):
        macs = [new_mac() for _ in range(400)]
        shares = [macs[number::4] for number in range(4)]
        for mac in shares[0][::4]:
            self.add_host(
                mac,
                dhcp4_subnet_id=self.subnet_ids[4],
                dhcp6_subnet_id=self.subnet_ids[6],
            )
        self.hosts.apply(numbered(mac, 0) for mac in macs)
        self.addCleanup(self.hosts.remove, macs)
        self.lease4(), self.lease6()
        rounds = [numbered(self.mac, number) for number in (0, 1)]
        whole4 = [(r.v4.loader, r.v4.script_url, r.v4.next_server) for r in rounds]
        whole6 = [(r.v6.loader, r.v6.script_url) for r in rounds]

        def ask_once(host, request, destination, read_answer):
            host.settimeout(30)
            host.sendto(bytes(request), destination)
            while (answer := read_answer(host.recv(4096))) is None:
                pass
            return answer

        seen = set()
        spawn = multiprocessing.get_context('spawn')
        positions = [spawn.RawValue('i') for _ in shares]
        writers = [
            spawn.Process(target=update_all, args=(self.database.url, *each))
            for each in zip(shares, positions, strict=True)
        ]
        for writer in writers:
            writer.start()
            self.addCleanup(writer.join)
        with mock.patch.object(dhcp_client, '_ask', ask_once):
            for share, position in itertools.cycle(zip(shares, positions, strict=True)):
                finished = not any(writer.is_alive() for writer in writers)
                # The MAC being written or one just ahead: the pool cannot hold all.
                mac = share[min((position.value + 3) // 4 * 4, 96)]
                lease = self.lease4(wire.arch4(7), mac=mac)
                script = lease.options[224].decode()
                self.assertIn((wire.boot4(lease)[1], script, lease.next_server), whole4)
                reply = self.lease6(wire.arch6(7), mac=mac)
                self.assertIn((wire.boot6(reply)[0], script6(reply)), whole6)
                seen.add(script)
                if finished:
                    break
        self.assertEqual([0] * 4, [writer.exitcode for writer in writers])
        self.assertGreater(len(seen), 1)
        self.assertEqual(
            [(numbered(mac, 1), True) for mac in macs],
            [(s.reservation, s.intact) for s in self.hosts.listing(macs).values()],
        )

    def test_kea_and_the_writer_outlive_the_database(self):
        self.hosts.apply([ipxe_reservation(self.mac)])
        idle = hosts.HostDatabase(self.database.url)
        self.addCleanup(idle.close)
        idle.series()
        self.database.server.stop()
        try:
            for client in self.clients.values():
                with (
                    mock.patch.object(dhcp_client, '_TIMEOUT', 1),
                    self.assertRaisesRegex(AssertionError, 'no DHCP answer'),
                ):
                    client.lease(mac=self.mac)
            with self.assertRaisesRegex(hosts.DatabaseError, 'refused') as caught:
                self.hosts.remove([self.mac])
        finally:
            self.database.server.start()
        message = str(caught.exception)
        self.assertIn(str(self.database.server.endpoint), message)
        self.assertNotIn(self.database.passwords[self.database.writer], message)
        self.assertIn(self.mac, idle.listing())
        wanted = ipxe_reservation(self.mac, 'new')
        self.hosts.apply([wanted])
        self.assert_boots(wanted)

    def test_keas_user_cannot_write(self):
        reader = hosts.HostDatabase(self.database.reader_url)
        self.addCleanup(reader.close)
        with self.assertRaisesRegex(hosts.DatabaseError, 'denied'):
            reader.apply([Reservation(self.mac)])

    def test_unknown_schema_is_refused_by_name(self):
        self.assertEqual(self.release.version, self.hosts.series())
        self.sql('UPDATE schema_version SET version = version + 100')
        self.addCleanup(self.sql, 'UPDATE schema_version SET version = version - 100')
        with self.assertRaisesRegex(
            hosts.UnsupportedSchema,
            r'version 1\d\d\.\d is newer than 3[45]\.0 \(Kea 3\.2\)',
        ):
            self.hosts.apply([Reservation(self.mac)])
        self.sql('UPDATE schema_version SET version = version - 101')
        self.addCleanup(self.sql, 'UPDATE schema_version SET version = version + 101')
        with self.assertRaisesRegex(
            hosts.UnsupportedSchema, r'not one of .*22\.2 \(Kea'
        ):
            self.hosts.series()

    def test_a_newer_format_is_neither_listed_nor_overwritten(self):
        self.add_host(
            self.mac,
            dhcp4_subnet_id=ledger.SUBNET_ID,
            user_context='{"ironic-netboot": {"format": 2}}',
        )
        self.assertEqual({}, self.hosts.listing([self.mac]))
        self.assertFalse(self.hosts.compare_and_set({}, [Reservation(self.mac)]))
        with self.assertRaisesRegex(
            hosts.DatabaseError, f'{self.mac} is not in format'
        ):
            self.hosts.apply([Reservation(self.mac)])

    def test_a_frozen_database_ends_in_an_error(self):
        impatient = hosts.HostDatabase(self.database.url, timeout=1)
        self.addCleanup(impatient.close)
        impatient.series()
        server = self.database.server.pid
        children = pathlib.Path(f'/proc/{server}/task/{server}/children').read_text()
        frozen = [server, *map(int, children.split())]

        def send(number):
            for pid in frozen:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            process.wait_until_stopped(server)
            with self.assertRaisesRegex(hosts.DatabaseError, 'timed out'):
                impatient.apply([Reservation(self.mac)])
        finally:
            send(signal.SIGCONT)
        self.assertEqual({}, self.hosts.listing([self.mac]))

    def test_init_db_shows_no_program_the_password(self):
        password = 'p a"s\\s#$x@%'
        empty = kea_database.Database(self.database.server, 'fresh')
        url = sa.make_url(empty.url)
        with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
            quoted = password.replace('%', '%%')
            if empty.kind == kea_database.MARIADB:
                quoted = quoted.replace('\\', '\\\\')
                connection.exec_driver_sql(f"SET PASSWORD = PASSWORD('{quoted}')")
            else:
                connection.exec_driver_sql(
                    f"ALTER USER CURRENT_USER PASSWORD '{quoted}'"
                )
        url = url.set(password=password).render_as_string(hide_password=False)
        fresh = hosts.HostDatabase(url)
        self.addCleanup(fresh.close)
        with self.assertRaisesRegex(hosts.UnsupportedSchema, 'no Kea schema.*init-db'):
            fresh.listing()

        spies = self.folder / 'spies'
        spies.mkdir()
        path = empty.admin_env.get('PATH', os.environ['PATH'])
        client = 'mysql' if empty.kind == kea_database.MARIADB else 'psql'
        for name, real in (
            ('kea-admin', self.release.program('kea-admin')),
            (client, shutil.which(client, path=path)),
        ):
            script = (
                f'#!/bin/sh\nprintf "%s\\n" "$*" >> {spies}/log\nexec {real} "$@"\n'
            )
            (spies / name).write_text(script)
            (spies / name).chmod(0o755)
        with mock.patch.dict(os.environ, PATH=f'{spies}:{path}'):
            # The port is not the default, and kea-admin 2.2 does not pass it on.
            os.environ.pop('MYSQL_TCP_PORT', None)
            with self.assertRaisesRegex(
                hosts.DatabaseError, 'kea-admin failed: .*ERROR'
            ):
                admin.init_db(empty.reader_url)
            self.assertIn('now has the schema of Kea', admin.init_db(url))
            fresh.apply([Reservation(self.mac)])
            self.assertIn('already has the schema', admin.init_db(url))
        self.assertEqual([self.mac], list(fresh.listing()))
        log = (spies / 'log').read_text()
        self.assertGreater(log.count(empty.writer), 2)
        self.assertNotIn(password, log)
