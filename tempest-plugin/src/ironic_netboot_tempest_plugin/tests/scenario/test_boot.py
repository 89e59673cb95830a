"""A real node gets its lease, fetches its script from the API, and runs the agent."""

import re
from typing import Any

from ironic_tempest_plugin.common import waiters
from tempest import config
from tempest.lib import decorators
from tempest.lib import exceptions
from tempest.lib.common.utils import test_utils

from ironic_netboot_tempest_plugin.tests import base

CONF = config.CONF

KEA_DRIVER = 'ironic_netboot.neutron.dhcp.Kea'
# The text of the event "netboot served".
_SERVED = re.compile(r'Served (?P<name>\S+) to (?P<address>\S+) \((?P<mac>\S+)\)')


class BootScenario(base.NetbootTest):
    """The operation is an inspection, which boots a node and spares its disks."""

    @classmethod
    def skip_checks(cls) -> None:
        super().skip_checks()
        if not CONF.netboot.node:
            raise cls.skipException('[netboot]node names no node to boot.')

    def setUp(self) -> None:
        super().setUp()
        _, node = self.client.show_node(CONF.netboot.node)
        needed = {
            'provision_state': 'manageable',
            'maintenance': False,
            'inspect_interface': 'agent',
        }
        for field, value in needed.items():
            if node[field] != value:
                raise exceptions.InvalidConfiguration(
                    f'[netboot]node needs {field} = {value}, and has {node[field]}'
                )
        self.uuid = node['uuid']
        ports = self.client.list_ports_detail(node=self.uuid)[1]['ports']
        self.macs = [port['address'] for port in ports if port['pxe_enabled']]
        self.assertNotEmpty(self.macs, '[netboot]node has no PXE-enabled port')

    def wait_for(self, field: str, *values: str | None) -> None:
        waiters.wait_for_bm_node_status(
            self.client,
            self.uuid,
            field,
            list(values),
            timeout=CONF.baremetal.inspect_timeout,
            abort_on_error_state=field == 'provision_state',
        )

    def state(self) -> str:
        return self.client.show_node(self.uuid)[1]['provision_state']

    def request_state(self, verb: str) -> None:
        self.wait_for('reservation', None)
        self.client.set_node_provision_state(self.uuid, verb)

    def make_manageable(self) -> None:
        """Undo an inspection that a failure left behind."""
        self.wait_for('reservation', None)
        if self.state() == 'inspect wait':
            self.request_state('abort')
            self.wait_for('provision_state', 'inspect failed')
        if self.state() == 'inspect failed':
            self.request_state('manage')
            self.wait_for('provision_state', 'manageable')

    def begin_inspection(self) -> None:
        # With fast track, an agent that still runs would spare the node its boot.
        self.client.set_node_power_state(self.uuid, 'power off')
        self.wait_for('target_power_state', None)
        self.addCleanup(self.make_manageable)
        self.request_state('inspect')
        self.wait_for('provision_state', 'inspect wait')

    def wait_until_served(self) -> re.Match[str]:
        """Return what the trail says of the machine's request for its script."""
        report: dict[str, Any] = {}

        def served() -> re.Match[str] | None:
            texts = (event['text'] for event in report['events'])
            return next(filter(None, map(_SERVED.match, texts)), None)

        def is_decided() -> bool:
            report.update(self.netboot.show_report(self.macs[0]))
            return bool(served()) or self.state() != 'inspect wait'

        test_utils.call_until_true(is_decided, CONF.baremetal.inspect_timeout, 1)
        found = served()
        if not found:
            raise self.failureException(f'The boot API served it no script: {report}')
        return found

    def neutron_s_addresses(self, mac: str) -> set[str]:
        """Return the addresses of a MAC's port, which only Kea may be serving."""
        ports = self.os_admin.ports_client.list_ports(mac_address=mac)['ports']
        self.assertEqual(1, len(ports), f'Neutron should have one port for {mac}')
        networks = self.os_admin.networks_client
        hosting = networks.list_dhcp_agents_on_hosting_network(ports[0]['network_id'])
        drivers = {
            agent['configurations']['dhcp_driver']
            for agent in hosting['agents']
            if agent['alive']
        }
        self.assertEqual({KEA_DRIVER}, drivers, "the drivers of the network's agents")
        return {each['ip_address'] for each in ports[0]['fixed_ips']}

    def assert_kea_has_a_lease(self, mac: str) -> None:
        steps = {each['name']: each for each in self.netboot.show_report(mac)['steps']}
        self.assertEqual('ok', steps['lease']['status'], steps['lease'])

    def assert_script_is_served(self, mac: str, name: str) -> None:
        script = self.netboot.ask_as_firmware(f'{mac}/{name}')
        self.assert_is_file(script)
        # Not assertIn, which would print the script.
        self.assertTrue(self.uuid.encode() in script.body, "it is not the node's")
        for spelling in (mac.replace(':', '-').upper(), mac.replace(':', '')):
            self.assertEqual(script, self.netboot.ask_as_firmware(f'{spelling}/{name}'))
        self.assert_refused(f'{mac}/no-such-file')

    def agent_s_addresses(self, mac: str) -> set[str]:
        nics = self.client.show_inventory(self.uuid)['inventory']['interfaces']
        own = [nic for nic in nics if nic['mac_address'] == mac]
        self.assertNotEmpty(own, f'the agent saw no NIC with {mac}')
        return {nic.get(f'ipv{version}_address') for nic in own for version in (4, 6)}

    @decorators.attr(type='slow')
    @decorators.idempotent_id('d0a36e6e-651f-4b0b-813d-56f57eeabc0b')
    def test_lease_and_boot(self) -> None:
        # Without the plug-in, fail before the node is touched.
        self.assertEqual(self.uuid, self.netboot.show_report(self.macs[0])['node_uuid'])
        self.begin_inspection()

        # The trail cannot tell our requests from the machine's, so it goes first.
        served = self.wait_until_served()
        mac, name = served['mac'], served['name']
        self.assert_script_is_served(mac, name)
        fixed = None
        if CONF.netboot.dhcp_server == 'neutron-kea':
            fixed = self.neutron_s_addresses(mac)
        elif CONF.netboot.dhcp_server == 'kea':
            self.assert_kea_has_a_lease(mac)

        self.wait_for('provision_state', 'manageable')
        # A proxy can hide the firmware's address, and the agent names only one a NIC.
        used = {served['address'], *self.agent_s_addresses(mac)}
        if fixed is not None:
            self.assertNotEmpty(fixed & used, f'it used {used}, and none of {fixed}')
        self.assert_refused(f'{mac}/{name}')
