from ironic_netboot.lab import guest
from ironic_netboot.lab import machine
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base


class KeaSiteTestCase(base.ClusterTestCase):
    """Hosts with a fallback script, behind one static Kea configuration."""

    @classmethod
    def make_site(cls, hosts=2, **options):
        kernel = guest.debian_kernel()
        cls.cluster = cls.enterClassContext(site.isolated_cluster(**options))
        cls.linux = guest.linux_images(cls.cluster.images, kernel)
        for _ in range(hosts):
            site.add_fallback(cls.cluster.add_host())

    @classmethod
    def images(cls, name):
        return cls.linux

    def power_on(self, macs, firmware=machine.Firmware.BIOS):
        name = 'vm-' + macs[0].replace(':', '')
        return self.enterContext(
            machine.Machine(
                name, self.cluster.folder, macs, self.cluster.network, firmware
            )
        )

    def assert_runs_its_kernel(self, vm, node, holder):
        command_line = vm.wait_for_guest()
        self.assertEqual(node.name, guest.node_name(command_line), vm.log())
        self.assertIn('BOOTIF=', command_line)
        self.assertIn(f'{holder.files.url}/{node.uuid}/deploy_kernel', vm.log())
        return command_line
