"""What the DevStack plug-in writes, with the API under uWSGI at /baremetal."""

import json
import re
import tomllib
import unittest

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.recipes import recipes_base

DEVSTACK = recipes_base.CHECKOUT / 'devstack'


def call(variables, *words):
    """Run one of the plug-in's functions, on top of its default settings."""
    script = 'set -eu; source <(grep "^[A-Z_]*=" settings); source lib/config; "$@"'
    variables = {'DATA_DIR': '/opt/stack/data'} | variables
    return process.run('bash', '-c', script, '-', *words, cwd=DEVSTACK, env=variables)


class ScriptTest(unittest.TestCase):
    def test_shellcheck(self):
        files = [path for path in DEVSTACK.rglob('*') if path.is_file()]
        self.assertIn(DEVSTACK / 'plugin.sh', files)
        files += (recipes_base.CHECKOUT / 'ironic_netboot').rglob('devstack_*.sh')
        shellcheck = process.require_program('shellcheck', 'shellcheck')
        self.assertEqual('', process.run(shellcheck, '--external-sources', *files))

    def test_setup_develop_finds_the_projects_name(self):
        """It reads setup.cfg with awk, and dies without that file."""
        project = tomllib.loads((recipes_base.CHECKOUT / 'pyproject.toml').read_text())
        lines = (recipes_base.CHECKOUT / 'setup.cfg').read_text().splitlines()
        self.assertIn(f'name = {project["project"]["name"]}', lines)

    def test_kea_needs_its_network(self):
        with self.assertRaisesRegex(exception.LabError, 'set NETBOOT_KEA_SUBNET in'):
            call({'NETBOOT_KEA_INTERFACE': 'eth1'}, 'netboot_check_settings')
        call({'IRONIC_DHCP_PROVIDER': 'neutron'}, 'netboot_check_settings')

    def test_by_default_kea_is_static(self):
        options = call({'IRONIC_HOSTPORT': 'lab/baremetal'}, 'netboot_ironic_options')
        self.assertIn('dhcp_provider = none', options)
        self.assertNotIn('[kea]', options)


class DevStackTest(recipes_base.RecipeTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_site('json-rpc', {'pxe': {'tftp_server': '192.0.2.11'}})
        cls.member = cls.cluster.add_host(recipes_base.WITHOUT_PLUG_IN)
        cls.url = f'{cls.member.api.url}/baremetal'
        cls.variables = {
            'DATA_DIR': str(cls.cluster.folder),
            'IRONIC_BIN_DIR': str(recipes_base.BIN),
            'IRONIC_CONF_DIR': str(cls.member.folder),
            'IRONIC_CONF_FILE': str(cls.member.config_path),
            'IRONIC_HOSTPORT': f'{cls.member.api}/baremetal',
            'IRONIC_DHCP_PROVIDER': 'kea',
            'NETBOOT_KEA_INTERFACE': cls.bridge.name,
            'NETBOOT_KEA_SUBNET': str(cls.bridge.subnet),
            'NETBOOT_KEA_POOL': cls.bridge.pool,
            'NETBOOT_KEA_ROUTER': cls.bridge.gateway,
        }
        database = kea_database.Database(cls.cluster.database)
        url = f'{database.url.partition("?")[0]}?charset=utf8&plugin=dbcounter'
        conf_dir = cls.member.folder / 'ironic.conf.d'
        conf_dir.mkdir()
        cls.options = call(cls.variables, 'netboot_ironic_options', url)
        (conf_dir / 'netboot.conf').write_text(cls.options)
        call(cls.variables, 'netboot_kea', 'init-db')

        drop_in = call(cls.variables, 'netboot_conductor_drop_in')
        command = recipes_base.exec_start(drop_in)
        cls.launch(cls.member, command)
        cls.start_api(' '.join(command[1:]))
        cls.wait_for_conductor(cls.member)

    @classmethod
    def start_api(cls, arguments):
        backend = network.Endpoint('127.0.0.1')
        flags = ('--socket', str(backend), '--pyargv', arguments)
        cls.serve_with_uwsgi(cls.member, *flags)
        text = f'Listen {cls.member.api}\nProxyPass /baremetal uwsgi://{backend}\n'
        front = recipes_base.apache(cls.member.folder, ('proxy', 'proxy_uwsgi'), text)
        cls.serve(front, cls.member.api)

    @classmethod
    def api(cls):
        return client.Client(cls.url)

    def test_a_waiting_node_at_the_prefix(self):
        self.assertEqual(self.url, self.root_url(self.member))
        self.assert_serves_a_waiting_node(self.url, self.member)

    def test_an_active_node_at_the_prefix(self):
        self.assert_serves_an_active_node(self.url, self.member)

    def test_the_root_script_keeps_the_prefix(self):
        response = client.fetch(f'{self.url}/v1/boot/boot.ipxe')
        self.assertEqual(200, response.status_code)
        self.assertIn(self.url, response.text)

    def test_kea_serves_a_nodes_reservation(self):
        kea.state_dir(self.cluster.folder)
        written = json.loads(call(self.variables, 'netboot_kea_config'))
        server = kea.Server(self.cluster.folder, written)
        drop_in = call(self.variables, 'netboot_kea_drop_in')
        server.env = dict(re.findall(r'Environment=(\w+)=(.*)', drop_in))
        self.enterContext(server)
        self.assertIn(f'urls = {server.url}\n', self.options)
        node = self.waiting_node(properties={'capabilities': 'boot_mode:uefi'})
        machine = dhcp_client.Client4(self.bridge)
        self.enterContext(machine.host)
        # The client names no architecture, so the site's loader is the BIOS one.
        self.assertEqual('undionly.kpxe', machine.lease().file)
        lease = machine.lease(mac=node.mac)
        self.assertEqual(b'snponly.efi', lease.options['boot-file-name'])
        self.assertEqual(self.bridge.gateway, lease.options['router'])
