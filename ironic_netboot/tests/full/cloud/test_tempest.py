"""The real ``tempest run``, with our plug-in, against the lab."""

import os
import pathlib
import re
import shutil
import subprocess
import unittest

import ironic_netboot
from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import keystone
from ironic_netboot.lab import openstack
from ironic_netboot.lab import process
from ironic_netboot.lab import site
from ironic_netboot.lab.deploy import ramdisk
from ironic_netboot.lab.deploy import server
from ironic_netboot.lab.deploy import site as deploy_site

CHECKOUT = pathlib.Path(ironic_netboot.__file__).parents[1]
PLUGIN = CHECKOUT / 'tempest-plugin'
PACKAGE = 'ironic_netboot_tempest_plugin'
SCENARIO = f'{PACKAGE}.tests.scenario.test_boot.BootScenario.test_lease_and_boot'
NODE = 'node-1'
# The API tests enrol nodes of fake-hardware.
HARDWARE = {
    'DEFAULT': {
        'enabled_hardware_types': 'redfish,fake-hardware',
        'enabled_management_interfaces': 'redfish,fake',
        'enabled_power_interfaces': 'redfish,fake',
    }
}

_RESULT = re.compile(r'(?m)^\{\d+\} (.+?) (?:\[[\d.]+s\] )?\.\.\. (ok|FAILED|SKIPPED)')


def count_tests():
    files = (PLUGIN / 'src').rglob('test_*.py')
    return sum(each.read_text().count('    def test_') for each in files)


class TempestTestCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """Install the plug-in as an operator does: with no Ironic beside it."""
        cls.folder = cls.enterClassContext(cluster.scratch_folder())
        source = shutil.copytree(
            PLUGIN,
            cls.folder / 'source',
            ignore=shutil.ignore_patterns('build', '*.egg-info'),
        )
        venv = cls.folder / 'venv'
        process.run(CHECKOUT / 'tools/install-venv', venv, source, env=os.environ)
        cls.program = venv / 'bin/tempest'

    def tempest(self, identity, regex=PACKAGE, neutron=True, **netboot):
        """Return the outcome of each test. What Tempest printed is in ``output``."""
        folder = self.enterContext(cluster.scratch_folder())
        settings = {
            'DEFAULT': {'log_dir': folder, 'log_file': 'tempest.log'},
            'auth': {
                'admin_username': identity.admin.name,
                'admin_password': identity.admin.password,
                'admin_project_name': 'admin',
                'admin_domain_name': 'Default',
            },
            'identity': {'uri_v3': identity.url, 'region': keystone.REGION},
            'oslo_concurrency': {'lock_path': folder},
            'service_available': {'ironic': True, 'neutron': neutron, 'nova': False},
            'baremetal': {'inspect_timeout': 900},
            'netboot': {'node': NODE} | netboot,
        }
        config = folder / 'tempest.conf'
        config.write_text(host.render(settings))
        command = [self.program, 'run', '--config-file', config, '--regex', regex]
        done = subprocess.run(
            [*command, '--concurrency', '2'],
            cwd=folder,
            env={'PATH': f'{self.program.parent}:{os.defpath}', 'HOME': folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.output = done.stdout
        outcomes = dict(_RESULT.findall(self.output))
        passed = bool(outcomes) and 'FAILED' not in outcomes.values()
        self.assertEqual(passed, done.returncode == 0, self.output)
        return outcomes

    def assert_all(self, outcome, outcomes):
        self.assertEqual([outcome] * count_tests(), [*outcomes.values()], self.output)


class NeutronTest(TempestTestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        layout = openstack.Layout(server=True, settings=HARDWARE)
        cls.lab = cls.enterClassContext(openstack.OpenStack(layout))
        cls.node = cls.lab.enrol_server(NODE)

    def assert_left_as_found(self):
        self.assertEqual('manageable', self.lab.api.show(self.node)['provision_state'])
        nodes = self.lab.api.request('GET', 'nodes')['nodes']
        self.assertEqual([NODE], [each['name'] for each in nodes])
        self.assertEqual(
            [], self.lab.neutron.api.find('port', mac_address=self.node.mac)
        )

    def test_all_pass(self):
        disk = self.lab.server.read_disk(2**20)
        self.assert_all('ok', self.tempest(self.lab.keystone))
        self.assertIn(f'{self.lab.balancer.url}/v1/boot/', self.lab.server.console())
        self.assertEqual(disk, self.lab.server.read_disk(2**20))
        self.assert_left_as_found()

    def test_a_lease_from_dnsmasq_fails_the_scenario(self):
        self.addCleanup(self.lab.agent.restart, openstack.KEA)
        self.lab.agent.restart(openstack.DNSMASQ)
        self.assertEqual(
            {SCENARIO: 'FAILED'}, self.tempest(self.lab.keystone, SCENARIO)
        )
        self.assertIn(openstack.DNSMASQ, self.output)
        self.assert_left_as_found()


class StockTest(TempestTestCase):
    def test_all_fail(self):
        layout = openstack.Layout(1, stock=True, server=True, settings=HARDWARE)
        lab = self.enterContext(openstack.OpenStack(layout))
        lab.enrol_server(NODE)
        self.assert_all('FAILED', self.tempest(lab.keystone))
        self.assertEqual([], lab.server.power_requests())


class KeaProviderTest(TempestTestCase):
    def test_all_pass_with_the_other_options(self):
        """No Neutron, boots through the listener, and the old policy."""
        agent = ramdisk.cached()
        ironic = self.enterContext(
            site.isolated_cluster(settings=deploy_site.ironic_settings())
        )
        identity = self.enterContext(keystone.Keystone())
        member = ironic.add_host(HARDWARE)
        user = identity.add_service('ironic', 'baremetal', member.api.url)
        member.configure(
            openstack.behind_keystone(user),
            {
                'netboot': {'listen_in_combined': True},
                'oslo_policy': {'enforce_new_defaults': False},
                'pxe': {'ipxe_config_api_root_url': member.listener.url},
            },
        )
        ironic.auth = identity.admin
        site.start_kea_provider(ironic)
        vm = server.Server(ironic.folder / 'server', ironic.network, agent)
        self.enterContext(vm)
        ironic.start(host.COMBINED)
        images = deploy_site.local_images(agent, ironic.images)
        info = deploy_site.driver_info(vm, NODE)
        ironic.client().enrol(NODE, images, vm.mac, driver='redfish', driver_info=info)
        outcomes = self.tempest(
            identity,
            neutron=False,
            boot_url=member.listener.url,
            dhcp_server='kea',
            enforce_new_defaults=False,
        )
        self.assert_all('ok', outcomes)
