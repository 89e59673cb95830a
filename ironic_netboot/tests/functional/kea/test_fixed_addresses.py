"""``kea config --fixed-addresses``: whom real Kea gives them, and what check says."""

import ddt
import sqlalchemy as sa

from ironic_netboot.diagnostics.checks import kea_fixed
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import config
from ironic_netboot.kea.config import host_config
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.lab import kea
from ironic_netboot.tests.functional.dhcp_client import new_mac
from ironic_netboot.tests.functional.kea import hosts_base
from ironic_netboot.tests.functional.kea import kea_base
from ironic_netboot.tests.functional.kea import test_config as wire

# Hosts' numbers in the subnet. Kea leases the pool upwards from 64, and on DHCPv6
# every other address, because our client does not ask for the one it was offered.
OUTSIDE, GLOBAL, GLOBAL_IN_POOL, IN_POOL = 20, 21, 65, 67


@kea_base.on_each_combination
@ddt.ddt
class TestFixedAddresses(hosts_base.HostsTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        database = cls.start_database()
        cls.hosts = hosts.HostDatabase(database.url, timeout=20)
        cls.addClassCleanup(cls.hosts.close)
        cls.engine = sa.create_engine(database.url, poolclass=sa.NullPool)
        cls.bridges = {version: cls.bridge_for(version) for version in (4, 6)}
        cls.clients = {v: cls.plug_in_client(each) for v, each in cls.bridges.items()}

    def setUp(self):
        self.sql('DELETE FROM hosts')
        self.macs = {n: new_mac() for n in (IN_POOL, GLOBAL_IN_POOL, OUTSIDE, GLOBAL)}
        four, six = (bridge.subnet for bridge in self.bridges.values())
        for number, mac in self.macs.items():
            is_global = number in (GLOBAL, GLOBAL_IN_POOL)
            self.add_host(
                *(mac, str(four[number]), str(six[number])),
                dhcp4_subnet_id=0 if is_global else config.subnet_id(four),
                dhcp6_subnet_id=0 if is_global else config.subnet_id(six),
            )
        # Of another server's subnet.
        self.add_host(new_mac(), dhcp4_subnet_id=7, dhcp6_subnet_id=7)
        self.others = [new_mac() for _ in range(4)]
        known = [*self.others, *self.macs.values()]
        self.hosts.apply(map(hosts_base.ipxe_reservation, known))

    def serve(self, version, where):
        bridge, folder = self.bridges[version], self.folder / where
        subnet, loaders = bridge.subnet, {boot.Firmware.X64: 'site.efi'}
        # Kea reports this pool as a prefix.
        pool = addresses.Pool(subnet[64], subnet[127])
        server = config.Server(
            bridge.name,
            (addresses.Subnet(subnet, (pool,)),),
            boot.Plan(hosts_base.SITE[version], subnet[5], loaders, None),
            state_dir=kea.state_dir(folder),
        )
        made = host_config.add_to(
            *(config.build(server), self.database.local_reader_url),
            self.release.hooks_dir,
            fixed_addresses=where,
        )
        return kea.Server(folder, made, self.release)

    def boot(self, version, mac):
        """Return the number of the MAC's address. It must get its own loader."""
        if version == 4:
            lease = self.clients[4].lease(wire.arch4(7), mac=mac)
            self.assertEqual('own.efi', wire.boot4(lease)[1])
            return lease.address.packed[-1]
        reply = self.clients[6].lease(wire.arch6(7), mac=mac)
        self.assertEqual('tftp://[2001:db8::9]/own.efi', wire.boot6(reply)[0])
        return int(wire.address6(reply).rpartition(':')[2], 16)

    def named_by_check(self, server):
        version = server.version
        running = server.ask('config-get')['arguments'][f'Dhcp{version}']
        rows = self.hosts.fixed_rows(version)
        text = ' '.join(map(str, kea_fixed.findings('Kea', running, version, rows)))
        subnet = self.bridges[version].subnet
        named = {n for n, mac in self.macs.items() if f'{mac} ({subnet[n]})' in text}
        self.assertEqual(len(named), text.count('52:54:00:'), text)
        return named

    @ddt.data(
        ('anywhere', {IN_POOL, OUTSIDE, GLOBAL}),
        ('outside-pools', {OUTSIDE, GLOBAL}),
        ('none', {GLOBAL}),
    )
    @ddt.unpack
    def test_check_names_just_the_addresses_that_owners_lose(self, where, safe):
        for version in (4, 6):
            with self.subTest(version=version), self.serve(version, where) as server:
                # Other machines come first, and take what they are let.
                taken = {self.boot(version, mac) for mac in self.others}
                kept = {n for n, m in self.macs.items() if self.boot(version, m) == n}

                self.assertEqual(safe, kept)
                self.assertFalse(taken & safe)
                self.assertEqual(self.macs.keys() - safe, self.named_by_check(server))
