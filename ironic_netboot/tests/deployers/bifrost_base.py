"""Real Bifrost installations on one network, and our playbook for them."""

import concurrent.futures
import contextlib
import itertools
import json
import pathlib
import re
import shlex
import shutil
import tempfile
import time
import unittest

import dns.exception
import dns.resolver

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import bifrost_image
from ironic_netboot.tests.deployers import container
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.recipes import recipes_base

VIRTUAL_IP = '192.0.2.5'
DISK = 'Booting from Hard Disk'
KEA = 'kea-dhcp4-server'
WEB_ROOT = '/var/lib/ironic/httpboot'
CHECK = (
    f'{bifrost_image.VENV}/bin/ironic-netboot check --config-file '
    '/etc/ironic/ironic.conf --config-dir /etc/ironic/ironic.conf.d'
)
STOCK = {
    'network_interface': container.INTERFACE,
    'skip_install': True,
    'skip_package_install': True,
    'dhcp_pool_start': '192.0.2.100',
    'dhcp_pool_end': '192.0.2.150',
    # Its nodes need no BMC.
    'enabled_hardware_types': 'manual-management',
    'default_boot_mode': 'bios',
    'cleaning': False,
    'ironic_debug': False,
}
_NUMBERS = itertools.count()


class BifrostTestCase(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.image = bifrost_image.build()
        cls.kernel = guest.debian_kernel()
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.source = cls.folder / 'ironic-netboot'
        shutil.copytree(
            recipes_base.CHECKOUT / 'etc/bifrost', cls.source / 'etc/bifrost'
        )
        cls.wheel = cls.build_wheel()
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge()
        # It runs Ansible, and is the arbitrator where there is one.
        cls.controller = cls.power_on('controller', 20)

    @classmethod
    def build_wheel(cls):
        copy = cls.folder / 'checkout'
        unwanted = shutil.ignore_patterns('.*', '*.egg-info', '__pycache__', 'build')
        shutil.copytree(recipes_base.CHECKOUT, copy, ignore=unwanted)
        process.run(
            *(recipes_base.BIN / 'python', '-m', 'build', '--wheel', '--no-isolation'),
            *('--outdir', cls.source, copy),
        )
        return f'/mnt/ironic-netboot/{next(cls.source.glob("*.whl")).name}'

    @classmethod
    def power_on(cls, name, number):
        host = container.Container(
            name, cls.folder, cls.image, cls.bridge, number, [cls.source]
        )
        cls.enterClassContext(host)
        # Bifrost's packages are there, but it has started none of their services.
        host.run('systemctl disable --now dnsmasq nginx mariadb')
        return host

    @classmethod
    def install(cls, *numbers, **variables):
        """Return new hosts, on each of which Bifrost has run by itself."""
        hosts = [cls.power_on(f'host{each}', each) for each in numbers]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            list(pool.map(lambda each: cls.run_bifrost(each, **variables), hosts))
        return hosts

    @staticmethod
    def run_bifrost(host, **variables):
        host.run(bifrost_image.install_command(**STOCK | variables))

    @classmethod
    def inventory(cls, hosts, arbitrator=False, **variables):
        lines = ['[target]', *(each.address for each in hosts)]
        lines += ['[arbitrator]', cls.controller.address] if arbitrator else []
        lines += ['[all:vars]', f'network_interface={container.INTERFACE}']
        variables = {'netboot_source': cls.wheel} | variables
        return '\n'.join([*lines, *(f'{k}={v}' for k, v in variables.items()), ''])

    @classmethod
    def _command(cls, inventory, *flags, **variables):
        cls.controller.path('/root/inventory').write_text(inventory)
        command = [
            *(f'{bifrost_image.VENV}/bin/ansible-playbook', '-i', '/root/inventory'),
            *('-e', json.dumps(variables), *flags),
            '/mnt/ironic-netboot/etc/bifrost/netboot.yaml',
        ]
        settings = 'ANSIBLE_PIPELINING=1 ANSIBLE_DISPLAY_SKIPPED_HOSTS=0'
        return f'{settings} timeout --foreground 1200 {shlex.join(command)}'

    @classmethod
    def cut_short(cls, inventory, task):
        """Kill the playbook as it comes to a task."""
        cls.controller.run(
            f'set -m; {cls._command(inventory)} >log 2>&1 &\n'
            f'until grep -qF {shlex.quote(task)} log; do kill -0 $!; sleep 0.1; done\n'
            'kill -KILL -- -$!'
        )

    @classmethod
    def play(cls, inventory, *flags, **variables):
        start = time.monotonic()
        output = cls.controller.run(cls._command(inventory, *flags, **variables))
        print(f'The playbook took {time.monotonic() - start:.0f} s {flags}.')
        return output

    def assert_fails(self, cause, inventory, *flags, **variables):
        with self.assertRaisesRegex(exception.LabError, cause):
            self.play(inventory, *flags, **variables)

    def assert_changes_nothing(self, output):
        self.assertEqual({'0'}, set(re.findall(r'changed=(\d+)', output)), output)

    def assert_is_green(self, host):
        self.assertIn('0 warned, 0 failed', host.run(CHECK))

    @classmethod
    def password(cls, host):
        return host.path('/root/.config/bifrost/admin_password').read_text().strip()

    @classmethod
    def publish_guest(cls, host):
        """Our guest takes the place of the agent, which Bifrost would download."""
        guest.linux_images(cls.folder, cls.kernel)
        for ours, theirs in (('linux', 'ipa.kernel'), ('initramfs', 'ipa.initramfs')):
            shutil.copyfile(cls.folder / ours, host.path(f'{WEB_ROOT}/{theirs}'))

    @staticmethod
    def enrol(api, **fields):
        """Its kernel is the one that Bifrost's configuration names."""
        name = f'node-{next(_NUMBERS)}'
        return api.enrol(name, client.Images('', ''), **fields)

    @classmethod
    def waiting_node(cls, api):
        node = cls.enrol(api)
        api.begin(node, 'inspect')
        return node

    def lease(self, mac, options=None):
        with wire.Client4(self.bridge) as machine:
            return machine.lease(mac, options, 60)

    def dhcp_servers(self, mac=None):
        """Return the address of the server of each offer."""
        with wire.Client4(self.bridge) as machine:
            request = machine.first(mac or client.random_mac(), {})
            return sorted(str(each.server) for each in machine.answers(request, 6))

    def switch_off(self, host):
        """Kea's partner takes longer than iPXE asks for, but less than a self-test."""
        host.kill()
        self.lease(client.random_mac())

    def resolve(self, name, server):
        resolver = dns.resolver.Resolver(configure=False)
        resolver.nameservers = [server]

        def ask():
            with contextlib.suppress(dns.exception.DNSException):
                return resolver.resolve(name)[0].address

        return process.wait_for(ask, f'{name} to be in DNS', 90)

    @contextlib.contextmanager
    def failing(self, host, unit, path=None, check=None):
        """Have the unit fail to start while ``path`` is there, or ``check`` fails."""
        drop_in = f'/etc/systemd/system/{unit}.service.d/fault.conf'
        check = check or f'/usr/bin/test ! -e {path}'
        text = f'[Service]\nExecStartPre={check}\n'
        host.path(drop_in).parent.mkdir(exist_ok=True)
        host.path(drop_in).write_text(text)
        try:
            yield
        finally:
            host.run(f'rm {drop_in}; systemctl daemon-reload')

    @staticmethod
    def enabled(host, *units):
        shown = host.run(f'systemctl is-enabled {" ".join(units)} || true').split()
        return [
            unit for unit, state in zip(units, shown, strict=True) if state == 'enabled'
        ]

    def console_of(self, mac):
        """Power a machine on, and wait until it has booted or has given up."""
        name = f'vm-{next(_NUMBERS)}'
        with machine.Machine(name, self.folder, [mac], self.bridge) as vm:
            vm.wait_until(
                lambda: guest.report(vm.log()) or DISK in vm.log(), 'it booted', 400
            )
            return vm.log()

    def assert_boots(self, node):
        console = self.console_of(node.mac)
        self.assertEqual(node.name, guest.node_name(console), console)
        return console

    @staticmethod
    def wait_until_it_serves(host):
        command = f'curl -sf {host.address}:6386/v1/boot/health -o /dev/null && echo up'
        process.wait_for(
            lambda: 'up' in host.run(f'{command} || sleep 2'), 'Ironic', 400
        )
