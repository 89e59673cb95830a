"""arm64 machines boot beside x86 ones."""

import unittest

from ironic_netboot.lab import boards
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import site
from ironic_netboot.tests.firmware import grub_base
from ironic_netboot.tests.firmware import test_lab
from ironic_netboot.tests.firmware.grub_base import HTTP
from ironic_netboot.tests.firmware.grub_base import PXE
from ironic_netboot.tests.firmware.grub_base import SECURE

ARM = boards.Board('aarch64')
SECURE_ARM = boards.Board('aarch64', secure_boot=True)


class MixedSiteTestCase(grub_base.GrubSiteTestCase):
    def assert_boots_through_ipxe(self, board):
        node = self.waiting_on(self.second, PXE, board)
        vm = self.power_on(node.mac, PXE, board)
        self.assertEqual(node.name, guest.node_name(vm.wait_for_guest()))
        self.assertIn(f'{self.second.files.url}/{node.uuid}/deploy_kernel', vm.log())

    def assert_boots_through_grub(self, board, firmware=PXE):
        node = self.waiting_on(self.second, firmware, board)
        vm = self.power_on(node.mac, firmware, board)
        self.assert_runs_its_kernel(vm, node, self.second)


class ProviderTest_matrix(MixedSiteTestCase):
    """One Kea, whose reservations choose by each node's interface."""

    kinds = (SECURE, SECURE_ARM)

    @classmethod
    def setUpClass(cls):
        cls.make_site(static=False)
        site.start_kea_provider(cls.cluster, kinds=cls.kinds)
        cls.cluster.start(host.COMBINED, host.COMBINED)
        cls.wait_for_ring(cls.first, cls.second)

    def test_arm64_through_ipxe(self):
        self.assert_boots_through_ipxe(ARM)

    def test_arm64_through_shim(self):
        self.assert_boots_through_grub(SECURE_ARM)

    def test_x86_through_ipxe(self):
        self.assert_boots_through_ipxe(boards.Board())

    def test_x86_through_shim_by_http(self):
        self.assert_boots_through_grub(SECURE, HTTP)


class StaticTest_matrix(MixedSiteTestCase):
    """One static configuration, with shim for arm64 and iPXE for x86."""

    kinds = (boards.Board(), SECURE_ARM)

    @classmethod
    def setUpClass(cls):
        cls.make_site()
        cls.start_site()

    def test_arm64_through_shim_by_http(self):
        self.assert_boots_through_grub(SECURE_ARM, HTTP)

    def test_x86_through_ipxe(self):
        self.assert_boots_through_ipxe(boards.Board())


class LabTest_matrix(unittest.TestCase):
    start = test_lab.LabTest.start
    assert_ends_clean = test_lab.LabTest.assert_ends_clean

    def check(self, *flags):
        lab = self.start('--kea', '--kill-holder', *flags)
        self.assert_ends_clean(lab, 0)
        self.assertRegex(lab.log(), 'History of node-2: Conductor .* took over')
        self.assertIn('All 3 nodes got their own script.', lab.log())
        return lab.log()

    def test_arm64(self):
        self.assertIn('ttyAMA0', self.check('--arch', 'aarch64'))

    def test_secure_boot(self):
        self.assertEqual(3, self.check('--secure-boot').count(guest.SECURE_BOOT))
