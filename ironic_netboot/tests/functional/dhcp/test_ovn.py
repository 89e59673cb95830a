"""Our options, through the code with which Neutron's OVN driver converts a port's."""

import json
import subprocess
import sys

from ironic_netboot.tests.unit.dhcp import neutron_base

# In a process of its own, as Neutron's options clash with Ironic's.
_CONVERT = """
import json, sys
from neutron.common.ovn import utils
from neutron.conf.plugins.ml2.drivers.ovn import ovn_conf

ovn_conf.register_opts()
found = {}
for name, options in json.load(sys.stdin).items():
    port = {
        'id': name,
        'device_owner': 'baremetal:none',
        'binding:vnic_type': 'baremetal',
        'extra_dhcp_opts': options,
    }
    checked = utils.validate_port_extra_dhcp_opts(port)
    ignored = checked.invalid_ipv4 + checked.invalid_ipv6
    found[name] = [*(utils.get_lsp_dhcp_opts(port, v)[1] for v in (4, 6)), ignored]
json.dump(found, sys.stdout)
"""
SCRIPT = '"http://api:6385/v1/boot/boot.ipxe"'
TFTP = {
    'tftp_server': '"192.0.2.5"',
    'tftp_server_address': '192.0.2.5',
    'next_server': '192.0.2.5',
}


def ipxe(loader):
    return {'bootfile_name': SCRIPT, 'bootfile_name_alt': f'"{loader}"'}


def grub(loader):
    return {'bootfile_name': f'"{loader}"'}


class OvnTest(neutron_base.PortTestCase):
    block_execute = False

    def test_ovn_gets_the_shared_servers(self):
        ports = {}
        for interface in ('ipxe', 'http-ipxe', 'pxe', 'http'):
            self.prepare(interface)
            ports[interface] = self.port.extra_dhcp_opts
        output = subprocess.check_output(
            [sys.executable, '-c', _CONVERT], input=json.dumps(ports), text=True
        )
        tftp, http = 'tftp://[2001:db8::5]', 'http://loaders/efi'
        # OVN has no vendor class, so it drops that of stock Ironic too.
        self.assertEqual(
            {
                'ipxe': [ipxe('snponly.efi') | TFTP, ipxe(f'{tftp}/snponly.efi'), []],
                'http-ipxe': [*[ipxe(f'{http}/snponly.efi')] * 2, ['60']],
                'pxe': [grub('bootx64.efi') | TFTP, grub(f'{tftp}/bootx64.efi'), []],
                'http': [*[grub(f'{http}/bootx64.efi')] * 2, ['60']],
            },
            json.loads(output),
        )
