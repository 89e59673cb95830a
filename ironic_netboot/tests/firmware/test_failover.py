"""Real firmware, powered on after a part of the cluster has died."""

from ironic_netboot.lab import host
from ironic_netboot.lab import site
from ironic_netboot.tests.firmware import base


class FailoverTest(base.KeaSiteTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_site(hosts=3)
        cls.survivor, cls.holder, cls.first_api = cls.cluster.hosts
        for member in cls.cluster.hosts:
            member.configure(
                {
                    'pxe': {'ipxe_config_api_root_url': cls.first_api.api.url},
                    'netboot': {'extra_root_urls': cls.survivor.api.url},
                }
            )
        cls.cluster.start(host.COMBINED, host.CONDUCTOR, host.STOCK_API)
        cls.wait_for_ring(cls.holder)
        root_script = f'{cls.survivor.files.url}/boot.ipxe'
        site.start_network_services(cls.cluster, '--root-script-url', root_script)
        # Ironic enrols through any conductor, even one that has just been killed.
        cls.held = cls.waiting_node(cls.holder, 'deploy')
        cls.surviving = cls.waiting_node(cls.survivor, 'clean')

    def test_after_its_holder_was_killed(self):
        node = self.held
        self.holder.kill()
        self.assert_runs_its_kernel(self.power_on([node.mac]), node, self.survivor)

    def test_after_the_first_api_host_was_killed(self):
        node = self.surviving
        self.first_api.kill()
        vm = self.power_on([node.mac])
        self.assert_runs_its_kernel(vm, node, self.survivor)
        self.assertIn(f'{self.first_api.api.url}/v1/boot is unreachable', vm.log())
