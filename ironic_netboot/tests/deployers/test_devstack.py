"""The plug-in under DevStack's own functions, beside Ironic's own plug-in."""

import pathlib
import re
import shlex
import shutil
import tempfile
import unittest

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import container
from ironic_netboot.tests.deployers import devstack_image
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.recipes import recipes_base

CLONE = '/opt/stack/ironic-netboot'
PROFILES = ('usr.sbin.kea-dhcp4', 'usr.sbin.kea-lfc')
SERVICES = 'devstack@ir-api devstack@ir-cond devstack@ir-kea'
PLUG_INS = (
    'enable_plugin ironic /mnt/ironic',
    'enable_plugin ironic-netboot /mnt/ironic-netboot main',
)
# There is no Keystone, and no way out of the network.
LOCAL_CONF = """[[local|localrc]]
ENABLED_SERVICES=mysql,rabbit
HOST_IP={address}
NO_UPDATE_REPOS=True
SERVICE_TIMEOUT=300
DATABASE_PASSWORD=dbsecret
RABBIT_PASSWORD=secret
SERVICE_PASSWORD=secret
Q_AGENT=none
IRONIC_AUTH_STRATEGY=noauth
IRONIC_IS_HARDWARE=True
IRONIC_HWINFO_FILE=/opt/stack/machines
IRONIC_DEPLOY_DRIVER=fake-hardware
IRONIC_ENABLED_HARDWARE_TYPES=fake-hardware,manual-management
IRONIC_ENABLED_MANAGEMENT_INTERFACES=fake,noop
IRONIC_ENABLED_POWER_INTERFACES=fake
IRONIC_ENABLED_NETWORK_INTERFACES=noop
IRONIC_ENABLED_VENDOR_INTERFACES=fake,no-vendor
IRONIC_CLEANING_ATTEMPTS=30
IRONIC_CLEANING_DELAY=2
NETBOOT_KEA_INTERFACE={interface}
NETBOOT_KEA_SUBNET={bridge.subnet}
NETBOOT_KEA_POOL={bridge.pool}
NETBOOT_KEA_ROUTER={bridge.gateway}
"""
CLOUDS = """clouds:
  devstack-system-admin: {{auth_type: none, baremetal_endpoint_override: '{url}'}}
"""


def commit_checkout(target):
    """DevStack clones a plug-in, and would miss what is not committed yet."""
    listing = ('ls-files', '--cached', '--others', '--exclude-standard')
    git = ('git', '-c', 'safe.directory=*', '-c', 'user.name=lab', '-c', 'user.email=-')
    for name in process.run(*git, *listing, cwd=recipes_base.CHECKOUT).splitlines():
        if (source := recipes_base.CHECKOUT / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target / name)
    for command in ('init --initial-branch=main', 'add .', 'commit --message=Checkout'):
        process.run(*git, *command.split(), cwd=target)


class DevStackTestCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        image = devstack_image.build()
        folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        commit_checkout(source := folder / 'ironic-netboot')
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge()
        cls.host = container.Container(
            'devstack', folder, image, cls.bridge, 10, [source]
        )
        cls.enterClassContext(cls.host)
        cls.host.run('echo "127.0.0.1 localhost $(hostname)" >/etc/hosts')
        cls.url = f'http://{cls.host.address}/baremetal'

    @classmethod
    def write_local_conf(cls, *lines, plug_ins=PLUG_INS):
        text = LOCAL_CONF.format(
            address=cls.host.address, interface=container.INTERFACE, bridge=cls.bridge
        )
        path = cls.host.path('/opt/stack/devstack/local.conf')
        path.write_text(text + '\n'.join([*plug_ins, *lines, '']))

    @classmethod
    def as_stack(cls, script):
        return cls.host.run(f'runuser --login stack -c {shlex.quote(script)}')

    @classmethod
    def devstack(cls, *commands):
        shell = '/mnt/ironic-netboot/ironic_netboot/tests/deployers/devstack_shell.sh'
        return cls.as_stack('\n'.join([f'source {shell}', *commands]))


class InstallTest(DevStackTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host.run('systemctl stop mariadb rabbitmq-server')
        cls.write_local_conf()
        cls.devstack('run_phase_of ironic-netboot stack install')

    def setUp(self):
        self.write_local_conf()

    def test_setup_develop_installs_the_clone_and_keeps_ironic(self):
        listing = self.devstack('pip list --editable --verbose', 'pip check')
        self.assertRegex(listing, rf'(?m)^ironic.netboot +\S+ +{CLONE} ')
        self.assertRegex(listing, r'(?m)^ironic +\S+ +/opt/stack/ironic ')

    def test_the_distributions_kea_is_off(self):
        states = self.host.run(
            'systemctl show --value -p ActiveState,UnitFileState kea-dhcp4-server'
        )
        self.assertEqual(['inactive', 'disabled'], states.split())

    def test_it_stops_early_without_keas_network(self):
        self.write_local_conf('NETBOOT_KEA_POOL=')
        with self.assertRaisesRegex(exception.LabError, 'set NETBOOT_KEA_POOL in'):
            self.devstack()

    def test_it_stops_early_if_it_comes_before_ironic(self):
        self.write_local_conf(plug_ins=reversed(PLUG_INS))
        with self.assertRaisesRegex(exception.LabError, 'ironic before ironic-netboot'):
            self.devstack()

    def test_with_neutrons_dhcp_it_runs_no_kea(self):
        self.write_local_conf('IRONIC_DHCP_PROVIDER=neutron', 'NETBOOT_KEA_POOL=')
        self.devstack(
            'run_phase_of ironic-netboot stack post-config',
            'run_phase_of ironic-netboot stack extra',
        )
        units = self.host.run('grep -r "" /etc/systemd/system/devstack@*')
        self.assertIn('ironic-netboot-conductor', units)
        self.assertNotIn('ir-kea', units)

    def test_apparmor_profiles_allow_keas_folder_until_clean(self):
        self.devstack('run_phase_of ironic-netboot clean')
        paths = [self.host.path(f'/etc/apparmor.d/{name}') for name in PROFILES]
        # One as Debian 12 has it, which reads no local rules, and one that does.
        paths[0].write_text(re.sub(r'.*<local/.*\n', '', paths[0].read_text()))
        everything = 'cat /etc/apparmor.d/{,local/}usr.sbin.kea*'
        before = self.host.run(everything)
        self.assertNotIn('/opt/stack', before)
        self.devstack(*['run_phase_of ironic-netboot stack install'] * 2)
        for name in PROFILES:
            parser = f'apparmor_parser -QK /etc/apparmor.d/{name}'
            rules = self.host.run(f'{parser} && {parser} --preprocess')
            self.assertEqual(1, rules.count('"/opt/stack/data/kea/{,**}" rwk,'), name)
        self.devstack('run_phase_of ironic-netboot clean')
        self.assertEqual(before, self.host.run(everything))


class StackTest(DevStackTestCase):
    def setUp(self):
        self.machine = dhcp_client.Client4(self.bridge)
        self.enterContext(self.machine.host)
        clouds = shlex.quote(CLOUDS.format(url=self.url))
        self.as_stack(
            f'mkdir -p .config/openstack; echo {clouds} >.config/openstack/clouds.yaml'
            f'; echo - {client.random_mac()} >machines'
        )

    def test_stack_unstack_stack_again_and_clean(self):
        self.write_local_conf('IRONIC_DHCP_PROVIDER=kea')
        self.devstack(
            'restart_rpc_backend; install_database; configure_database',
            'install_apache_uwsgi',
            'run_phase_of ironic-netboot stack install',
        )
        listeners = self.host.run('virsh net-start default; ss -Hlunp sport = :67')
        self.assertIn('dnsmasq', listeners)
        self.stack_with_the_provider()
        self.restart_kea_with_its_port_taken()
        self.unstack()
        self.stack_with_a_static_kea()
        self.clean()

    def stack_with_the_provider(self):
        log = self.devstack(
            'set -o xtrace',
            'run_phase stack post-config',
            'run_phase_of ironic stack extra',
        )
        self.assertNotRegex(log, 'dbsecret@[^/]*/kea')
        # Ironic's plug-in has just waited for its nodes to be cleaned.
        self.assertIn(self.machine.lease().address, self.bridge.subnet)
        self.devstack(
            'run_phase_of ironic-netboot stack extra',
            'service_check',
            'run_phase stack test-config',
        )
        node = self.assert_leads_a_node_to_its_kernel()
        # A second host must leave the first one's reservations alone.
        self.devstack(
            'HOST_TOPOLOGY_ROLE=subnode run_phase_of ironic-netboot stack post-config'
        )
        reserved = self.machine.lease(mac=node.mac)
        self.assertEqual(b'snponly.efi', reserved.options['boot-file-name'])

    def restart_kea_with_its_port_taken(self):
        self.host.run('systemctl stop devstack@ir-kea; virsh net-start default')
        with self.assertRaisesRegex(exception.LabError, r'ERROR.*Kea does not listen'):
            self.devstack('SERVICE_TIMEOUT=5 run_phase_of ironic-netboot stack extra')

    def unstack(self):
        self.devstack('run_phase_of ironic-netboot unstack')
        self.assert_unstacked('devstack@ir-kea')
        self.as_stack('OFFLINE=True devstack/unstack.sh')
        self.assert_unstacked(SERVICES)

    def stack_with_a_static_kea(self):
        self.write_local_conf(
            '[[post-config|$IRONIC_CONF_FILE]]', '[pxe]', 'tftp_server = 192.0.2.69'
        )
        self.devstack(
            'run_phase_of ironic-netboot stack install',
            'run_phase stack post-config',
            'merge_config_group local.conf post-config',
            'run_phase stack extra',
            'service_check',
        )
        node = self.assert_leads_a_node_to_its_kernel()
        static = self.machine.lease(mac=node.mac)
        self.assertEqual(
            ('192.0.2.69', 'undionly.kpxe'), (static.next_server, static.file)
        )

    def clean(self):
        self.as_stack('OFFLINE=True devstack/clean.sh')
        self.assert_unstacked(SERVICES)
        left = 'grep -rlE "netboot|ir-kea" /etc/{apparmor.d,systemd/system} || true'
        self.assertEqual('', self.host.run(left))

    def assert_leads_a_node_to_its_kernel(self):
        command = self.host.run('systemctl show -p ExecStart devstack@ir-cond')
        self.assertIn('/ironic-netboot-conductor ', command)
        guest.script_images(self.host.path('/var/lib/ironic'), 'waiting')
        stem = 'file:///var/lib/ironic/waiting'
        api = client.Client(self.url)
        node = api.enrol(
            'waiting',
            client.Images(f'{stem}.kernel', f'{stem}.ramdisk'),
            properties={'capabilities': 'boot_mode:uefi'},
        )
        api.begin(node, 'inspect')

        lease = self.machine.lease(('user_class', b'iPXE'))
        self.assertEqual(f'{self.url}/v1/boot/boot.ipxe', lease.file)
        self.assertEqual(self.bridge.gateway, lease.options['router'])
        self.assertIn(self.url, client.fetch(lease.file).text)
        script = client.fetch_patiently(api.script_url(node.mac))
        self.assertEqual(200, script.status_code)
        kernel = re.search(r'(?m)^kernel .*?(http\S+)', script.text)[1]
        self.assertEqual(node.name, guest.node_name(client.fetch(kernel).text))
        return node

    def assert_unstacked(self, services):
        states = self.host.run(f'systemctl is-active {services} || true')
        self.assertEqual({'inactive'}, set(states.split()))
        self.assertNotIn(
            'netboot', self.host.run('systemctl show -p ExecStart devstack@ir-cond')
        )
        options = self.host.path('/etc/ironic/ironic.conf.d/netboot.conf')
        self.assertFalse(options.exists())
