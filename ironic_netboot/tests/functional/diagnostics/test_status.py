"""``status``, the trail, and what ``check`` and ``explain`` see of a static site."""

import os
import pty
import select
import signal
import subprocess
import time

from ironic_netboot.lab import client
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional import site_base

PATIENT = {'NETBOOT__RPC_TIMEOUT': 60, 'KEA__TIMEOUT': 60}


class StatusTest(site_base.StaticSiteTestCase):
    def row(self, node, report=None):
        report = report or self.api().request('GET', 'netboot_status')
        [found] = [each for each in report['nodes'] if each['node_uuid'] == node.uuid]
        return found

    def wait_for_phase(self, node, phase):
        process.wait_for(lambda: self.row(node)['phase'] == phase, phase, 30)

    def history(self, node):
        path = f'nodes/{node.uuid}/history?detail=true'
        return self.api().request('GET', path)['history']

    def checks(self, **overrides):
        report = self.as_json('check', '--timeout', 60, **PATIENT | overrides)
        return {
            each['check']: (each['result'], each['details'])
            for each in report['checks']
        }

    def test_a_machine_goes_from_phase_to_phase(self):
        node = self.waiting_node(self.second, 'clean')
        self.wait_for_phase(node, 'no DHCP yet')
        dhcp = dhcp_client.Client4(self.cluster.network)
        with dhcp.host:
            dhcp.lease(mac=node.mac)
        self.wait_for_phase(node, 'leased')
        self.assertIsNone(self.row(node)['last_request'])
        self.assertEqual(200, self.ask_patiently(node).status_code)
        self.wait_for_phase(node, 'has its script')
        self.api().request('GET', f'lookup?addresses={node.mac}')
        self.wait_for_phase(node, 'agent running')

        report = self.as_json('status', **PATIENT)
        self.assertEqual(self.row(node), self.row(node, report))
        self.assertEqual(self.second.name, self.row(node)['holder'])
        self.assertEqual(['serving'] * 2, [c['verdict'] for c in report['conductors']])
        [kea] = report['kea']
        [pool] = kea['pools']
        self.assertEqual(('up', 151, 1), (kea['state'], pool['size'], pool['assigned']))
        self.assertRegex(
            self.command('explain', node.name, **PATIENT).stdout,
            rf"^\S+Z  Ironic switched the machine's power\n"
            rf'\S+Z  Served boot.ipxe to 192.0.2.* conductor {self.second.name}\n'
            r'\S+Z  The agent made its first call, a lookup',
        )

    def test_many_requests_through_three_hosts_add_one_row(self):
        node = self.waiting_node(self.first)
        urls = [
            f'{endpoint.url}/v1/boot/{mac}/boot.ipxe'
            for endpoint in (self.first.api, self.second.api, self.front.listener)
            for mac in (node.mac, client.random_mac())
        ]
        before, first_id = self.count_rows(), self.next_id()
        for _ in range(3):
            base.in_parallel(client.fetch_patiently, urls * 10, threads=3)
            time.sleep(1.1)
        [served] = [
            each
            for each in self.history(node)
            if each['event_type'] == 'netboot served'
        ]
        self.assertLess(served['created_at'][:19], self.row(node)['last_request'][:19])
        # On a busy machine, one request may have been told to wait.
        self.assertLessEqual(self.count_rows() - before, 2)
        # Each process may have tried to insert it once.
        self.assertLessEqual(self.next_id() - first_id, 6)

    def select(self, query):
        with self.cluster.database.connect() as link, link.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchone()[0]

    def count_rows(self):
        return self.select('SELECT COUNT(*) FROM node_history')

    def next_id(self):
        return self.select(
            'SELECT auto_increment FROM information_schema.tables '
            "WHERE table_name = 'node_history'"
        )

    def test_stuck_nodes_in_a_pipe_with_a_conductor_dead(self):
        node = self.waiting_node(self.second)
        self.kill_second()
        done = self.command('status', '--stuck', **PATIENT)
        self.assertEqual((0, ''), (done.returncode, done.stderr))
        self.assertRegex(done.stdout, rf'\n{self.second.name} +gone +[1-9]')
        self.assertNotIn(node.name, done.stdout)

        done = self.command('status', '--stuck', NETBOOT__SELF_TEST_TIME=1, **PATIENT)
        self.assertEqual(1, done.returncode)
        self.assertRegex(
            done.stdout, rf'\n{node.name} +inspect wait +no DHCP yet .* no-lease: '
        )
        self.assertNotIn('\x1b', done.stdout)

    def test_watch_redraws_in_place_until_ctrl_c(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        with subprocess.Popen(
            # A shell's background job ignores Ctrl-C, and so would its children.
            ['env', '--default-signal=INT', *self.words('status', '--watch', 1)],
            stdout=theirs,
            env=os.environ | {'TERM': 'xterm'},
        ) as watch:
            os.close(theirs)
            try:
                screen = b''
                while screen.count(b'in an operation') < 2:
                    self.assertTrue(select.select([ours], [], [], 120)[0], screen)
                    screen += os.read(ours, 65536)
                watch.send_signal(signal.SIGINT)
                watch.wait(60)
            finally:
                watch.kill()
        self.assertEqual(130, watch.returncode)
        cursor_up = b'\x1b[1A'
        self.assertIn(cursor_up, screen)

    def test_a_database_that_refuses_gets_one_line(self):
        url = self.cluster.database.url.replace('lab:', 'lab:hunter2')
        done = self.command('status', DATABASE__CONNECTION=url)
        self.assertEqual((1, ''), (done.returncode, done.stdout))
        [line] = done.stderr.splitlines()
        self.assertIn("cannot read Ironic's database", line)
        self.assertNotIn('hunter2', line)

    def test_a_static_kea_that_is_stopped_fails_every_report(self):
        node = self.waiting_node(self.first)
        by_file = {'KEA__URLS': '', 'KEA__CONFIG_FILES': self.kea.config_path}
        done = self.command('check', **by_file)
        self.assertRegex(done.stdout, r'Kea servers +\|\n\| Result: Not checked')
        self.assertRegex(done.stdout, r' 0 failed, 2 not checked\.\n$')

        self.kea.kill()
        self.addCleanup(self.kea.start)
        for way in ({}, by_file):
            self.assertEqual(2, self.checks(**way)['Kea servers'][0])
            report = self.as_json('explain', node.name, **way)
            self.assertEqual('kea-unreachable', report['cause'])
            report = self.as_json('status', NETBOOT__SELF_TEST_TIME=1, **way)
            self.assertEqual('down', report['kea'][0]['state'])
            self.assertEqual('kea-unreachable', self.row(node, report)['cause'])

    def test_check_names_each_address_that_dies_with_one_host(self):
        (self.first.http_root / 'other.ipxe').write_text('#!ipxe\nshell\n')
        result, details = self.checks(PXE__IPXE_FALLBACK_SCRIPT='other.ipxe')[
            'Single hosts'
        ]
        self.assertEqual(1, result)
        for what in ("The agent's API http", 'The only root URL http', 'is relative'):
            self.assertRegex(details, f'{what}.* host of conductor {self.first.name}')

        shared = network.Endpoint(self.cluster.network.gateway).url
        found = self.checks(
            SERVICE_CATALOG__ENDPOINT_OVERRIDE=shared,
            NETBOOT__EXTRA_ROOT_URLS=self.second.api.url,
        )
        self.assertEqual((0, None), found['Single hosts'])
        self.assertEqual(2, found['Agent endpoint'][0])
        self.assertIn(f'{shared}, which is unreachable', found['Agent endpoint'][1])

    def test_check_refuses_the_root_script_as_the_fallback(self):
        for url in ('boot.ipxe', f'{self.second.api.url}/v1/boot/boot.ipxe'):
            result, details = self.checks(PXE__IPXE_FALLBACK_SCRIPT=url)[
                'Fallback script'
            ]
            self.assertEqual(2, result)
            self.assertIn('is the root script', details)
