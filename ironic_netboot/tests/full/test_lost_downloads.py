"""Linux is booted though its download loses the holder, with default time-outs."""

import re

from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.lab.machine import Firmware
from ironic_netboot.tests.firmware import base
from ironic_netboot.tests.firmware import test_downloads


class LostDownloadTest(base.KeaSiteTestCase):
    """The holder is the first API host too."""

    def start(self, virtual_ip=False):
        self.addCleanup(self.doClassCleanups)
        self.make_site()
        self.holder, self.survivor = self.cluster.hosts
        options = {'extra_root_urls': self.survivor.api.url, 'extra_states': 'active'}
        settings = self.start_proxy() if virtual_ip else {'netboot': options}
        for member in self.cluster.hosts:
            member.configure(settings)
        test_downloads.throttle(self.holder)
        self.cluster.start(host.COMBINED, host.COMBINED)
        site.start_network_services(self.cluster)
        self.wait_for_ring(self.holder, self.survivor)

    def start_proxy(self):
        front = network.Endpoint(self.cluster.network.gateway)
        server = (
            f'listen {front}; proxy_connect_timeout 2s; error_page 502 504 = @next; '
            f'location / {{ proxy_pass {self.holder.api.url}; }} '
            f'location @next {{ proxy_pass {self.survivor.api.url}; }}'
        )
        self.enterContext(servers.nginx('proxy', self.cluster.folder, server))
        return {'pxe': {'ipxe_config_api_root_url': front.url}}

    def refuse(self):
        self.holder.kill()

    def go_dark(self):
        # Packets for an address that nobody has get no answer.
        bridge = self.cluster.network
        address = f'{self.holder.files.host}/{bridge.subnet.prefixlen}'
        network.ip(f'address delete {address} dev {bridge.name}')
        self.holder.kill()

    def check(self, lose, firmware, virtual_ip=False):
        self.start(virtual_ip)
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

    def test_dark_behind_a_virtual_ip(self):
        self.check(self.go_dark, Firmware.BIOS, virtual_ip=True)

    def test_bios_refusing(self):
        self.check(self.refuse, Firmware.BIOS)

    def check_iso(self, lose):
        self.start()
        # iPXE boots a disk image that it attaches as it does an ISO. This boot
        # sector prints "Z" to the serial port for ever: mov dx, mov al, out, jmp.
        sector = bytes.fromhex('baf803 b05a ee ebfd').ljust(510, b'\0') + b'\x55\xaa'
        iso = self.cluster.images / 'boot.iso'
        iso.write_bytes(sector.ljust(16 * 1024 * 1024, b'\0'))
        node = self.enrol(self.holder)
        info = {'boot_iso': iso.as_uri()}
        self.api().update(node, {'deploy_interface': 'ramdisk', 'instance_info': info})
        self.api().move(node, 'provide', 'available')
        self.api().move(node, 'active', 'active')
        # So that the machine is still attaching it when the holder is lost.
        self.holder.file_server.kill()
        server = f'listen {self.holder.files}; root "{self.holder.http_root}"; '
        server += 'if ($http_user_agent ~ iPXE) { set $limit_rate 1; }'
        self.holder.file_server = servers.nginx('files', self.holder.folder, server)
        self.holder.file_server.start()
        vm = self.power_on([node.mac])
        fetched = re.compile(rf'{node.mac[-2:]}/boot\.ipxe\.+ ok')
        vm.wait_until(lambda: fetched.search(vm.log()), 'it had its script', 300)
        lose()
        vm.wait_for_console('ZZZZ')
        self.assertIn('Trying again', vm.log())

    def test_iso_refusing(self):
        self.check_iso(self.refuse)

    def test_iso_dark(self):
        self.check_iso(self.go_dark)
