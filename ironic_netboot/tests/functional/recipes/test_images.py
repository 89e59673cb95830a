"""The settings and commands of the two recipes that derive an image."""

import configparser
from importlib import metadata
import pathlib
import subprocess
import sys
import tempfile
import unittest

import bcrypt
import jinja2
import yaml

from ironic_netboot.lab import client
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional.recipes import recipes_base

METAL3 = recipes_base.ETC / 'metal3'


def operators_variables():
    """Turn ``spec.extraConfig`` into variables, as Metal3's operator does."""
    resource = yaml.safe_load((METAL3 / 'ironic.yaml').read_text())
    return {
        f'OS_{each["group"]}__{each["name"]}'.upper(): each['value']
        for each in resource['spec']['extraConfig']
    }


class Metal3Test(recipes_base.RecipeTestCase):
    """Two pods, as with ``highAvailability``."""

    @classmethod
    def setUpClass(cls):
        cls.make_site('json-rpc')
        folder = cls.cluster.folder
        pods = [cls.cluster.add_host(recipes_base.WITHOUT_PLUG_IN) for _ in range(2)]
        cls.near, cls.far = pods
        cert, key = cls.make_certificate(*(pod.rpc.host for pod in pods))
        hashed = bcrypt.hashpw(b'hunter2', bcrypt.gensalt(4)).decode()
        (folder / 'users').write_text(f'rpc:{hashed}\n')
        image = {
            'DEFAULT': {'hash_ring_algorithm': 'sha256'},
            'conductor': {'node_history': False},
            'deploy': {'fast_track': True},
            'json_rpc': {
                'auth_strategy': 'http_basic',
                'http_basic_auth_user_file': folder / 'users',
                'auth_type': 'http_basic',
                'username': 'rpc',
                'password': 'hunter2',
                'use_ssl': True,
                'cafile': cert,
            },
            'pxe': {
                'enable_netboot_fallback': True,
                'ipxe_fallback_script': 'inspector.ipxe',
            },
            'ssl': {'cert_file': cert, 'key_file': key},
        }
        recipe = (METAL3 / 'Containerfile').read_text()
        command = recipes_base.linked_command(recipe, folder)
        for pod in pods:
            pod.configure(image)
            pod.configure({'DEFAULT': {'my_ip': pod.api.host}})
            conf_dir = pod.folder / 'conf'
            conf_dir.mkdir()
            pod.config_path.rename(conf_dir / 'ironic.conf')
            cls.launch(pod, [command, '--config-dir', conf_dir], operators_variables())
        for pod in pods:
            cls.wait_for_conductor(pod, pod.api, network.Endpoint(pod.api.host, 6386))
        cls.wait_for_ring(*pods)

    def test_a_waiting_node_of_each_pod(self):
        for pod in (self.near, self.far):
            self.assert_serves_a_waiting_node(self.root_url(pod), pod, pod)

    def test_an_active_node_of_the_other_pod(self):
        self.assert_serves_an_active_node(self.root_url(self.near), self.far, self.far)

    def test_each_pod_names_the_address_that_it_has(self):
        for pod in (self.near, self.far):
            self.assertEqual(f'http://{pod.api.host}:6386', self.root_url(pod))

    def test_rpc_needs_tls_and_a_password(self):
        cert = self.far.settings['ssl']['cert_file']
        response = client.fetch(f'https://{self.far.rpc}', 'POST', verify=cert)
        self.assertEqual(401, response.status_code)

    def test_the_boot_port_hides_an_api_that_has_no_authentication(self):
        for url, status in ((self.near.api.url, 200), (self.root_url(self.near), 404)):
            self.assertEqual(status, client.fetch(f'{url}/v1/nodes').status_code)


class Metal3FilesTest(unittest.TestCase):
    def setUp(self):
        self.folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))

    def pins(self, url, default=''):
        """Run pins.py, with a default that is on this machine."""
        code = (
            'import pins, sys; pins.DEFAULT_URL = sys.argv[1]; pins.main(sys.argv[2])'
        )
        command = [sys.executable, '-B', '-c', code, default, url]
        return subprocess.run(command, cwd=METAL3, capture_output=True, text=True)

    def test_shellcheck(self):
        program = process.require_program('shellcheck', 'shellcheck')
        process.run(program, *METAL3.glob('ha/run-*'))

    def test_what_is_installed_stays_and_the_rest_is_constrained(self):
        limits = self.folder / 'upper-constraints.txt'
        limits.write_text("oslo_Config===1.0\nabsent===2.0;python_version>='3.10'\n")
        for done in (self.pins(limits.as_uri()), self.pins('', limits.as_uri())):
            pins = done.stdout.splitlines()
            self.assertIn("absent===2.0;python_version>='3.10'", pins)
            self.assertIn(f'oslo-config==={metadata.version("oslo.config")}', pins)
            self.assertNotIn('oslo_Config===1.0', pins)
            self.assertNotIn('ironic-netboot', done.stdout)

    def test_only_constraints_that_were_asked_for_must_be_readable(self):
        missing = (self.folder / 'hunter2').as_uri()
        asked, by_default = self.pins(missing), self.pins('', missing)
        self.assertEqual((1, 0), (asked.returncode, by_default.returncode))
        self.assertIn(f'ironic==={metadata.version("ironic")}', by_default.stdout)
        for done in (asked, by_default):
            self.assertIn('cannot read UPPER_CONSTRAINTS', done.stderr)
            self.assertNotIn('hunter2', done.stderr)


class KollaTest(recipes_base.RecipeTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_site('json-rpc')
        cls.member = cls.cluster.add_host(recipes_base.WITHOUT_PLUG_IN)
        template = jinja2.Template(
            (recipes_base.ETC / 'kolla/ironic.conf').read_text(),
            undefined=jinja2.StrictUndefined,
        )
        overrides = configparser.ConfigParser()
        overrides.read_string(
            template.render(ironic_internal_endpoint=cls.member.api.url)
        )
        cls.member.configure(overrides)

        recipe = jinja2.Environment(
            loader=jinja2.FileSystemLoader(recipes_base.ETC / 'kolla')
        ).get_template('template-overrides.j2')
        steps = recipe.blocks['ironic_conductor_footer'](recipe.new_context())
        command = recipes_base.linked_command(''.join(steps), cls.cluster.folder)
        config = f'--config-file={cls.member.config_path}'
        cls.launch(cls.member, [command, config])
        flags = ('--http-socket', str(cls.member.api), '--pyargv', config)
        cls.serve_with_uwsgi(cls.member, *flags)
        cls.wait_for_conductor(cls.member)

    def test_a_waiting_node(self):
        self.assert_serves_a_waiting_node(self.root_url(self.member), self.member)
