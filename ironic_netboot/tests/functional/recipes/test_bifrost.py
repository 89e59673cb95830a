"""The Ansible role, run against a scratch folder, and the site that it writes."""

import json
import re
import shutil
import sys
import sysconfig
import tempfile
import unittest

import bcrypt

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.recipes import recipes_base

BIFROST = {
    'DEFAULT': {'auth_strategy': 'http_basic'},
    'deploy': {'fast_track': True},
    'dhcp': {'dhcp_provider': 'dnsmasq'},
    'netboot': {'host_ip': None},
    'pxe': {
        'enable_netboot_fallback': True,
        'ipxe_fallback_script': 'pxelinux.cfg/default',
        'tftp_server': '192.0.2.11',
    },
}
DNSMASQ = """port=53
listen-address=192.0.2.11
dhcp-hostsdir={root}/etc/hosts.d
dhcp-range=192.0.2.100,192.0.2.150,12h
domain=lab.example
dhcp-option=42,192.0.2.7
conf-dir={root}/etc/dnsmasq.d
"""
FIXED = '52:54:00:aa:00:01'
URL = 'http://192.0.2.11:6386'
# Ansible finds interfaces in /sys, which has to be this network namespace's.
OWN_MOUNTS = 'mount -t sysfs -r none /sys; mount --rbind -r /etc /etc; exec "$@"'


class BifrostTest(recipes_base.RecipeTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_site('none')
        folder = cls.cluster.folder
        cls.member = cls.cluster.add_host(recipes_base.WITHOUT_PLUG_IN)
        hashed = bcrypt.hashpw(b'hunter2', bcrypt.gensalt(4)).decode()
        (folder / 'users').write_text(f'admin:{hashed}\n')
        cls.member.configure(
            BIFROST, {'DEFAULT': {'http_basic_auth_user_file': folder / 'users'}}
        )
        cls.root = folder / 'root'
        (cls.root / 'etc/ironic').mkdir(parents=True)
        shutil.copy(cls.member.config_path, cls.root / 'etc/ironic')
        (cls.root / 'etc/hosts.d').mkdir()
        (cls.root / 'etc/hosts.d/fixed').write_text(f'{FIXED},192.0.2.40,fixed,12h\n')
        (cls.root / 'etc/dnsmasq.conf').write_text(DNSMASQ.format(root=cls.root))
        cls.make_venv_and_source()

        cls.first_run = cls.play()
        cls.drop_in = cls.root / 'etc/systemd/system/ironic.service.d/netboot.conf'
        cls.command = recipes_base.exec_start(cls.drop_in.read_text())
        cls.launch(cls.member, cls.command)
        listener = network.Endpoint('192.0.2.11', 6386)
        cls.wait_for_conductor(cls.member, cls.member.api, listener)

    @classmethod
    def make_venv_and_source(cls):
        cls.venv = cls.root / 'opt/stack/bifrost'
        process.run(sys.executable, '-m', 'venv', '--without-pip', cls.venv)
        # Borrow Ironic and pip, which take minutes to install.
        [packages] = cls.venv.glob('lib/*/site-packages')
        (packages / 'dependencies.pth').write_text(sysconfig.get_path('purelib'))
        shutil.copy(recipes_base.BIN / 'ironic', cls.venv / 'bin')
        cls.source = cls.cluster.folder / 'source'
        shutil.copytree(
            recipes_base.CHECKOUT,
            cls.source,
            ignore=shutil.ignore_patterns('.*', '*.egg-info', '__pycache__', 'build'),
        )

    @classmethod
    def play(cls, **changes):
        folder = cls.cluster.folder
        variables = {
            'netboot_root': str(cls.root),
            'netboot_source': str(cls.source),
            'netboot_pip_args': [
                *('--no-index', '--no-build-isolation'),
                *('--no-deps', '--ignore-installed'),
            ],
            # These four are Bifrost's own.
            'network_interface': cls.bridge.name,
            'internal_ip': '192.0.2.11',
            'dhcp_pool_start': '192.0.2.100',
            'dhcp_pool_end': '192.0.2.150',
            'netboot_kea_flags': ['--state-dir', str(kea.state_dir(folder))],
        }
        (folder / 'inventory').write_text(
            '[target]\nlocalhost ansible_connection=local ansible_become=false '
            f'ansible_python_interpreter={sys.executable}\n'
        )
        return process.run(
            *('unshare', '--mount', 'sh', '-ec', OWN_MOUNTS, '-'),
            process.require_program('ansible-playbook', 'ansible-core'),
            *('-i', folder / 'inventory', '-e', json.dumps(variables | changes)),
            recipes_base.ETC / 'bifrost/netboot.yaml',
            cwd=folder,
            env={
                'HOME': str(folder),
                'LC_ALL': 'C.UTF-8',
                'ANSIBLE_REMOTE_TMP': str(folder / 'ansible'),
                'ANSIBLE_NO_TARGET_SYSLOG': 'true',
                'ANSIBLE_PIPELINING': 'true',
            },
        )

    @classmethod
    def api(cls):
        return client.Client(cls.member.api.url, auth=('admin', 'hunter2'))

    def written(self):
        files = (self.root / 'etc').rglob('*')
        return {path: path.read_bytes() for path in files if path.is_file()}

    def test_a_second_run_changes_nothing(self):
        self.assertRegex(self.first_run, r'changed=[1-9]')
        before = self.written()
        self.assertRegex(self.play(), r'changed=0 .* failed=0')
        self.assertEqual(before, self.written())

    def test_a_failed_run_is_taken_back(self):
        path = self.root / 'etc/kea/kea-dhcp4.conf'
        before = self.written()
        flags = ['--pool', '192.0.2.2-192.0.2.20']
        with self.assertRaisesRegex(exception.LabError, '(?s)rolled back.*holds 192'):
            self.play(netboot_kea_flags=flags, netboot_port=6387)
        self.assertEqual(before, self.written())
        self.assertEqual(0o640, path.stat().st_mode & 0o777)

    def test_a_trial_touches_no_package_or_service(self):
        self.assertRegex(self.first_run, r'packages with apt] \*+\nskipping:')
        self.assertNotIn('Restart', self.first_run)

    def test_an_address_that_the_host_lacks_is_refused(self):
        with self.assertRaisesRegex(exception.LabError, 'does not hold 192.0.2.99'):
            self.play(netboot_address='192.0.2.99')

    def test_without_kea_dhcp_stays_as_it_is(self):
        root = self.cluster.folder / 'other-root'
        self.play(
            netboot_root=str(root), netboot_venv=str(self.venv), netboot_kea=False
        )
        options = (root / 'etc/ironic/ironic.conf.d/netboot.conf').read_text()
        self.assertIn(URL, options)
        self.assertNotIn('dhcp_provider', options)
        self.assertFalse((root / 'etc/kea').exists())

    def test_missing_variables_are_named(self):
        with self.assertRaises(exception.LabError) as caught:
            self.play(netboot_source='', netboot_interface='none0')
        for fault in ('set netboot_source', 'none0 has no IPv4'):
            self.assertIn(fault, str(caught.exception))

    def test_a_waiting_node(self):
        self.assertEqual(URL, self.root_url(self.member))
        self.assert_serves_a_waiting_node(URL, self.member)

    def test_an_active_node_that_netboots(self):
        self.assert_serves_an_active_node(URL, self.member)

    def test_the_boot_port_has_no_other_route(self):
        self.assertEqual(404, client.fetch(f'{URL}/v1/nodes').status_code)
        response = client.fetch(f'{self.member.api.url}/v1/nodes')
        self.assertEqual(401, response.status_code)

    def test_kea_sends_ipxe_to_the_root_script(self):
        text = (self.root / 'etc/kea/kea-dhcp4.conf').read_text()
        written = json.loads(text)
        # As the command prints it, or update-hosts would see a change.
        self.assertEqual(json.dumps(written, indent=2) + '\n', text)
        self.enterContext(kea.Server(self.cluster.folder, written))
        machine = dhcp_client.Client4(self.bridge)
        self.enterContext(machine.host)
        lease = machine.lease(('user_class', b'iPXE'))
        self.assertRegex(str(lease.address), r'^192\.0\.2\.1[0-5]\d$')
        self.assertEqual('192.0.2.11', lease.options['router'])
        self.assertEqual(f'{URL}/v1/boot/boot.ipxe', lease.file)
        # dnsmasq named no loader to unknown machines, so they go on to their disks.
        self.assertIn('next boot device', client.fetch(lease.file).text)
        self.assertNotIn('pxelinux.cfg/default', client.fetch(lease.file).text)

        with wire.Client4(self.bridge) as fixed:
            answer = fixed.lease(FIXED)
        self.assertEqual('192.0.2.40', str(answer.address))
        self.assertEqual(
            [bytes([192, 0, 2, 11]), b'lab.example', bytes([192, 0, 2, 7])],
            [answer.options[code] for code in (6, 15, 42)],
        )
        self.assertEqual((12 * 3600).to_bytes(4), answer.options[51])

    def test_the_scripts_pass_shellcheck(self):
        scripts = sorted((self.root / 'etc/ironic-netboot').iterdir())
        self.assertEqual(['update-hosts', 'update-names'], [e.name for e in scripts])
        shellcheck = process.require_program('shellcheck', 'shellcheck')
        self.assertEqual('', process.run(shellcheck, *scripts))

    def test_systemd_accepts_the_swapped_command(self):
        self.assertEqual(f'{self.venv}/bin/ironic-netboot-combined', self.command[0])
        unit = self.drop_in.parent.with_suffix('')
        unit.write_text(f'[Service]\nType=notify\nExecStart={self.venv}/bin/ironic\n')
        self.addCleanup(unit.unlink)
        output = process.run(
            'systemd-analyze', 'verify', unit, env={'SYSTEMD_LOG_LEVEL': 'debug'}
        )
        [command] = re.findall(r'Command Line: (.*)', output)
        self.assertEqual(self.command, command.split())


class LintTest(unittest.TestCase):
    def test_ansible_lint(self):
        with tempfile.TemporaryDirectory() as home:
            folder = shutil.copytree(recipes_base.ETC / 'bifrost', f'{home}/bifrost')
            program = process.require_program('ansible-lint', 'ansible-lint')
            process.run(
                *(program, '--offline', '--strict', '--nocolor', '--parseable'),
                cwd=folder,
                env={'HOME': home, 'LC_ALL': 'C.UTF-8', 'PATH': '/usr/bin:/bin'},
            )
