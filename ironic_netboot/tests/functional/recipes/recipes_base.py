"""Tests of the files in etc/ and devstack/.

They run in a network namespace whose addresses are those of the recipes'
examples, so the files are used as they are shipped.
"""

import pathlib
import re
import shlex
import sysconfig

import ironic_netboot
from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests import served
from ironic_netboot.tests.functional import base

CHECKOUT = pathlib.Path(ironic_netboot.__file__).parents[1]
ETC = CHECKOUT / 'etc'
BIN = pathlib.Path(sysconfig.get_path('scripts'))
# What the lab would set, and a recipe therefore has to.
WITHOUT_PLUG_IN = {
    'api': {'middleware': None},
    'pxe': {'ipxe_use_boot_config_api': None, 'ipxe_config_api_root_url': None},
    'netboot': {'port': None, 'metrics_port': None},
}


def exec_start(unit):
    return shlex.split(re.findall(r'(?m)^ExecStart=(.+)', unit)[-1])


def linked_command(recipe, folder):
    """Make the link that an image's build step makes, and return its path."""
    [(target, link)] = re.findall(r'ln -sf (\S+) (\S+)', recipe)
    path = folder / pathlib.Path(link).name
    path.symlink_to(BIN / target)
    return path


def apache(folder, modules, text):
    config = folder / 'apache.conf'
    config.write_text(
        ''.join(
            f'LoadModule {name}_module /usr/lib/apache2/modules/mod_{name}.so\n'
            for name in ('mpm_event', 'authz_core', *modules)
        )
        + f'ServerRoot {folder}\nDefaultRuntimeDir {folder}\nPidFile apache.pid\n'
        + 'ServerName lab\nErrorLog apache.log\nUser nobody\nGroup nogroup\n'
        + text
    )
    program = process.require_program('apache2', 'apache2-bin')
    # -X keeps it in the foreground, in one process.
    return process.Process('apache', [program, '-X', '-f', config], folder)


class RecipeTestCase(base.ClusterTestCase):
    @classmethod
    def make_site(cls, transport, settings=None):
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge()
        cls.make_cluster(transport, settings, cls.bridge)

    @classmethod
    def serve(cls, server, endpoint):
        cls.enterClassContext(server)
        server.wait_until(endpoint.accepts, 'it listened')

    @classmethod
    def serve_with_uwsgi(cls, member, *flags):
        """Ironic's own WSGI application, as DevStack and kolla-ansible run it."""
        command = [
            process.require_program('uwsgi', 'uwsgi-core'),
            *('--plugins', 'python3', '--module', 'ironic.wsgi:application'),
            # Not --virtualenv: it may belong to another build of Python.
            *('--pythonpath', sysconfig.get_path('purelib'), '--pythonpath', CHECKOUT),
            *('--master', '--lazy-apps', '--need-app', '--enable-threads'),
            # Its workers would outlive a master that is killed.
            '--no-orphans',
        ]
        server = process.Process('uwsgi', [*command, *flags], member.folder)
        cls.enterClassContext(server)
        server.wait_until(lambda: ') ready in' in server.log(), 'it loaded Ironic')

    @classmethod
    def launch(cls, member, command, env=None):
        member.ironic.command = command
        member.ironic.env = env or {}
        member.ironic.start()
        member.file_server.start()

    @classmethod
    def wait_for_conductor(cls, member, *endpoints):
        log = member.ironic.log
        member.ironic.wait_until(lambda: 'Created RPC server' in log(), 'it was up')
        for endpoint in (member.files, *endpoints):
            member.ironic.wait_until(endpoint.accepts, f'{endpoint} listened')

    def root_url(self, member):
        """Where the root script on the conductor's HTTP server sends machines."""
        script = client.fetch(f'{member.files.url}/boot.ipxe').text
        self.assertIn('/v1/boot', script)
        return re.search(r'(http://\S+?)(/v1/boot|\s)', script)[1]

    def assert_serves_a_waiting_node(self, url, holder, owner=None):
        node = self.waiting_node(owner)
        response = client.fetch_patiently(f'{url}/v1/boot/{node.mac}/boot.ipxe')
        self.assert_boots(node, response, holder)

    def assert_serves_an_active_node(self, url, holder, owner=None):
        node = self.enrol(owner)
        self.api().deploy_ramdisk(node)
        response = client.fetch_patiently(f'{url}/v1/boot/{node.mac}/boot.ipxe')
        self.assertEqual(200, response.status_code, self.last_refusals(node))
        script = served.as_on_disk(response.text)
        self.assertEqual(holder.script_path(node.uuid).read_bytes(), script.encode())
        self.assertIn('goto boot_ramdisk', response.text)
        kernel = re.search(r'(?ms)^:boot_ramdisk.*?^kernel (http\S+)', script)[1]
        self.assertEqual(node.name, guest.node_name(client.fetch(kernel).text))
