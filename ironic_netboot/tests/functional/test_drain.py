"""``ironic-netboot drain`` on real conductors, while machines keep asking."""

from concurrent import futures
import hashlib
import itertools
import re
import subprocess
import threading

from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab.deploy import image
from ironic_netboot.tests.functional import site_base

NODES = 40


class DrainTest(site_base.CommandTestCase):
    transport = 'json-rpc'

    def setUp(self):
        settings = {
            'DEFAULT': {
                'enabled_deploy_interfaces': 'custom-agent,direct',
                'force_raw_images': True,
            },
            'agent': {'image_download_source': 'local'},
            'netboot': {'rpc_timeout': 60},
        }
        self.make_cluster(self.transport, settings)
        self.front, self.old, self.new = (self.cluster.add_host() for _ in range(3))
        self.cluster.start(host.STOCK_API, host.CONDUCTOR)

    def deploying_node(self):
        disk, store = image.Image(self.cluster.images), network.Endpoint('127.0.0.1')
        server = self.enterContext(servers.file_server(self.cluster.images, store))
        server.wait_until(store.accepts, 'it listened')
        self.digest = hashlib.sha256(disk.content).hexdigest()
        source = {
            'image_source': f'{store.url}/{disk.path.name}',
            'image_checksum': disk.sha256,
        }
        return self.waiting_node(
            operation='deploy', deploy_interface='direct', instance_info=source
        )

    def holders(self):
        report = self.api().request('GET', 'netboot_status')
        return {c['hostname']: (c['verdict'], c['nodes']) for c in report['conductors']}

    def boot_over_and_over(self, nodes, over):
        """Return the status of every request, for scripts and for what they name."""
        statuses = []
        for node in itertools.takewhile(
            lambda _: not over.wait(0.05), itertools.cycle(nodes)
        ):
            script = self.ask(node)
            urls = re.findall(r'(?m)^(?:kernel|initrd) .*?(http\S+)', script.text)[:2]
            statuses += [
                each.status_code for each in (script, *map(client.fetch, urls))
            ]
        return statuses

    def test_no_machine_notices(self):
        deploying = self.deploying_node()
        nodes = [deploying, *self.waiting_nodes(NODES - 1)]
        done = self.command('drain', self.old.name)
        self.assertEqual(1, done.returncode)
        self.assertIn(
            f'last conductor that can serve node {deploying.name} ', done.stderr
        )
        self.new.start(host.CONDUCTOR)
        self.new.wait()
        self.assertEqual(('serving', NODES), self.holders()[self.old.name])

        image_path = f'/agent_images/{deploying.uuid}'
        download = client.fetch(self.old.files.url + image_path, stream=True)
        over, pool = threading.Event(), self.enterContext(futures.ThreadPoolExecutor(1))
        self.addCleanup(over.set)
        booting = pool.submit(self.boot_over_and_over, nodes, over)
        with subprocess.Popen(
            self.words('drain', self.old.name, '--timeout', 300),
            stdout=subprocess.PIPE,
            text=True,
        ) as drain:
            self.addCleanup(drain.kill)
            lines = iter(drain.stdout)
            self.assertRegex(
                next(lines), rf'boot files to move: {NODES} .*images to move: 1'
            )
            next(
                line
                for line in lines
                if line.endswith(f'{self.old.name}: downloads under way: 1\n')
            )
            # Longer than a quiet host would take, and shorter than nginx waits for us.
            with self.assertRaises(subprocess.TimeoutExpired):
                drain.wait(7)
            self.assertEqual(self.digest, hashlib.sha256(download.content).hexdigest())
            self.assertIn('can be switched off', ''.join(lines))
        self.assertEqual(0, drain.returncode)
        self.assertEqual(
            {self.old.name: ('draining', 0), self.new.name: ('serving', NODES)},
            self.holders(),
        )

        self.old.kill()
        for node in nodes:
            self.assert_boots(node, self.ask(node), self.new)
        over.set()
        self.assertEqual({200}, set(booting.result()))
        self.assertNotIn('Refused', self.front.ironic.log())
        moved = client.fetch(self.new.files.url + image_path).content
        self.assertEqual(self.digest, hashlib.sha256(moved).hexdigest())

        # It stays drained through its maintenance, until it is told otherwise.
        self.old.start(host.CONDUCTOR)
        self.old.wait()
        process.wait_for(
            lambda: self.holders()[self.old.name] == ('draining', 0), 'its verdict'
        )
        self.assertIn('last conductor', self.command('drain', self.new.name).stderr)
        self.assertEqual(0, self.command('drain', '--undo', self.old.name).returncode)
        node = self.waiting_node(self.old)
        self.assert_boots(node, self.ask(node), self.old)


class DrainOverRabbitMQTest_matrix(DrainTest):
    transport = 'oslo'
