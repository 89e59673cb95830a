"""The Metal3 recipe, with Metal3's own start scripts and the operator's schema."""

import contextlib
import functools
import json
import os
import pathlib
import random
import re
import shlex
import shutil
import tempfile
import unittest

import bcrypt
import requests
import yaml

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.tests.deployers import sources
from ironic_netboot.tests.deployers.metal3 import containers
from ironic_netboot.tests.deployers.metal3 import images
from ironic_netboot.tests.deployers.metal3 import manifests
from ironic_netboot.tests.deployers.metal3 import nodes
from ironic_netboot.tests.deployers.metal3 import operator_pod
from ironic_netboot.tests.functional import dhcp_client

VIRTUAL_IP = '192.0.2.5'
# No manifest names these. The certificate has to.
NODE_NUMBERS = range(20, 40)
PATIENCE = 400


def apply_with(path, **spec):
    """Return the stored objects, with a site's own fields merged into the resource."""
    with manifests.api_server() as api, tempfile.TemporaryDirectory() as folder:
        base = os.path.relpath(images.RECIPE / path, folder)
        if not (images.RECIPE / path).is_dir():
            base = pathlib.Path(shutil.copy(images.RECIPE / path, folder)).name
        patch = {
            'apiVersion': 'ironic.metal3.io/v1alpha1',
            'kind': 'Ironic',
            'metadata': {'name': 'ironic'},
            'spec': spec,
        }
        overlay = {'resources': [base], 'patches': [{'patch': yaml.dump(patch)}]}
        pathlib.Path(folder, 'kustomization.yaml').write_text(yaml.dump(overlay))
        return api.apply(pathlib.Path(folder))


class SchemaTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.api = cls.enterClassContext(manifests.api_server())

    def test_each_manifest_is_accepted_as_it_is(self):
        for path in ('ironic.yaml', 'ha', 'ha-tls'):
            self.assertIn('Ironic/ironic', self.api.apply(images.RECIPE / path))

    def test_a_misspelt_field_would_be_refused(self):
        text = (images.RECIPE / 'ha/ironic.yaml').read_text()
        wrong = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()), 'a.yaml')
        wrong.write_text(text.replace('rpcPort', 'rpcport'))
        with self.assertRaisesRegex(exception.LabError, 'unknown field.*rpcport'):
            self.api.apply(wrong)

    def test_ha_has_nothing_that_the_operator_refuses_with_it(self):
        spec = self.api.apply(images.RECIPE / 'ha')['Ironic/ironic']['spec']
        self.assertIn('database', spec)
        refused = {'dhcp', 'ipAddress', 'ipAddressManager', 'keepalived'}
        self.assertEqual(set(), refused & set(spec['networking']))

    def test_each_manifest_names_its_release_and_tags_its_images(self):
        base = (images.RECIPE / 'Containerfile').read_text()
        for path in ('ironic.yaml', 'ha', 'ha-tls'):
            objects = self.api.apply(images.RECIPE / path)
            spec = objects['Ironic/ironic']['spec']
            self.assertIn(f'/ironic:release-{spec["version"]}\n', base)
            references = {spec['images']['ironic']}
            for each in objects.values():
                if template := each.get('spec', {}).get('template'):
                    references |= {c['image'] for c in template['spec']['containers']}
            # TFTP has the loaders of Ironic's image, so only Kea's image is another.
            self.assertEqual(1 if path == 'ironic.yaml' else 2, len(references))
            for reference in references:
                self.assertRegex(reference, r':\d[\w.-]*$')

    def test_the_disruption_budget_covers_the_kea_pair(self):
        objects = self.api.apply(images.RECIPE / 'ha')
        budget = objects['PodDisruptionBudget/netboot-kea']['spec']
        pair = objects['StatefulSet/netboot-kea']['spec']
        self.assertEqual({'maxUnavailable': 1, 'selector': pair['selector']}, budget)

    def test_the_operator_still_sets_the_variables_that_these_tests_set(self):
        spec = self.api.apply(images.RECIPE / 'ha')['Ironic/ironic']['spec']
        operator = sources.clone('ironic-standalone-operator')
        source = (operator / 'pkg/ironic/containers.go').read_text()
        for container in operator_pod.pod(spec, '')['containers']:
            words = [each['name'] for each in container['env']] + container['command']
            for word in words:
                self.assertTrue(word.startswith('OS_') or f'"{word}"' in source, word)


class ImageTest(unittest.TestCase):
    def installed(self, image, python):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        spec = {
            'name': 'pip',
            'command': [python, '-m', 'pip', 'list', '--format=freeze'],
            'securityContext': {'capabilities': {'drop': ['ALL']}},
        }
        with (
            network.private_namespace(),
            containers.Container(folder / 'pip', image, spec, {}, {}) as pip,
        ):
            process.wait_for(lambda: not pip.running, 'pip to end')
        return self.versions(pip.log())

    def versions(self, text):
        pins = re.findall(r'(?m)^([\w.-]+)===?([^;\s]+)$', text)
        return {re.sub('[._]', '-', name.lower()): version for name, version in pins}

    def assert_constrained(self, packages):
        limits = self.versions(containers.upper_constraints().read_text())
        limited = packages.keys() & limits.keys()
        self.assertTrue(limited, packages)
        for name in limited:
            self.assertEqual(limits[name], packages[name], name)

    def test_the_plug_in_replaces_nothing_and_adds_constrained_versions(self):
        before = self.installed(images.metal3(), 'python3.12')
        after = self.installed(images.ironic(), 'python3.12')
        self.assertLess(before.items(), after.items())
        self.assert_constrained(dict(after.items() - before.items()))

    def test_the_dhcp_image_has_constrained_versions(self):
        self.assert_constrained(
            self.installed(images.dhcp(), '/opt/netboot/bin/python')
        )


class TLSImageTest(unittest.TestCase):
    def test_it_takes_only_the_loaders_from_their_folder(self):
        folder = pathlib.Path(self.enterContext(tempfile.TemporaryDirectory()))
        loaders = {'undionly.kpxe', 'snponly-x86_64.efi', 'snponly-arm64.efi'}
        for name in (*loaders, 'ca.key', 'embedded.ipxe'):
            (folder / name).write_text(name)
        recipe = images.RECIPE / 'ha-tls/Containerfile'
        image = containers.build(recipe, images.ironic(), folder)
        path = image.env['IPXE_CUSTOM_FIRMWARE_DIR'].lstrip('/')
        copied = {
            each.name for layer in image.layers for each in layer.glob(f'{path}/*')
        }
        self.assertEqual(loaders, copied)


class SiteTestCase(unittest.TestCase):
    """The API has TLS and a password, so Apache stands before it."""

    @classmethod
    def make_site(cls, objects):
        cls.objects = objects
        cls.spec = objects['Ironic/ironic']['spec']
        images.pull(cls.spec['images']['ironic'])
        cls.ca = images.authority()
        kernel = guest.debian_kernel()
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.addClassCleanup(cls.keep_logs)
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge()
        cls.enterClassContext(servers.router_advertisements(cls.folder, cls.bridge))
        network.ip(f'link add {nodes.CLUSTER_BRIDGE} up type bridge')
        network.ip(f'address add {nodes.CLUSTER_GATEWAY}/24 dev {nodes.CLUSTER_BRIDGE}')
        cls.numbers = random.sample(NODE_NUMBERS, len(NODE_NUMBERS))

        cls.password = os.urandom(12).hex()
        hashed = bcrypt.hashpw(cls.password.encode(), bcrypt.gensalt(4))
        cls.htpasswd = f'lab:{hashed.decode()}'
        login = {'username': 'lab', 'password': cls.password}
        cls.add_secret('ironic-api', login | {'htpasswd': cls.htpasswd})
        cls.add_secret('ironic-database', login)
        cls.issue_certificate(
            cls.add_secret('ironic-tls', {'ca.crt': cls.ca.read_text()})
        )

        cls.agent = cls.folder / 'images'
        cls.agent.mkdir()
        guest.linux_images(cls.agent, kernel)
        guest.script_images(cls.agent, 'script')
        fallback = guest.script_images(cls.agent, 'ironic-python-agent')
        shutil.copy(
            fallback.ramdisk.removeprefix('file://'),
            cls.agent / 'ironic-python-agent.initramfs',
        )

    @classmethod
    def keep_logs(cls):
        if kept := os.environ.get('NETBOOT_KEEP_LOGS'):
            for log in (*cls.folder.glob('*.log'), *cls.folder.glob('node-*/*/*.log')):
                copy = pathlib.Path(kept, cls.__name__, log.relative_to(cls.folder))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(log, copy)

    @classmethod
    def add_secret(cls, name, files):
        (cls.folder / name).mkdir()
        for key, text in files.items():
            (cls.folder / name / key).write_text(text)
        return cls.folder / name

    @classmethod
    def issue_certificate(cls, secret):
        addresses = (VIRTUAL_IP, *(f'192.0.2.{number}' for number in NODE_NUMBERS))
        names = ','.join(f'IP:{address}' for address in addresses)
        process.run(
            *('openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', 1),
            *('-CA', cls.ca, '-CAkey', cls.ca.with_suffix('.key'), '-subj', '/CN=lab'),
            *('-addext', f'subjectAltName={names}'),
            *('-addext', 'basicConstraints=CA:FALSE'),
            *('-keyout', secret / 'tls.key', '-out', secret / 'tls.crt'),
        )
        # The mode that the operator gives a secret's files.
        (secret / 'tls.key').chmod(0o644)

    @classmethod
    def add_node(cls):
        node = nodes.Node(cls.folder, cls.numbers.pop(), cls.objects)
        cls.addClassCleanup(node.power_off)
        return node

    @classmethod
    def run_ironic(cls, node):
        # What the operator's ramdisk downloader leaves behind.
        html = node.volume('shared') / 'html'
        shutil.copytree(cls.agent, html / 'images')
        process.run('chown', '-R', '997:994', html)
        node.run_pod('ironic', operator_pod.pod(cls.spec, cls.htpasswd))

    @classmethod
    def wait_for_ironic(cls, node):
        for name, port in (('httpd', 6385), ('ironic', 6386)):
            accepts = network.Endpoint(node.address, port).accepts
            node.containers[name].wait_until(accepts, 'it listened', PATIENCE)

        def is_registered():
            with contextlib.suppress(exception.LabError, requests.RequestException):
                drivers = cls.api(node.address).request('GET', 'drivers')['drivers']
                return any(node.address in each['hosts'] for each in drivers)
            return False

        node.containers['ironic'].wait_until(is_registered, 'it was up', PATIENCE)

    @classmethod
    def api(cls, address):
        return client.Client(
            f'https://{address}:6385', ('lab', cls.password), str(cls.ca)
        )

    def fetch(self, url):
        return client.fetch(url, verify=str(self.ca))

    def waiting_machine(self, holder, kernel='script.kernel', ramdisk='script.ramdisk'):
        api, folder = self.api(holder.address), 'file:///shared/html/images'
        files = client.Images(f'{folder}/{kernel}', f'{folder}/{ramdisk}')
        waiting = api.enrol_on(holder.address, f'machine-{os.urandom(3).hex()}', files)
        api.begin(waiting, 'inspect')
        return waiting

    def boot(self, mac, firmware=machine.Firmware.BIOS):
        """Return the name that the guest reports, and all that the console showed."""
        name = 'vm-' + mac.replace(':', '')
        with machine.Machine(name, self.folder, [mac], self.bridge, firmware) as vm:
            return guest.node_name(vm.wait_for_guest(PATIENCE)), vm.log()

    def assert_falls_back(self):
        name, console = self.boot(client.random_mac())
        self.assertEqual('ironic-python-agent', name, console)
        return console

    def assert_passes_the_tls_probes(self, node):
        httpd, kernel = node.containers['httpd'], 'images/ironic-python-agent.kernel'
        # What the operator would ask without the overrides.
        with self.assertRaisesRegex(exception.LabError, 'error: 403'):
            httpd.execute(f'curl -sSf http://127.0.0.1:6180/{kernel}')
        file = node.volume('shared') / 'html' / kernel
        for name in ('httpdLivenessProbe', 'httpdReadinessProbe'):
            probe = shlex.join(self.spec['overrides'][name]['exec']['command'])
            httpd.execute(probe)
            hidden = file.rename(file.with_name('hidden'))
            try:
                with self.assertRaisesRegex(exception.LabError, 'error: 404'):
                    httpd.execute(probe)
            finally:
                hidden.rename(file)

    @staticmethod
    def check(node):
        """Run the manual's command in Ironic's container; return what it finds."""
        command = 'ironic-netboot check --config-dir /conf/ironic --json || true'
        checks = json.loads(node.containers['ironic'].execute(command))['checks']
        return {each['check']: each for each in checks if each['result']}


class SinglePodTestCase(SiteTestCase):
    @classmethod
    def make_pod(cls, **spec):
        dhcp = {'rangeBegin': '192.0.2.100', 'rangeEnd': '192.0.2.200'}
        objects = apply_with(
            'ironic.yaml',
            networking={'interface': 'eth1', 'dhcp': dhcp},
            tls={'certificateName': 'ironic-tls'},
            **spec,
        )
        cls.make_site(objects)
        cls.node = cls.add_node()
        cls.run_ironic(cls.node)
        cls.wait_for_ironic(cls.node)


class SinglePodTest(SinglePodTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_pod()

    def test_a_machine_boots_from_whichever_address_the_pod_has(self):
        name, console = self.boot(self.waiting_machine(self.node).mac)
        self.assertEqual('script', name)
        self.assertIn(f'Asking http://{self.node.address}:6386/v1/boot', console)

    def test_the_admin_api_stays_closed(self):
        for url, status in (('https://{}:6385', 401), ('http://{}:6386', 404)):
            response = self.fetch(url.format(self.node.address) + '/v1/nodes')
            self.assertEqual(status, response.status_code)

    def test_check(self):
        self.assertEqual({}, self.check(self.node))


class SinglePodTLSTest(SinglePodTestCase):
    @classmethod
    def setUpClass(cls):
        with manifests.api_server() as api:
            one, plain, tls = (
                api.apply(images.RECIPE / path)['Ironic/ironic']['spec']
                for path in ('ironic.yaml', 'ha', 'ha-tls')
            )
        # As the manual says: what TLS changes, with the pod's own address.
        options = {each['name']: each for each in one['extraConfig']}
        for each in tls['extraConfig']:
            if each not in plain['extraConfig']:
                value = each['value'].replace(VIRTUAL_IP, '$my_ip')
                options[each['name']] = each | {'value': value}
        cls.make_pod(
            images=tls['images'],
            extraConfig=list(options.values()),
            overrides=tls['overrides'],
        )

    def test_apache_passes_its_probes(self):
        self.assert_passes_the_tls_probes(self.node)

    def test_a_machine_boots_over_tls(self):
        name, console = self.boot(self.waiting_machine(self.node).mac)
        self.assertEqual('script', name)
        self.assertNotIn('http://192.', console)


class PairTestCase(SiteTestCase):
    @classmethod
    def make_pair(cls, path, **spec):
        images.dhcp()
        database = {'host': f'{nodes.CLUSTER_GATEWAY}:3306'}
        cls.make_site(apply_with(path, database=database, **spec))
        cls.start_database()
        cls.pair = [cls.add_node(), cls.add_node()]
        cls.pair[0].run_pod('job', operator_pod.database_job(cls.spec))
        job = cls.pair[0].containers['database-upgrade']
        process.wait_for(lambda: not job.running, 'the tables', PATIENCE)
        cls.start_pods(*cls.pair)
        # Now, since it rightly warns of each node that a test has switched off.
        cls.checks = cls.check(cls.pair[0])

    @classmethod
    def start_database(cls):
        database = servers.MariaDB(cls.folder)
        database.endpoint = network.Endpoint('127.0.0.1', 3306)
        database.command += ['--bind-address=0.0.0.0', '--port=3306']
        cls.enterClassContext(database)
        with database.connect() as connection:
            connection.cursor().execute(
                "GRANT ALL ON ironic.* TO 'lab'@'198.51.100.%%' IDENTIFIED BY %s",
                [cls.password],
            )

    @classmethod
    def start_pods(cls, *new):
        def template(name):
            return cls.objects[name]['spec']['template']['spec']

        keas = {f'netboot-kea-{number}': node for number, node in enumerate(cls.pair)}
        for name, node in keas.items():
            node.route_services({kea: each.host_ip for kea, each in keas.items()})
            if node in new:
                cls.run_ironic(node)
                node.run_pod('gateway', template('DaemonSet/netboot-gateway'))
                node.run_pod(name, template('StatefulSet/netboot-kea'))
        for node in cls.pair:
            cls.wait_for_ironic(node)
            is_paired = functools.partial(cls.kea_is, node, 'hot-standby')
            node.containers['kea'].wait_until(is_paired, 'it had paired', PATIENCE)
            cls.wait_for_full_rank(node)

    @staticmethod
    def wait_for_full_rank(node):
        keepalived = node.containers['keepalived']

        def has_passed():
            log = keepalived.log().rpartition('Starting Keepalived')[2]
            return len(set(re.findall(r'Script\((\w+)\) succeeded', log))) == 3 and (
                re.findall(r'priority from \d+ to (\d+)', log)[-1:] in ([], ['100'])
            )

        keepalived.wait_until(has_passed, 'all its checks passed', PATIENCE)

    @staticmethod
    def kea_is(node, state):
        with contextlib.suppress(requests.ConnectionError):
            url = f'http://{node.host_ip}:8004/'
            [answer] = client.fetch(
                url, 'POST', json={'command': 'ha-heartbeat'}
            ).json()
            return answer['arguments']['state'] == state
        return False

    def gateway(self):
        def only_holder():
            holders = [node for node in self.pair if node.has_address(VIRTUAL_IP)]
            return len(holders) == 1 and holders[0]

        return process.wait_for(only_holder, 'one node to have the virtual IP')

    def partner(self, node):
        return self.pair[1 - self.pair.index(node)]

    def replace(self, lost):
        """Its pods come back on a node with other addresses."""
        lost.power_off()
        self.pair[self.pair.index(lost)] = new = self.add_node()
        self.start_pods(new)

    def boot_without(self, lost, firmware, *files):
        """Return the machine, the name it reports, its console and the survivor."""
        # The worst case: the node has the virtual IP and the machine's boot files.
        self.assertIs(lost, self.gateway())
        waiting = self.waiting_machine(lost, *files)
        survivor = self.partner(lost)
        lost.power_off()
        try:
            # That takes longer than iPXE asks for, but less than a server's self-test.
            process.wait_for(lambda: self.kea_is(survivor, 'partner-down'), 'Kea')
            name, console = self.boot(waiting.mac, firmware)
            self.assertEqual(waiting.name, self.api(VIRTUAL_IP).show(waiting)['name'])
        finally:
            self.replace(lost)
        return waiting, name, console, survivor

    def boots_with_each_node_lost(self, firmware, *files):
        first = self.gateway()
        order = (first, self.partner(first))
        return [self.boot_without(lost, firmware, *files) for lost in order]


class HighAvailabilityTest(PairTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_pair('ha')

    def test_uefi_boots_linux_with_either_node_lost(self):
        uefi = machine.Firmware.UEFI_PXE
        # Not the pool's first address, which an empty server would give out too.
        other, mac = dhcp_client.Client4(self.bridge), client.random_mac()
        self.enterContext(other.host)
        other.lease()
        address = other.lease(mac=mac).address

        boots = self.boots_with_each_node_lost(uefi, 'linux', 'initramfs')

        self.assertEqual(address, other.lease(mac=mac).address)
        for waiting, name, console, survivor in boots:
            self.assertEqual(waiting.name, name)
            self.assertIn('snponly-x86_64.efi', console)
            self.assertIn(f'http://{survivor.address}:6180/{waiting.uuid}/', console)

    def test_an_unknown_machine_gets_the_inspection_script(self):
        self.assert_falls_back()

    def test_tftp_has_each_loader_that_kea_names(self):
        config = json.loads((self.pair[0].volume('run') / 'kea-dhcp4.conf').read_text())
        loaders = {
            each['boot-file-name']: each['next-server']
            for each in config['Dhcp4']['client-classes']
            if 'next-server' in each
        }
        names = ('undionly.kpxe', 'snponly-x86_64.efi', 'snponly-arm64.efi')
        self.assertEqual(dict.fromkeys(names, VIRTUAL_IP), loaders)
        self.gateway()
        for name in names:
            process.run('curl', '-sSo', os.devnull, f'tftp://{VIRTUAL_IP}/{name}')

    def test_the_virtual_ip_leaves_a_node_that_lacks_a_server(self):
        for name in ('ironic', 'httpd', 'tftp'):
            node = self.gateway()
            node.containers[name].kill()
            try:
                process.wait_for(lambda: self.gateway() is not node, 'it to move')  # noqa: B023
            finally:
                node.restart(name)
                self.wait_for_ironic(node)
                self.wait_for_full_rank(node)

    def test_kea_and_keepalived_recover_from_a_crash(self):
        node = self.gateway()
        for name in ('kea', 'keepalived'):
            node.containers[name].kill()
        # The dead keepalived has left the address behind, so now both nodes have it.
        process.wait_for(lambda: self.partner(node).has_address(VIRTUAL_IP), 'a move')
        for name in ('kea', 'keepalived'):
            node.restart(name)
        self.assertIs(self.partner(node), self.gateway())
        self.start_pods()

    def test_check(self):
        self.assertEqual({}, self.checks)


class TLSTest(PairTestCase):
    @classmethod
    def setUpClass(cls):
        # With it, nodes' scripts load a file by a relative URL.
        trusted = {'kind': 'Secret', 'name': 'ironic-tls', 'key': 'ca.crt'}
        cls.make_pair('ha-tls', tls={'trustedCA': trusted})

    def test_bios_boots_over_tls_with_either_node_lost(self):
        boots = self.boots_with_each_node_lost(machine.Firmware.BIOS)
        for waiting, name, console, survivor in boots:
            self.assertEqual('script', name)
            self.assertIn(f'Asking https://{VIRTUAL_IP}:6386/v1/boot', console)
            for path in (f'{waiting.uuid}/deploy_kernel', 'ipa-cacert-bundle'):
                self.assertIn(f'https://{survivor.address}:8084/{path}', console)
            self.assertNotIn('http://192.', console)

    def test_an_unknown_machine_gets_the_inspection_script_over_tls(self):
        self.assertNotIn('http://192.', self.assert_falls_back())

    def test_a_cards_own_ipxe_with_https_still_gets_the_sites_loader(self):
        card = dhcp_client.Client4(self.bridge)
        self.enterContext(card.host)
        # Its features: HTTP, HTTPS and bzImage.
        lease = card.lease((175, bytes([19, 1, 1, 20, 1, 1, 24, 1, 1])))
        self.assertEqual('undionly.kpxe', lease.file)

    def test_apache_passes_its_probes(self):
        for node in self.pair:
            self.assert_passes_the_tls_probes(node)

    def test_no_script_is_served_in_plain(self):
        address = self.gateway().address
        for name in ('boot.ipxe', 'inspector.ipxe'):
            self.assertEqual(
                403, self.fetch(f'http://{address}:6180/{name}').status_code
            )
        with self.assertRaises(requests.ConnectionError):
            self.fetch(f'http://{address}:6386/v1/boot/boot.ipxe')

    def test_check(self):
        # The URL is HTTPS, and these tests build only the loader for BIOS.
        results = {name: each['result'] for name, each in self.checks.items()}
        self.assertEqual({'Root URLs': 1, 'Loaders': 1}, results, self.checks)
