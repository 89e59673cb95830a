"""``check``, ``explain`` and ``status`` on real Neutron, with two conductors.

``full/cloud/test_diagnostics`` has Keystone, every operation, and the slow faults.
"""

import contextlib
import itertools

from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.lab.neutron import cloud
from ironic_netboot.tests.functional.diagnostics import explain_base
from ironic_netboot.tests.functional.diagnostics import neutron_site
from ironic_netboot.tests.functional.diagnostics.neutron_site import FAILURE
from ironic_netboot.tests.functional.diagnostics.neutron_site import SUCCESS
from ironic_netboot.tests.functional.diagnostics.neutron_site import WARNING

_NUMBERS = itertools.count(1)
NAME = 'cleaning'


class NeutronReportsTest(neutron_site.NeutronReportsTestCase):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(network.private_namespace())
        # Otherwise the agent takes back a network that a test has removed from it.
        by_hand = {'DEFAULT': {'network_auto_schedule': False}}
        cls.cloud = cls.enterClassContext(cloud.Cloud(by_hand))
        cls.agent = cls.cloud.add_agent('net')
        cls.network = cls.cloud.create_network(name=NAME)
        pools = [{'start': '192.0.2.100', 'end': '192.0.2.200'}]
        cls.subnet = cls.cloud.create_subnet(
            cls.network, '192.0.2.0/24', allocation_pools=pools
        )
        cls.cloud.schedule(cls.network, cls.agent)
        wire = cls.cloud.wire(cls.network)
        cls.shared = wire.host_address(1)
        settings = {
            'DEFAULT': {
                'enabled_network_interfaces': 'flat',
                'enabled_boot_interfaces': 'ipxe',
            },
            'dhcp': {'dhcp_provider': 'neutron'},
            'neutron': {
                'auth_type': 'none',
                'endpoint_override': cls.cloud.api.url,
                'cleaning_network': cls.network['id'],
            },
            'pxe': {'ipxe_config_api_root_url': f'http://{cls.shared}:6385'},
        }
        cls.cluster = cls.enterClassContext(
            cluster.Cluster(
                settings=host.merge(explain_base.PATIENT, settings), net=wire
            )
        )
        # The first names the shared TFTP server, and the second, by default, its own.
        cls.first = cls.cluster.add_host({'netboot': {'tftp_server': cls.shared}})
        cls.second = cls.cluster.add_host()
        for member in cls.cluster.hosts:
            member.configure({'DEFAULT': {'my_ip': member.api.host}})
        loaders = cls.cluster.folder / 'host0' / 'loaders'
        loaders.mkdir(0o755, parents=True)
        site.copy_loaders(loaders)
        cls.enterClassContext(servers.tftp(loaders, cls.shared))
        cls.cluster.start(host.COMBINED, host.CONDUCTOR)
        front = network.Endpoint(cls.shared, 6385)
        balancer = cls.enterClassContext(
            servers.haproxy(cls.cluster.folder, front, [cls.first.api], '/')
        )
        balancer.wait_until(front.accepts, 'it listened')
        cls.node = cls.cleaning_on(cls.first)

    @classmethod
    def cleaning_on(cls, member):
        name = f'node-{next(_NUMBERS)}'
        images = guest.script_images(cls.cluster.images, name)
        node = cls.api().enrol_on(member.name, name, images)
        cls.api().begin(node, 'clean')
        return node

    @contextlib.contextmanager
    def changed(self, kind, resource, **fields):
        before = self.cloud.api.show(kind, resource['id'])
        self.change(kind, resource, **fields)
        try:
            yield
        finally:
            self.change(kind, resource, **{name: before[name] for name in fields})

    def test_a_healthy_site(self):
        self.assert_healthy(self.node, 'the cleaning port', NAME)
        self.check()
        self.assert_check('Neutron networks', SUCCESS, NAME, 'agent on net')
        self.assert_check('Loaders', SUCCESS, f'tftp://{self.shared}/undionly.kpxe')
        self.assertNotIn("Neutron's options", self.checks['Single hosts']['details'])

    def test_each_fault_of_a_port(self):
        port = self.port_of(self.node)
        with self.changed('port', port, admin_state_up=False):
            self.assert_stuck(self.node, 'vif', 'vif-disabled', port['id'])
        with self.changed('port', port, fixed_ips=[]):
            self.assert_stuck(self.node, 'vif', 'vif-no-address')
        with self.changed('subnet', self.subnet, enable_dhcp=False):
            self.assert_stuck(self.node, 'vif', 'dhcp-disabled', self.subnet['id'])
        removed = [each | {'opt_value': None} for each in port['extra_dhcp_opts']]
        with self.changed('port', port, extra_dhcp_opts=removed):
            self.assert_stuck(self.node, 'options', 'no-boot-options')
        # Neutron changes the MAC only of a port that is unbound.
        with self.changed('port', port, **{'binding:host_id': ''}):
            self.assert_step(self.over_http(self.node.mac), 'binding', 'warning')
            with self.changed('port', port, mac_address='02:00:00:00:00:09'):
                self.assert_stuck(
                    self.node, 'vif', 'vif-wrong-mac', '02:00:00:00:00:09'
                )

    def test_a_network_without_an_agent_at_work(self):
        agent = {'id': self.agent.id}
        with self.changed('agent', agent, admin_state_up=False):
            self.assert_stuck(self.node, 'dhcp-agent', 'dhcp-agent-disabled', 'on net')
        self.cloud.api.unschedule(self.network['id'], agent['id'])
        self.addCleanup(self.cloud.api.schedule, self.network['id'], agent['id'])
        self.assert_stuck(self.node, 'dhcp-agent', 'no-dhcp-agent')
        done = self.run_command('status')
        self.assertEqual(1, done.returncode)
        self.assertIn(f'{NAME} is scheduled to no DHCP agent', done.stdout)

    def test_options_that_name_one_conductor_which_then_dies(self):
        """Case 56."""
        node, own = self.cleaning_on(self.second), self.second.api.host
        whose = f'fails with the host of conductor {self.second.name}'
        self.assert_step(self.over_http(node.mac), 'options', 'warning', own, whose)
        self.check(member=self.second)
        self.assert_check('Single hosts', WARNING, "Neutron's options", own, whose)
        self.assert_check('Neutron ports', WARNING, node.name, own, whose)
        self.assert_check('Loaders', FAILURE, f'tftp://{own}/')

        self.second.kill()
        self.assert_stuck(node, 'options', 'options-host-gone', own, self.second.name)
        self.cloud.api.delete('port', self.port_of(node)['id'])
        self.assert_stuck(node, 'vif', 'vif-deleted')
