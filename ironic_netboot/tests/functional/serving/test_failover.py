"""Boots while conductors join, leave, die and hang, and the database is away."""

from concurrent import futures
import itertools
import json
import os
import re
import threading
import time

from ironic_netboot.common import exception
from ironic_netboot.conductor import verdicts
from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base

SETTINGS = {
    'netboot': {'sweep_interval': 2},
    # As many RPC threads on RabbitMQ as on JSON-RPC.
    'DEFAULT': {'executor_thread_pool_size': 10},
}


def go_first(test_class):
    """Give this thread, and all that it starts, the cores before other tests.

    The deadlines here are the product's, and a busy machine must not use them up.
    """
    before = os.getpriority(os.PRIO_PROCESS, 0)
    test_class.addClassCleanup(os.setpriority, os.PRIO_PROCESS, 0, before)
    os.setpriority(os.PRIO_PROCESS, 0, -15)


class JoinAndLeaveTest(base.ClusterTestCase):
    def test_forty_nodes_keep_their_scripts(self):
        go_first(self)
        self.make_cluster(settings=SETTINGS).start(host.COMBINED)
        first = self.cluster.hosts[0]
        nodes = self.waiting_nodes(40)
        statuses, joined = [], threading.Event()

        def keep_asking():
            for node in itertools.cycle(nodes):
                if joined.is_set():
                    return
                statuses.append(self.ask(node).status_code)

        asker = self.enterContext(futures.ThreadPoolExecutor(1)).submit(keep_asking)
        try:
            second = self.cluster.add_host()
            second.start(host.CONDUCTOR)
            second.wait()
            self.wait_for_ring(second)
        finally:
            joined.set()
            asker.result()

        self.assertEqual({200}, set(statuses))
        moved = [
            node for node in nodes if self.api().show(node)['conductor'] == second.name
        ]
        self.assertTrue(moved)
        for node, response in zip(
            nodes, base.in_parallel(self.ask, nodes), strict=True
        ):
            self.assert_boots(node, response, first)
            self.assertEqual([], self.api().takeovers(node))

        # Begin again on the newcomer, so that it has something to lose.
        for node in moved[:8]:
            self.api().abort(node, 'inspect failed')
            self.api().begin(node, 'clean')
            self.assert_boots(node, self.ask(node), second)
        second.stop()
        answers = base.in_parallel(self.ask_patiently, nodes)
        for node, response in zip(nodes, answers, strict=True):
            self.assert_boots(node, response, first)
            self.assertNotIn(
                'ipa-inspection' if node in moved[:8] else 'ipa-api-url', response.text
            )


class HolderFailureTests:
    transport = 'json-rpc'

    @classmethod
    def setUpClass(cls):
        go_first(cls)
        cls.make_cluster(cls.transport, SETTINGS).start(host.COMBINED, host.CONDUCTOR)
        cls.survivor, cls.victim = cls.cluster.hosts
        cls.wait_for_ring(cls.victim)

    def restart_victim(self):
        self.victim.start(host.CONDUCTOR)
        self.victim.wait()

    def served_by_victim(self, count):
        nodes = self.waiting_nodes(count, self.victim)
        probe = self.waiting_node(self.victim)
        # An earlier test may have left it marked as failed.
        while self.ask(probe).status_code != 200:
            time.sleep(1)
            probe = self.waiting_node(self.victim)
        return nodes

    def test_a_killed_holder(self):
        nodes = self.served_by_victim(20)
        self.victim.kill()
        self.addCleanup(self.restart_victim)

        answers = base.in_parallel(lambda node: self.ask_patiently(node, 30), nodes)

        for node, response in zip(nodes, answers, strict=True):
            self.assert_boots(node, response, self.survivor)
            self.assertEqual('inspect wait', self.api().show(node)['provision_state'])
            [event] = self.api().takeovers(node)
            self.assertIn(f'{self.survivor.name} took over', event)

    def check_calls_reach_the_survivor(self, lose):
        """Ironic's ring names the lost conductor for another minute."""
        inspected, aborted = self.served_by_victim(2)
        cleaned = self.waiting_node(self.victim, 'clean')
        api, deadline = self.api(), time.monotonic() + 15
        lose()

        def call(method, path, body=None):
            while True:
                try:
                    return api.request(method, path, body)
                except exception.LabError:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.2)

        # For a second the API goes by what it last heard.
        time.sleep(verdicts.FRESH_SECONDS)
        found = call('GET', f'lookup?addresses={cleaned.mac}')
        self.assertEqual(cleaned.uuid, found['node']['uuid'])
        beat = {
            'callback_url': 'https://127.0.0.1:1',
            'agent_token': found['config']['agent_token'],
            'agent_version': '13.0.0',
        }
        call('POST', f'heartbeat/{cleaned.uuid}', beat)
        inventory = {'interfaces': [{'name': 'eth0', 'mac_address': inspected.mac}]}
        answer = call('POST', 'continue_inspection', {'inventory': inventory})
        self.assertEqual(inspected.uuid, answer['node']['uuid'])
        self.assertLess(time.monotonic(), deadline)

        api.request(
            'PUT', f'nodes/{aborted.uuid}/states/power', {'target': 'power off'}
        )
        api.abort(aborted, 'inspect failed')
        for _ in range(6):
            self.enrol()
        self.assertEqual(self.victim.name, api.show(aborted)['conductor'])

    def test_calls_pass_a_killed_conductor_by(self):
        self.addCleanup(self.restart_victim)
        self.check_calls_reach_the_survivor(self.victim.kill)

    def test_calls_pass_a_frozen_conductor_by(self):
        self.addCleanup(self.victim.thaw)
        self.check_calls_reach_the_survivor(self.victim.freeze)

    def test_a_holder_whose_file_server_is_dead(self):
        [node] = self.served_by_victim(1)
        self.victim.file_server.kill()
        self.addCleanup(self.victim.file_server.start)
        deadline = time.monotonic() + 15

        def moved():
            answer = self.ask_patiently(node, deadline - time.monotonic())
            return self.survivor.files.url in answer.text and answer

        answer = process.wait_for(moved, 'a script from the survivor', 15)
        self.assert_boots(node, answer, self.survivor)

    def test_a_busy_holder_keeps_its_nodes(self):
        locked, *nodes = self.served_by_victim(5)
        with self.cluster.database.connect() as database, database.cursor() as cursor:
            cursor.execute(
                "UPDATE nodes SET reservation = 'other' WHERE uuid = %s", [locked.uuid]
            )
        power = f'{self.survivor.api.url}/v1/nodes/{locked.uuid}/states/power'

        def ask_for_power(_):
            body = {'target': 'power off'}
            return client.fetch(power, 'PUT', json=body, timeout=120).status_code

        # Each request waits two seconds for the lock, on one of the RPC threads.
        with futures.ThreadPoolExecutor(60) as pool:
            waiting = [pool.submit(ask_for_power, each) for each in range(60)]
            answers = []
            while not all(each.done() for each in waiting):
                answers += base.in_parallel(self.ask, nodes)
                time.sleep(0.3)
        self.assertEqual({409}, {each.result() for each in waiting})
        self.assertIn(404, {each.status_code for each in answers})
        for node in nodes:
            self.assert_boots(node, self.ask_patiently(node), self.victim)
            self.assertEqual([], self.api().takeovers(node))

    def test_a_frozen_holder(self):
        stranded = self.served_by_victim(10)
        others = self.waiting_nodes(10, self.survivor)
        base.in_parallel(self.ask_patiently, others)
        self.victim.freeze()
        self.addCleanup(self.victim.thaw)
        asking = (stranded + others) * 5
        urls = [self.api().script_url(node.mac) for node in asking]
        urls.append(f'{self.survivor.api.url}/v1/nodes')

        *answers, listing = base.in_parallel(
            lambda url: client.fetch(url, timeout=3), urls
        )

        self.assertEqual(200, listing.status_code)
        served = set()
        for node, response in zip(asking, answers, strict=True):
            if response.ok:
                self.assert_boots(node, response, self.survivor)
                served.add(node)
            else:
                self.assertIn('Retry-After', response.headers)
        self.assertLessEqual(set(others), served)
        for node in stranded:
            self.assert_boots(node, self.ask_patiently(node), self.survivor)

        self.victim.thaw()
        for node in stranded:
            self.assert_boots(node, self.ask(node), self.survivor)
        process.wait_for(
            lambda: (
                not any(
                    self.victim.script_path(n.uuid).parent.exists() for n in stranded
                )
            ),
            'the old files to be swept away',
        )
        for node in stranded:
            self.assert_boots(node, self.ask(node), self.survivor)


class JsonRpcHolderFailureTest(HolderFailureTests, base.ClusterTestCase):
    pass


class RabbitMQHolderFailureTest_matrix(HolderFailureTests, base.ClusterTestCase):
    transport = 'oslo'


class OutageTest(base.ClusterTestCase):
    @classmethod
    def setUpClass(cls):
        cls.make_cluster().start(host.COMBINED)
        cls.host = cls.cluster.hosts[0]

    def test_the_database_goes_away_and_comes_back(self):
        node = self.waiting_node()
        self.assert_boots(node, self.ask(node), self.host)
        self.cluster.database.kill()
        try:
            for _ in range(3):
                self.assert_refused(node, 'database', retry=True)
            root_script = client.fetch(f'{self.host.api.url}/v1/boot/boot.ipxe')
        finally:
            self.cluster.database.start()
        self.assertEqual(200, root_script.status_code)
        self.assert_boots(node, self.ask_patiently(node), self.host)

    def test_a_holder_that_lost_a_file_makes_it_again(self):
        for name in ('config', 'deploy_kernel'):
            node = self.waiting_node()
            self.host.script_path(node.uuid).with_name(name).unlink()
            self.assert_refused(node, 'takeover', retry=True)
            self.assert_boots(node, self.ask_patiently(node), self.host)

    def test_five_hundred_machines_cause_few_takeovers_when_those_fail(self):
        nodes = self.waiting_nodes(5)
        macs = []
        for node in nodes:
            for mac in [client.random_mac() for _ in range(100)]:
                self.api().add_port(node, mac)
                macs.append(mac)
            self.host.script_path(node.uuid).unlink()
        hidden = self.cluster.images.rename(self.cluster.folder / 'hidden')
        started = time.monotonic()
        try:
            for _ in range(2):
                answers = base.in_parallel(
                    client.fetch, map(self.api().script_url, macs)
                )
                pauses = {int(answer.headers['Retry-After']) for answer in answers}
                self.assertGreater(len(pauses), 1)
                self.assertLessEqual(pauses, set(range(1, 11)))
            self.assertFalse(self.ask_patiently(nodes[0], timeout=10).ok)
        finally:
            hidden.rename(self.cluster.images)
        elapsed = time.monotonic() - started

        for node in nodes:
            waits = re.findall(
                r'next try in (\d+) s', json.dumps(self.api().takeovers(node))
            )
            waits = sorted(map(int, waits))
            self.assertEqual([2, 4, 8, 16, 32, 64][: len(waits)], waits)
            # Each try came only after the pause before it, to the second.
            self.assertLessEqual(sum(waits[:-1]), elapsed + len(waits))
            self.assertIsNone(self.api().show(node)['last_error'])
        self.assertGreater(len(self.api().takeovers(nodes[0])), 1)
        self.assert_boots(nodes[0], self.ask_patiently(nodes[0], 90), self.host)
