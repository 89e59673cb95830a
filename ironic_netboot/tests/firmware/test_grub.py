"""Secure Boot machines get their own kernel through the API, whichever host is lost."""

import pathlib
import re
import struct
from urllib import parse

import ddt

from ironic_netboot.lab import boards
from ironic_netboot.lab import client
from ironic_netboot.lab import efi_disk
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.lab.deploy import files
from ironic_netboot.tests.firmware import grub_base
from ironic_netboot.tests.firmware.grub_base import HTTP
from ironic_netboot.tests.firmware.grub_base import PXE
from ironic_netboot.tests.firmware.grub_base import SECURE

# Each as the operator writes it, and as /proc/cmdline has it. GRUB moves the quotes
# around the whole argument, which is the same to Linux.
ARGUMENTS = {
    'a="one two;$three #four"': '"a=one two;$three #four"',
    "b='five six'": '"b=five six"',
    'ds=nocloud;s=http://192.0.2.9/?x&y': 'ds=nocloud;s=http://192.0.2.9/?x&y',
    r'escaped=x\;y': 'escaped=x;y',
    'rootpwd=$6$salt$hash': 'rootpwd=$6$salt$hash',
    'c=d#e #f': 'c=d#e #f',
    'g={h}|<i>*': 'g={h}|<i>*',
    'j="k l"; halt': '"j=k l;" halt',
    # GRUB adds the backslash, whatever the script says.
    "m=it's": r'm=it\'s',
}
# Ironic 39 would refuse some of those.
_ANY_ARGUMENT = {'conductor': {'disable_kernel_parameter_parsing': True}}


class FailoverTest(grub_base.GrubSiteTestCase):
    firmware = PXE

    def test_the_holder_which_is_the_first_api_host_is_killed(self):
        self.make_site(_ANY_ARGUMENT)
        self.start_site()
        node = self.waiting_on(self.first, self.firmware, arguments=' '.join(ARGUMENTS))
        self.first.kill()
        vm = self.power_on(node.mac, self.firmware)
        report = self.assert_runs_its_kernel(vm, node, self.second)
        self.assertIn(f' {" ".join(ARGUMENTS.values())} ipa-api-url=', report)
        self.assertIn('is waiting for a conductor', vm.log())
        self.assertEqual(1, len(self.cluster.client(self.second).takeovers(node)))


class FailoverByHttpTest_matrix(FailoverTest):
    firmware = HTTP


@ddt.ddt
class IPv4Test_matrix(grub_base.GrubSiteTestCase):
    """For HTTP boot the listener serves the loaders."""

    ipv6 = False

    @classmethod
    def setUpClass(cls):
        cls.make_site(ipv6=cls.ipv6)
        cls.front = cls.cluster.add_host()
        folder = cls.front.folder / 'loaders'
        site.fill_with_loaders(folder, cls.first.config_path, cls.kinds)
        cls.front.configure({'netboot': {'loaders_dir': folder, 'workers': 1}})
        cls.front.start(host.LISTENER)
        cls.start_site('--loader-url', cls.front.listener.url)
        cls.front.wait()

    @ddt.data(PXE, HTTP)
    def test_it_boots_from_the_other_conductors_files(self, firmware):
        before = len(self.front.ironic.log())
        node = self.waiting_on(self.second, firmware)
        self.assert_runs_its_kernel(
            self.power_on(node.mac, firmware), node, self.second
        )
        self.assertIn(f'Served GET /v1/boot/{node.mac}/', self.first.ironic.log())
        served = set(
            re.findall(r'Served GET /+(\S+)', self.front.ironic.log()[before:])
        )
        loaders = {'bootx64.efi', 'grubx64.efi', 'grub/grub.cfg'}
        self.assertEqual(loaders if firmware is HTTP else set(), served)


class IPv6Test_matrix(IPv4Test_matrix):
    ipv6 = True


def _without_signature(image):
    """The fifth entry of a PE file's directory says where its signature is."""
    entry = struct.unpack_from('<I', image, 0x3C)[0] + 24 + 112 + 4 * 8
    start, size = struct.unpack_from('<II', image, entry)
    assert size
    return image[:entry] + bytes(8) + image[entry + 8 : start]


@ddt.ddt
class NoKernelTest_matrix(grub_base.GrubSiteTestCase):
    MARKER = 'The disk has booted.'

    @classmethod
    def setUpClass(cls):
        cls.make_site({'netboot': {'extra_states': 'active'}})
        cls.second.configure({'pxe': {'enable_netboot_fallback': True}})
        cls.start_site()
        cls.disk = cls.cluster.folder / 'disk'
        efi_disk.write(cls.disk, SECURE, cls.MARKER)

    def assert_reaches_its_disk(self, mac, firmware):
        vm = self.power_on(mac, firmware, disk=self.disk)
        vm.wait_for_console(self.MARKER, 90)
        self.assertRegex(vm.log(), r'Starting \(hd0,gpt1\)/EFI/debian/shimx64.efi')
        self.assertEqual(1, vm.log().count('Starting (hd0'))
        self.assertNotIn("can't find command", vm.log())
        self.assertNotIn('Trying again', vm.log())

    @ddt.data(PXE, HTTP)
    def test_an_unknown_machine_reaches_its_disk(self, firmware):
        self.assert_reaches_its_disk(client.random_mac(), firmware)

    @ddt.data(('first', 404), ('second', 200))
    @ddt.unpack
    def test_an_active_node_reaches_its_disk(self, holder, status):
        node = self.node_on(getattr(self, holder), PXE)
        self.api().adopt(node)
        answer = client.fetch(self.api().script_url(node.mac, 'grub.cfg'))
        self.assertEqual(status, answer.status_code)
        self.assert_reaches_its_disk(node.mac, PXE)

    def test_without_a_disk_it_asks_until_it_is_known(self):
        node = self.node_on(self.first, PXE)
        vm = self.power_on(node.mac, PXE)
        vm.wait_for_console('No disk has a loader')
        self.api().begin(node, 'inspect')
        self.assert_runs_its_kernel(vm, node, self.first)

    def test_a_kernel_without_its_signature_does_not_run(self):
        signed = self.linux['x86_64']
        kernel = self.cluster.images / 'unsigned'
        content = pathlib.Path(parse.urlsplit(signed.kernel).path).read_bytes()
        kernel.write_bytes(_without_signature(content))
        images = client.Images(kernel.as_uri(), signed.ramdisk)
        node = self.waiting_on(self.first, PXE, images=images)
        vm = self.power_on(node.mac, PXE)
        vm.wait_until(lambda: vm.log().count('own script failed') > 1, 'it tried twice')
        self.assertIsNone(guest.report(vm.log()))
        vm.kill()
        # The signature is all that was wrong with it.
        lenient = self.power_on(node.mac, PXE, boards.Board())
        self.assertEqual(node.name, guest.node_name(lenient.wait_for_guest()))


class OptionsTest_matrix(grub_base.GrubSiteTestCase):
    TEMPLATE = """\
# A site's own.
set timeout=30
set common="site=yes other=yes"
function greet { echo "Hello from $1."; }
menuentry 'Nothing' { halt; }
menuentry 'The agent' --class linux --id deploy {
  greet 'the template'; linuxefi /{{ pxe_options.deployment_aki_path }} $common \\
    BOOTIF=$net_default_mac {{ pxe_options.pxe_append_params }} # no more
  initrdefi ($root)/{{ pxe_options.deployment_ari_path }}
}
set default=deploy
"""

    @classmethod
    def setUpClass(cls):
        cls.make_site({'netboot': {'grub_fallback_config': 'fallback.cfg'}})
        fallback = cls.first.http_root / 'fallback.cfg'
        fallback.write_text('echo "The fallback runs."\nsleep 600\n')
        template = cls.cluster.folder / 'template'
        template.write_text(cls.TEMPLATE)
        cls.first.configure({'pxe': {'uefi_pxe_config_template': template}})
        cls.second.configure(
            {
                'netboot': {'grub_download_protocol': 'tftp'},
                'pxe': {'tftp_server': cls.second.files.host},
            }
        )
        cls.start_site()

    def test_an_unknown_machine_runs_the_fallback(self):
        self.power_on(client.random_mac(), PXE).wait_for_console('The fallback runs.')

    def test_a_sites_own_template(self):
        node = self.waiting_on(self.first, PXE)
        vm = self.power_on(node.mac, PXE)
        report = self.assert_runs_its_kernel(vm, node, self.first)
        self.assertIn(f' site=yes other=yes BOOTIF={node.mac} console=', report)
        self.assertNotIn('more', report)
        self.assertIn('Hello from the template.', vm.log())

    def test_downloads_by_tftp(self):
        address = self.second.files.host
        self.enterContext(servers.tftp(self.second.tftp_root, address))
        node = self.waiting_on(self.second, PXE)
        report = self.power_on(node.mac, PXE).wait_for_guest()
        self.assertIn(f'BOOT_IMAGE=(tftp,{address})/{node.uuid}/deploy_kernel', report)


class LostDownloadTestCase(grub_base.GrubSiteTestCase):
    def check(self, firmware, file):
        self.make_site()
        holder, survivor = self.first, self.second
        server = files.FileServer(holder, password=None)
        server.slow_down(file)
        self.start_site()
        linux = self.linux['x86_64']
        with open(parse.urlsplit(linux.ramdisk).path, 'ab') as ramdisk:
            ramdisk.write(bytes(8 * 2**20))
        node = self.waiting_on(holder, firmware)
        vm = self.power_on(node.mac, firmware)
        log = holder.folder / 'files-access.log'

        def is_half_way():
            has_kernel = re.search(
                r'GET \S*deploy_kernel \S* 200 \d{7}', log.read_text()
            )
            return (file == 'kernel' or has_kernel) and server.is_sending()

        vm.wait_until(is_half_way, f'it was downloading its {file}', 300)
        # After HTTP boot GRUB never gives a silent host up: see full/test_host_loss.py.
        if firmware is PXE:
            # Packets for an address that nobody has get no answer.
            bridge = self.cluster.network
            network.ip(f'address delete {holder.files.host}/24 dev {bridge.name}')
        holder.kill()
        report = vm.wait_for_guest(400)
        self.assertEqual(node.name, guest.node_name(report), vm.log())
        self.assertIn(guest.SECURE_BOOT, report)
        self.assertIn('own script failed', vm.log())
        fetched = (survivor.folder / 'files-access.log').read_text()
        self.assertIn(f'/{node.uuid}/deploy_{file} ', fetched)
        history = f'nodes/{node.uuid}/history?detail=true'
        api = self.cluster.client(survivor)
        process.wait_for(
            lambda: 'reported a failed download' in str(api.request('GET', history)),
            'the trail to have the failed download',
            timeout=10,
        )


class DarkInKernelTest_matrix(LostDownloadTestCase):
    def test_pxe(self):
        self.check(PXE, 'kernel')


class DarkInRamdiskTest_matrix(LostDownloadTestCase):
    def test_pxe(self):
        self.check(PXE, 'ramdisk')


class KilledInKernelByHttpTest_matrix(LostDownloadTestCase):
    def test_http(self):
        self.check(HTTP, 'kernel')


class KilledInRamdiskByHttpTest_matrix(LostDownloadTestCase):
    def test_http(self):
        self.check(HTTP, 'ramdisk')
