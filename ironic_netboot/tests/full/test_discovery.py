"""The recipe in etc/discovery, with the real agent."""

import configparser

from ironic_netboot.lab import client
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab.deploy import site
from ironic_netboot.tests.firmware import deploy_base
from ironic_netboot.tests.functional.recipes import recipes_base

RECIPE = recipes_base.ETC / 'discovery'
# The lab's load balancer, and a file server beside it, stand at the virtual IP.
VIRTUAL_IP = '192.0.2.2'
SETTINGS = {
    'DEFAULT': {
        'enabled_hardware_types': 'redfish,manual-management',
        'enabled_management_interfaces': 'redfish,noop',
        'enabled_power_interfaces': 'redfish,fake',
    },
    # So Ironic has not noticed the loss by the time that the agent calls.
    'conductor': {'heartbeat_timeout': 3600},
}


def recipe(name):
    return (RECIPE / name).read_text().replace('192.0.2.5', VIRTUAL_IP)


class DiscoveryTest(deploy_base.DeployTestCase):
    def publish(self):
        folder = self.site.cluster.images
        arguments = f'console=ttyS0 {site._FAST_BOOT} BOOTIF'
        script = recipe('discover.ipxe').replace('BOOTIF', arguments)
        (folder / 'discover.ipxe').write_text(script)
        images = self.site.agent_images
        for name, url in (('kernel', images.kernel), ('initramfs', images.ramdisk)):
            (folder / f'ipa.{name}').symlink_to(folder / url.rpartition('/')[2])
        text = f'listen {network.Endpoint(VIRTUAL_IP, 8080)}; root "{folder}";'
        self.enterContext(servers.nginx('discovery', self.site.cluster.folder, text))

    def test_an_unknown_machine_is_enrolled_with_the_first_host_down(self):
        options = configparser.ConfigParser()
        options.read_string(recipe('discovery.conf'))
        groups = {name: dict(options[name]) for name in options.sections()}
        self.start_site(settings=SETTINGS | groups)
        where = self.site
        self.publish()
        where.api.request('DELETE', f'nodes/{where.node.uuid}')
        first, second = where.hosts
        first.kill()

        bmc = where.server.driver_info
        system = bmc['redfish_address'] + bmc['redfish_system_id']
        boot = {'Boot': {'BootSourceOverrideTarget': 'Pxe'}}
        client.fetch(system, 'PATCH', json=boot).raise_for_status()
        reset = f'{system}/Actions/ComputerSystem.Reset'
        client.fetch(reset, 'POST', json={'ResetType': 'On'}).raise_for_status()

        api = where.cluster.client(second)

        def inspected():
            nodes = api.request('GET', 'nodes/detail')['nodes']
            return [e for e in nodes if e['properties'] and not e['reservation']]

        with self.explained():
            [node] = process.wait_for(inspected, 'an inspected node', 900)
            self.assertEqual(1, len(api.request('GET', 'nodes')['nodes']))
            self.assertEqual(
                ('enroll', None), (node['provision_state'], node['last_error'])
            )
            self.assertEqual('x86_64', node['properties']['cpu_arch'])
            [port] = api.request('GET', f'nodes/{node["uuid"]}/ports')['ports']
            self.assertEqual(where.server.mac, port['address'])
