"""Tests on real processes. The tests of a class share one cluster."""

from concurrent import futures
import itertools
import re
import unittest

from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import process
from ironic_netboot.tests import served

_NUMBERS = itertools.count(1)


def in_parallel(function, items, threads=None):
    items = list(items)
    with futures.ThreadPoolExecutor(threads or len(items)) as pool:
        return list(pool.map(function, items))


class ClusterTestCase(unittest.TestCase):
    @classmethod
    def make_cluster(cls, *args, **kwargs):
        cls.cluster = cls.enterClassContext(cluster.Cluster(*args, **kwargs))
        return cls.cluster

    @classmethod
    def api(cls):
        return cls.cluster.client()

    @classmethod
    def make_certificate(cls, *addresses):
        """Return the paths of a self-signed certificate and of its key."""
        cert, key = (str(cls.cluster.folder / name) for name in ('cert', 'key'))
        names = ','.join(f'IP:{address}' for address in addresses)
        process.run(
            *('openssl', 'req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', 1),
            *('-subj', '/CN=lab', '-addext', f'subjectAltName={names}'),
            *('-keyout', key, '-out', cert),
        )
        return cert, key

    @classmethod
    def images(cls, name):
        return guest.script_images(cls.cluster.images, name)

    @classmethod
    def enrol(cls, owner=None, **fields):
        name = f'node-{next(_NUMBERS)}'
        if owner:
            return cls.api().enrol_on(owner.name, name, cls.images(name), **fields)
        return cls.api().enrol(name, cls.images(name), **fields)

    @classmethod
    def waiting_node(cls, owner=None, operation='inspect', **fields):
        node = cls.enrol(owner, **fields)
        cls.api().begin(node, operation)
        return node

    @classmethod
    def waiting_nodes(cls, count, owner=None):
        nodes = in_parallel(lambda _: cls.enrol(owner), range(count), threads=3)
        # One at a time: Ironic's downloads into its cache can trip each other.
        for node in nodes:
            cls.api().begin(node, 'inspect')
        return nodes

    @classmethod
    def wait_for_ring(cls, *members):
        """A node's owner means something only once the API's ring has them all."""
        for member in members:
            cls.enrol(member)

    def ask_patiently(self, node, timeout=30):
        return client.fetch_patiently(self.api().script_url(node.mac), timeout)

    def ask(self, node, member=None):
        return client.fetch(self.cluster.client(member).script_url(node.mac))

    def last_refusals(self, node):
        logs = [
            each.ironic for each in self.cluster.hosts if each.ironic.log_path.exists()
        ]
        pattern = f'Refused GET \\S*{node.mac}.*'
        return [line for log in logs for line in re.findall(pattern, log.log())[-2:]]

    def assert_boots(self, node, response, holder, guarded=True):
        """The answer is the holder's script for the node, and its files are there."""
        self.assertEqual(200, response.status_code, self.last_refusals(node))
        script = served.as_on_disk(response.content) if guarded else response.content
        self.assertEqual(holder.script_path(node.uuid).read_bytes(), script)
        self.assertEqual(node.name, guest.node_name(response.text))
        kernel, ramdisk = re.findall(
            r'(?m)^(?:kernel|initrd) (http\S+)', script.decode()
        )[:2]
        self.assertTrue(kernel.startswith(f'{holder.files.url}/{node.uuid}/'), kernel)
        self.assertEqual(node.name, guest.node_name(client.fetch(kernel).text))
        self.assertEqual(200, client.fetch(ramdisk).status_code)

    def assert_refused(self, node, reason, member=None, retry=False):
        """Ask, check for the 404 and its reason, and return the log line."""
        member = member or self.cluster.hosts[0]
        before = len(member.ironic.log())
        response = self.ask(node, member)
        self.assertEqual((404, 'Not Found\n'), (response.status_code, response.text))
        self.assertEqual(retry, 'Retry-After' in response.headers)
        [line] = process.wait_for(
            lambda: re.findall(
                f'Refused GET \\S*{node.mac}.*', member.ironic.log()[before:]
            ),
            'a log line',
            timeout=5,
        )
        self.assertIn(f'({reason}): ', line)
        return line
