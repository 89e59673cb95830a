"""The settings and commands of the two recipes that derive an image."""

import configparser

import bcrypt
import jinja2
import yaml

from ironic_netboot.lab import client
from ironic_netboot.lab import network
from ironic_netboot.tests.functional.recipes import recipes_base


def operators_variables():
    """Turn ``spec.extraConfig`` into variables, as Metal3's operator does."""
    resource = yaml.safe_load((recipes_base.ETC / 'metal3/ironic.yaml').read_text())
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
        recipe = (recipes_base.ETC / 'metal3/Containerfile').read_text()
        command = recipes_base.linked_command(recipe, folder)
        for pod in pods:
            pod.configure(image)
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
        url = self.root_url(self.far)
        self.assertEqual(f'http://{self.near.api.host}:6386', url)
        self.assert_serves_an_active_node(url, self.far, self.far)

    def test_rpc_needs_tls_and_a_password(self):
        cert = self.far.settings['ssl']['cert_file']
        response = client.fetch(f'https://{self.far.rpc}', 'POST', verify=cert)
        self.assertEqual(401, response.status_code)

    def test_the_boot_port_hides_an_api_that_has_no_authentication(self):
        for url, status in ((self.near.api.url, 200), (self.root_url(self.near), 404)):
            self.assertEqual(status, client.fetch(f'{url}/v1/nodes').status_code)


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
