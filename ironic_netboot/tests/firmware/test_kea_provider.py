"""Real firmware that can boot only through its reservation in Kea."""

import itertools
import subprocess
import unittest

from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import machine
from ironic_netboot.lab import site
from ironic_netboot.tests.firmware import base
from ironic_netboot.tests.firmware import test_lab
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base

_NUMBERS = itertools.count(1)


class ProviderTestCase(base.KeaSiteTestCase):
    @classmethod
    def start_site(cls, hosts, **options):
        cls.make_site(hosts, **options)
        flags, choice = cls.choose_kea()
        cls.first, cls.last = cls.cluster.hosts[0], cls.cluster.hosts[-1]
        # The static classes name loaders that nobody serves, and a script that
        # boots no node's kernel.
        (cls.first.http_root / 'static.ipxe').write_text(
            guest.announcing_script('static')
        )
        site.start_kea_provider(
            cls.cluster,
            *('--tftp-server', str(cls.cluster.network.subnet[9])),
            *('--loader-url', f'{cls.first.files.url}/nothing'),
            *('--root-script-url', f'{cls.first.files.url}/static.ipxe'),
            *flags,
            **choice,
        )
        cls.cluster.start(*[host.COMBINED] * hosts)

    @classmethod
    def choose_kea(cls):
        return (), {}

    def node_for(self, firmware, holder, operation):
        mac = site.universal_mac(next(_NUMBERS))
        fields = site.reserved_node_fields(firmware)
        return self.waiting_node(holder, operation, mac=mac, **fields)


class IPv4Test(ProviderTestCase):
    @classmethod
    def setUpClass(cls):
        cls.start_site(hosts=2)
        cls.wait_for_ring(*cls.cluster.hosts)

    def test_bios_beside_an_unknown_machine(self):
        node = self.node_for(machine.Firmware.BIOS, self.first, 'inspect')
        stranger = self.power_on([site.universal_mac(255)])
        self.assert_runs_its_kernel(self.power_on([node.mac]), node, self.first)
        self.assertEqual('static', guest.node_name(stranger.wait_for_guest()))

    def test_an_infiniband_port_is_known_by_its_client_id(self):
        client_id, mac = wire.infiniband_id(1)
        node, api = self.enrol(self.first, mac=mac), self.api()
        [port] = api.request('GET', f'ports?address={mac}')['ports']
        extra = {'op': 'add', 'path': '/extra/client-id', 'value': client_id.hex(':')}
        api.request('PATCH', f'ports/{port["uuid"]}', [extra])
        api.begin(node, 'inspect')
        with wire.Client4(self.cluster.network) as client:
            lease = client.lease(None, wire.IPXE | {61: client_id})
        self.assertIn(b'/v1/boot/boot.ipxe', lease.options[224])
        report = subprocess.run(
            ['ironic-netboot', 'explain', '--config-file', self.first.config_path, mac],
            capture_output=True,
            text=True,
        )
        self.assertIn(str(lease.address), report.stdout)

    def test_uefi_http(self):
        node = self.node_for(machine.Firmware.UEFI_HTTP, self.first, 'clean')
        vm = self.power_on([node.mac], machine.Firmware.UEFI_HTTP)
        self.assert_runs_its_kernel(vm, node, self.first)

    def test_uefi_pxe_after_its_holder_was_killed(self):
        node = self.node_for(machine.Firmware.UEFI_PXE, self.last, 'deploy')
        self.last.kill()
        vm = self.power_on([node.mac], machine.Firmware.UEFI_PXE)
        self.assert_runs_its_kernel(vm, node, self.first)


class IPv6Test_matrix(ProviderTestCase):
    @classmethod
    def setUpClass(cls):
        cls.start_site(hosts=1, ipv6=True)

    def test_uefi_pxe(self):
        node = self.node_for(machine.Firmware.UEFI_PXE, self.first, 'deploy')
        vm = self.power_on([node.mac], machine.Firmware.UEFI_PXE)
        self.assert_runs_its_kernel(vm, node, self.first)


@kea_base.on_each_combination_in_matrix
class ReleaseTest(ProviderTestCase):
    @classmethod
    def setUpClass(cls):
        cls.start_site(hosts=1)

    @classmethod
    def choose_kea(cls):
        release = cls.release
        database = cls.enterClassContext(
            kea_database.host_database(cls.cluster.folder, cls.database_kind, release)
        )
        flags = (
            '--hooks-dir',
            str(release.hooks_dir),
            '--program-dir',
            release.program_dir,
        )
        return flags, {'release': release, 'database': database}

    def test_bios(self):
        node = self.node_for(machine.Firmware.BIOS, self.first, 'deploy')
        self.assert_runs_its_kernel(self.power_on([node.mac]), node, self.first)


class LabTest_matrix(unittest.TestCase):
    start = test_lab.LabTest.start
    assert_ends_clean = test_lab.LabTest.assert_ends_clean

    def test_a_killed_holder(self):
        lab = self.start('--conductors', '2', '--kea-provider', '--kill-holder')
        self.assert_ends_clean(lab, 0)
        self.assertIn('Its reservation: snponly.efi from 192.0.2.1, then', lab.log())
        self.assertRegex(lab.log(), 'History of node-2: Conductor .* took over')
