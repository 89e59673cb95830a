"""Real Kea, with the command's output, answers each kind of client."""

import contextlib
import ipaddress
import pathlib
import tempfile

import ddt
from scapy.layers import dhcp6
import testtools

from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.tests.functional import dhcp_client

IRONIC_CONF = """
[DEFAULT]
my_ip = 192.0.2.5
my_ipv6 = 2001:db8::5
[deploy]
http_url = http://{host}:8080/
[pxe]
ipxe_config_api_root_url = http://{host}/baremetal
ipxe_bootfile_name_by_arch = aarch64:arm64.efi
"""


class KeaTestCase(testtools.TestCase):
    """One Kea a class. Tests keep apart by using new MACs."""

    ipv6 = False
    ironic_conf = IRONIC_CONF
    flags = ()
    relay_address = None

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        client = dhcp_client.Client6 if cls.ipv6 else dhcp_client.Client4
        host = '[2001:db8::6]' if cls.ipv6 else '192.0.2.6'
        with contextlib.ExitStack() as stack, network.private_namespace():
            cls.folder = pathlib.Path(
                stack.enter_context(tempfile.TemporaryDirectory())
            )
            path = cls.folder / 'ironic.conf'
            path.write_text(cls.ironic_conf.format(host=host))
            cls.bridge = network.Bridge(cls.ipv6)
            stack.enter_context(
                kea.dhcp_server(cls.folder, cls.bridge, path, *cls.flags)
            )
            cls.client = client(cls.bridge)
            stack.enter_context(cls.client.host)
            if cls.relay_address:
                cls.relay = client(cls.bridge, cls.relay_address)
                stack.enter_context(cls.relay.host)
            cls.resources = stack.pop_all()

    @classmethod
    def tearDownClass(cls):
        cls.resources.close()
        super().tearDownClass()

    def assert_in_pool(self, pool, address):
        first, last = map(ipaddress.ip_address, pool.split('-'))
        self.assertTrue(first <= ipaddress.ip_address(address) <= last, address)


def arch4(*types):
    return bytes([93, 2 * len(types)]) + b''.join(each.to_bytes(2) for each in types)


IPXE_USER_CLASS = b'\x4d\x04iPXE'
# Its features: HTTP and bzImage.
IPXE_OPTION = b'\xaf\x06\x13\x01\x01\x18\x01\x01'


def boot4(lease):
    """Return the BOOTP file field, the boot file option and the vendor class."""
    found = map(lease.options.get, ('boot-file-name', 'vendor_class_id'))
    return lease.file, *(each and each.decode() for each in found)


@ddt.ddt
class TestDhcp4(KeaTestCase):
    SCRIPT = 'http://192.0.2.6/baremetal/v1/boot/boot.ipxe'
    RELAYED_POOL = '198.51.100.10-198.51.100.20'
    relay_address = '198.51.100.1'
    flags = (
        *('--router', '192.0.2.254', '--dns-server', '192.0.2.7,192.0.2.8'),
        *('--relayed-subnet', '203.0.113.0/24,203.0.113.10-203.0.113.20,203.0.113.1'),
        *('--relayed-subnet', f'198.51.100.0/24,{RELAYED_POOL},198.51.100.1'),
    )

    @ddt.data(
        ([0], 'undionly.kpxe'),
        ([7], 'snponly.efi'),
        ([9], 'snponly.efi'),
        ([11], 'arm64.efi'),
        ([11, 7], 'arm64.efi'),
    )
    @ddt.unpack
    def test_pxe_firmware_gets_its_loader(self, types, loader):
        lease = self.client.lease(arch4(*types))
        self.assertEqual((loader, None, None), boot4(lease))
        self.assertEqual('192.0.2.5', lease.next_server)

    @ddt.data((16, 'snponly.efi'), (19, 'arm64.efi'))
    @ddt.unpack
    def test_http_firmware_gets_a_url_and_the_vendor_class(self, arch, loader):
        url = f'http://192.0.2.6:8080/{loader}'
        self.assertEqual(
            (url, None, 'HTTPClient'), boot4(self.client.lease(arch4(arch)))
        )

    @ddt.data(0, 7, 11, 16, 27)
    def test_ipxe_gets_the_root_script(self, arch):
        for mark in (IPXE_USER_CLASS, IPXE_OPTION):
            lease = self.client.lease(arch4(arch), mark)
            self.assertEqual((self.SCRIPT, self.SCRIPT, None), boot4(lease))

    @ddt.data(6, 10, 27)
    def test_other_architectures_get_no_loader(self, arch):
        self.assertEqual(('', None, None), boot4(self.client.lease(arch4(arch))))

    def test_old_rom_reads_only_the_file_field_and_does_not_loop(self):
        mac = dhcp_client.new_mac()
        rom = self.client.lease(mac=mac, asked_for=[1])
        self.assertEqual(('undionly.kpxe', '192.0.2.5'), (rom.file, rom.next_server))
        ipxe = self.client.lease(IPXE_OPTION, mac=mac, asked_for=[1])
        self.assertEqual(self.SCRIPT, ipxe.file)

    def test_a_machine_keeps_its_address_whatever_its_client_id(self):
        mac = dhcp_client.new_mac()
        ipxe = self.client.lease(('client_id', b'\x01ipxe'), mac=mac)
        ramdisk = self.client.lease(('client_id', b'\xfframdisk'), mac=mac)
        self.assertEqual(ipxe.address, ramdisk.address)

    def test_local_client_gets_the_local_network(self):
        lease = self.client.lease(arch4(7))
        self.assert_in_pool(self.bridge.pool, lease.address)
        self.assertEqual('192.0.2.254', lease.options['router'])
        self.assertEqual(['192.0.2.7', '192.0.2.8'], lease.options['name_server'])

    def test_relayed_client_gets_its_own_network(self):
        lease = self.relay.lease(arch4(7))
        self.assert_in_pool(self.RELAYED_POOL, lease.address)
        self.assertEqual('198.51.100.1', lease.options['router'])
        self.assertEqual(['192.0.2.7', '192.0.2.8'], lease.options['name_server'])
        self.assertEqual(('snponly.efi', '192.0.2.5'), (lease.file, lease.next_server))
        self.assertEqual(self.SCRIPT, self.relay.lease(IPXE_OPTION).file)

    def test_leases_are_kept_in_the_state_directory(self):
        mac = dhcp_client.new_mac()
        self.client.lease(mac=mac)
        self.assertIn(mac, (self.folder / 'kea' / 'kea-leases4.csv').read_text())


@ddt.ddt
class TestAwkwardSite4(KeaTestCase):
    SCRIPT = f'http://vip/a,b/{"c" * 150}/boot.ipxe'
    ironic_conf = '[pxe]\nipxe_bootfile_name = x86\\a,b\\,c.kpxe\n'
    flags = (
        *('--tftp-server', '192.0.2.9', '--loader-url', 'http://vip/a,b'),
        *('--root-script-url', SCRIPT, '--listen-address', '192.0.2.1'),
    )

    def test_commas_and_backslashes_survive(self):
        name = 'x86\\a,b\\,c.kpxe'
        self.assertEqual((name, None, None), boot4(self.client.lease(arch4(0))))
        url = 'http://vip/a,b/snponly.efi'
        self.assertEqual((url, None, 'HTTPClient'), boot4(self.client.lease(arch4(16))))

    def test_url_too_long_for_the_file_field_goes_whole_in_the_option(self):
        lease = self.client.lease(arch4(0), IPXE_OPTION, asked_for=[1])
        self.assertEqual(('', self.SCRIPT, None), boot4(lease))

    @ddt.data(11, 19)
    def test_arm64_never_gets_an_x86_loader(self, arch):
        self.assertEqual(('', None, None), boot4(self.client.lease(arch4(arch))))


def arch6(*types):
    return dhcp6.DHCP6OptClientArchType(archtypes=list(types))


IPXE_6 = dhcp6.DHCP6OptUserClass(userclassdata=[dhcp6.USER_CLASS_DATA(data=b'iPXE')])


def address6(reply):
    return reply[dhcp6.DHCP6OptIAAddress].addr


def boot6(reply):
    """Return the boot file's URL and the vendor class."""
    url = reply.getlayer(dhcp6.DHCP6OptBootFileUrl)
    vendor = reply.getlayer(dhcp6.DHCP6OptVendorClass)
    return (
        url and url.optdata.decode(),
        vendor and (vendor.enterprisenum, vendor.vcdata[0].data),
    )


@ddt.ddt
class TestDhcp6(KeaTestCase):
    SCRIPT = 'http://[2001:db8::6]/baremetal/v1/boot/boot.ipxe'
    X64_LOADER = 'tftp://[2001:db8::5]/snponly.efi'
    RELAYED_POOL = '2001:db8:1::10-2001:db8:1::20'
    ipv6 = True
    relay_address = '2001:db8:1::1'
    flags = (
        *('--dns-server', '2001:db8::7', '--listen-address', '2001:db8::1'),
        *('--relayed-subnet', f'2001:db8:1::/64,{RELAYED_POOL}'),
    )

    @ddt.data((7, 'snponly.efi'), (9, 'snponly.efi'), (11, 'arm64.efi'))
    @ddt.unpack
    def test_pxe_firmware_gets_its_loader(self, arch, loader):
        url = f'tftp://[2001:db8::5]/{loader}'
        self.assertEqual((url, None), boot6(self.client.lease(arch6(arch))))

    @ddt.data((16, 'snponly.efi'), (19, 'arm64.efi'))
    @ddt.unpack
    def test_http_firmware_gets_a_url_and_the_vendor_class(self, arch, loader):
        self.assertEqual(
            (f'http://[2001:db8::6]:8080/{loader}', (343, b'HTTPClient')),
            boot6(self.client.lease(arch6(arch))),
        )

    @ddt.data([], [7], [11], [16])
    def test_ipxe_gets_the_root_script(self, types):
        reply = self.client.lease(IPXE_6, *map(arch6, types))
        self.assertEqual((self.SCRIPT, None), boot6(reply))

    def test_client_that_names_no_architecture_gets_the_x64_loader(self):
        self.assertEqual((self.X64_LOADER, None), boot6(self.client.lease()))

    def test_other_architectures_get_no_loader(self):
        self.assertEqual((None, None), boot6(self.client.lease(arch6(27))))

    def test_one_machine_holds_two_addresses(self):
        mac = dhcp_client.new_mac()
        held = {address6(self.client.lease(mac=mac, iaid=iaid)) for iaid in (1, 2)}
        self.assertEqual(2, len(held))
        for address in held:
            self.assert_in_pool(self.bridge.pool, address)

    def test_dns_servers(self):
        reply = self.client.lease()
        self.assertEqual(['2001:db8::7'], reply[dhcp6.DHCP6OptDNSServers].dnsservers)

    def test_relayed_client_gets_its_own_network(self):
        reply = self.relay.lease(arch6(7))
        self.assert_in_pool(self.RELAYED_POOL, address6(reply))
        self.assertEqual((self.X64_LOADER, None), boot6(reply))
        self.assertEqual((self.SCRIPT, None), boot6(self.relay.lease(IPXE_6)))


@ddt.ddt
class TestAwkwardSite6(KeaTestCase):
    SCRIPT = f'http://vip/a,b/{"c" * 300}/boot.ipxe'
    ipv6 = True
    ironic_conf = '[deploy]\nhttp_url = http://vip\n'
    flags = ('--tftp-server', '2001:db8::9', '--root-script-url', SCRIPT)

    def test_long_url_with_a_comma_survives(self):
        self.assertEqual((self.SCRIPT, None), boot6(self.client.lease(IPXE_6)))

    @ddt.data(11, 19)
    def test_arm64_never_gets_an_x86_loader(self, arch):
        self.assertEqual((None, None), boot6(self.client.lease(arch6(arch))))
