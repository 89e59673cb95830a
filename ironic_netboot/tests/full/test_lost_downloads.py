"""Linux is booted though its download loses the holder, with default time-outs."""

from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.lab.machine import Firmware
from ironic_netboot.tests.firmware import base
from ironic_netboot.tests.firmware import test_downloads


class LostDownloadTest(base.KeaSiteTestCase):
    """No virtual IP, and the holder is the first API host too."""

    def setUp(self):
        self.addCleanup(self.doClassCleanups)
        self.make_site()
        self.holder, self.survivor = self.cluster.hosts
        options = {'extra_root_urls': self.survivor.api.url, 'extra_states': 'active'}
        for member in self.cluster.hosts:
            member.configure({'netboot': options})
        test_downloads.throttle(self.holder)
        self.cluster.start(host.COMBINED, host.COMBINED)
        site.start_network_services(self.cluster)
        self.wait_for_ring(self.holder, self.survivor)

    def refuse(self):
        self.holder.kill()

    def go_dark(self):
        # Packets for an address that nobody has get no answer.
        bridge = self.cluster.network
        address = f'{self.holder.files.host}/{bridge.subnet.prefixlen}'
        network.ip(f'address delete {address} dev {bridge.name}')
        self.holder.kill()

    def check(self, lose, firmware):
        node = self.waiting_node(self.holder, 'deploy')
        vm = self.power_on([node.mac], firmware)
        test_downloads.wait_in_download(vm, 'deploy_kernel')
        lose()
        self.assert_runs_its_kernel(vm, node, self.survivor)
        return vm.log()

    def test_bios_dark(self):
        self.assertIn('Connection timed out', self.check(self.go_dark, Firmware.BIOS))

    def test_uefi_dark(self):
        console = self.check(self.go_dark, Firmware.UEFI_PXE)
        self.assertIn('Connection timed out', console)

    def test_bios_refusing(self):
        self.check(self.refuse, Firmware.BIOS)

    def test_an_iso_that_is_refused(self):
        # iPXE boots a disk image that it attaches as it does an ISO. This boot
        # sector prints "Z" to the serial port for ever: mov dx, mov al, out, jmp.
        sector = bytes.fromhex('baf803 b05a ee ebfd').ljust(510, b'\0') + b'\x55\xaa'
        iso = self.cluster.images / 'boot.iso'
        iso.write_bytes(sector.ljust(1024 * 1024, b'\0'))
        node = self.enrol(self.holder)
        info = {'boot_iso': iso.as_uri()}
        self.api().update(node, {'deploy_interface': 'ramdisk', 'instance_info': info})
        self.api().move(node, 'provide', 'available')
        self.api().move(node, 'active', 'active')
        # There is no moment to wait for, so the first try is made to fail.
        self.holder.file_server.kill()
        server = f'listen {self.holder.files}; root "{self.holder.http_root}"; '
        server += 'if ($http_user_agent ~ iPXE) { return 403; }'
        self.holder.file_server = servers.nginx('files', self.holder.folder, server)
        self.holder.file_server.start()
        vm = self.power_on([node.mac])
        vm.wait_for_console('Trying again')
        self.refuse()
        vm.wait_for_console('ZZZZ')
