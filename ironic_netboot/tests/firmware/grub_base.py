"""Two conductors, and machines that boot the distribution's signed shim and GRUB."""

import itertools
import re

from ironic_netboot.lab import boards
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base

SECURE = boards.Board(secure_boot=True)
PXE, HTTP = machine.Firmware.UEFI_PXE, machine.Firmware.UEFI_HTTP
_NUMBERS = itertools.count(1)


class GrubSiteTestCase(base.ClusterTestCase):
    """The root grub.cfg names the API of ``first``, and then that of ``second``."""

    kinds = (SECURE,)

    @classmethod
    def make_site(cls, settings=None, ipv6=False, static=True):
        for each in cls.kinds:
            each.download()
        common = site.board_settings(cls.kinds, static)
        cls.cluster = cls.enterClassContext(site.isolated_cluster(ipv6, common))
        cls.linux = {
            each.arch: each.linux_images(cls.cluster.images) for each in cls.kinds
        }
        cls.first, cls.second = cls.cluster.add_host(), cls.cluster.add_host()
        for member in cls.cluster.hosts:
            own = {
                'netboot': {'extra_root_urls': cls.second.api.url},
                # As with a virtual IP, all conductors give the agent one address.
                'service_catalog': {'endpoint_override': cls.second.api.url},
            }
            member.configure(own, settings or {})

    @classmethod
    def start_site(cls, *kea_flags):
        cls.cluster.start(host.COMBINED, host.COMBINED)
        site.start_network_services(cls.cluster, *kea_flags, kinds=cls.kinds)
        cls.wait_for_ring(cls.first, cls.second)

    def node_on(self, holder, firmware, board=SECURE, arguments='', images=None):
        """Return a manageable node with the boot interface that fits the machine."""
        number = next(_NUMBERS)
        name = f'machine-{number}'
        fields = site.board_node_fields(name, board, firmware)
        fields['driver_info']['kernel_append_params'] += f' {arguments}'
        return self.api().enrol_on(
            holder.name,
            name,
            images or self.linux[board.arch],
            mac=site.universal_mac(number),
            **fields,
        )

    def waiting_on(self, *args, **kwargs):
        node = self.node_on(*args, **kwargs)
        self.api().begin(node, 'deploy')
        return node

    def power_on(self, mac, firmware, board=SECURE, disk=None):
        name = 'vm-' + mac.replace(':', '')
        where = self.cluster
        vm = machine.Machine(name, where.folder, [mac], where.network, firmware, board)
        if disk:
            vm.add_disk(disk)
        return self.enterContext(vm)

    def assert_runs_its_kernel(self, vm, node, holder):
        report = vm.wait_for_guest(400)
        self.assertEqual(node.name, guest.node_name(report), vm.log())
        self.assertIn(guest.SECURE_BOOT, report)
        server = re.escape(str(holder.files))
        self.assertRegex(report, rf'^BOOT_IMAGE=\(http,{server}\)\S*/{node.uuid}/')
        return report
