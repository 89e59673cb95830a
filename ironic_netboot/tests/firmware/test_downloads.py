"""Real iPXE, when a download from the holder is slow, stalls or is refused."""

import pathlib
import re

import ironic

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import servers
from ironic_netboot.tests.functional import base

BYTES_A_SECOND = 20_000

_STOCK_TEMPLATE = (
    pathlib.Path(ironic.__file__).parent / 'drivers/modules/ipxe_config.template'
)
# It has no time-out, and ends in a shell. The test before "imgfetch" is false,
# so the name after "chain" is a relative URL.
_SITE_TEMPLATE = """\
#!ipxe
imgfetch ../optional || echo Going on without it
iseq a b && imgfetch hello.ipxe ||
chain --autofree hello.ipxe
kernel ../missing || kernel {{ pxe_options.deployment_aki_path }} || shell
isset ${mac} && initrd {{ pxe_options.deployment_ari_path }} || shell
imgstat
boot
"""
# It asks one host, once.
_SITE_ROOT_SCRIPT = '#!ipxe\nchain {url}/v1/boot/${{mac:hexhyp}}/boot.ipxe || shell\n'


def throttle(member):
    """Make a host serve its files slowly. Call it before the host starts."""
    server = f'listen {member.files}; root "{member.http_root}"; '
    server += f'limit_rate {BYTES_A_SECOND};'
    member.file_server = servers.nginx('files', member.folder, server)


def wait_in_download(vm, name):
    progress = re.compile(rf'/{name}\.\.\.[^\n]*%')
    vm.wait_until(lambda: progress.search(vm.log()), f'it was downloading {name}', 300)


class LostHolderTest(base.ClusterTestCase):
    """No virtual IP, and the holder is the first API host too."""

    @classmethod
    def setUpClass(cls):
        cls.make_cluster()
        cls.holder, cls.survivor = cls.cluster.add_host(), cls.cluster.add_host()
        template = cls.cluster.folder / 'template'
        template.write_text(
            '{% if "own-template" in pxe_options.pxe_append_params %}'
            f'{_SITE_TEMPLATE}{{% else %}}{_STOCK_TEMPLATE.read_text()}{{% endif %}}'
        )
        for member in cls.cluster.hosts:
            options = {
                'extra_root_urls': cls.survivor.api.url,
                'extra_states': 'active',
                'stall_timeout': 3,
            }
            member.configure(
                {'pxe': {'ipxe_config_template': template}, 'netboot': options}
            )
            folder = member.http_root / 'pxelinux.cfg'
            folder.mkdir()
            (folder / 'hello.ipxe').write_text('#!ipxe\necho Hello from the site\n')
        (cls.survivor.http_root / 'site.ipxe').write_text(
            _SITE_ROOT_SCRIPT.format(url=cls.holder.api.url)
        )
        throttle(cls.holder)
        cls.cluster.start(host.COMBINED, host.COMBINED)
        cls.wait_for_ring(cls.holder, cls.survivor)

    def setUp(self):
        if not self.holder.ironic.running:
            self.holder.start()
            self.holder.wait()

    def held_node(self, seconds_to_download=200, **fields):
        node = self.enrol(self.holder, **fields)
        ramdisk = pathlib.Path(node.images.ramdisk.removeprefix('file://'))
        ramdisk.write_bytes(bytes(seconds_to_download * BYTES_A_SECOND))
        return node

    def power_on(self, node, url=None):
        url = url or f'{self.survivor.files.url}/boot.ipxe'
        return self.enterContext(
            machine.Machine(node.name, self.cluster.folder, [node.mac], url)
        )

    def assert_boots_from(self, member, vm, node):
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()), vm.log())
        loaded = re.findall(r'(\S+)/\w*ramdisk\.\.\..* ok', vm.log())
        self.assertEqual([f'{member.files.url}/{node.uuid}'], loaded, vm.log())

    def test_a_slow_download_is_not_cut(self):
        node = self.held_node(seconds_to_download=7)
        self.api().begin(node, 'inspect')
        vm = self.power_on(node)
        self.assert_boots_from(self.holder, vm, node)
        self.assertNotIn('Trying again', vm.log())

    def test_the_holder_hangs(self):
        agent, instance = self.held_node(), self.held_node()
        self.api().begin(agent, 'deploy')
        self.api().deploy_ramdisk(instance)
        by_root_script = self.power_on(agent)
        # As when DHCP names the node's own script.
        direct = self.power_on(instance, self.api().script_url(instance.mac))
        wait_in_download(by_root_script, 'deploy_ramdisk')
        wait_in_download(direct, 'ramdisk')
        for each in (self.holder.ironic, self.holder.file_server):
            each.freeze()
            self.addCleanup(each.thaw)

        for vm, node in ((by_root_script, agent), (direct, instance)):
            self.assert_boots_from(self.survivor, vm, node)
            # The probe passed over the hanging host, with no long wait for it.
            self.assertIn(f'{self.holder.api.url}/v1/boot/health...', vm.log())
            after = vm.log().partition('Trying again')[2]
            self.assertNotIn(f'Asking {self.holder.api.url}', after)

    def test_the_holder_refuses_a_sites_own_scripts(self):
        arguments = client.kernel_arguments('own-template')
        node = self.held_node(driver_info={'kernel_append_params': arguments})
        self.api().begin(node, 'clean')
        vm = self.power_on(node, f'{self.survivor.files.url}/site.ipxe')
        wait_in_download(vm, 'deploy_ramdisk')
        self.holder.kill()

        self.assert_boots_from(self.survivor, vm, node)
        self.assertEqual(2, vm.log().count('Going on without it'))
        self.assertEqual(2, vm.log().count('Hello from the site'))
        # Nothing is left of the first try.
        images = re.findall(r'(?m)^(\S+) : \d+ bytes', vm.log().partition('Hello')[2])
        self.assertEqual(['deploy_kernel', 'deploy_ramdisk'], images)
