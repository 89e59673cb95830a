"""Real machines that are stuck on purpose, and healthy ones that are never flagged."""

from concurrent import futures
import json
import subprocess
import threading

from ironic_netboot.lab import process
from ironic_netboot.lab.deploy import faults
from ironic_netboot.lab.deploy.operations import Operation
from ironic_netboot.tests.firmware import deploy_base

# Minutes by default. A real agent, under emulation, must still fit into them.
IMPATIENT = {
    'netboot': {'self_test_time': 15, 'stuck_after': 45},
    'api': {'ramdisk_heartbeat_timeout': 30},
}


class StuckTestCase(deploy_base.DeployTestCase):
    def start(self, **settings):
        self.start_site(settings=IMPATIENT | settings)
        self.api, self.node, self.server = (
            self.site.api,
            self.site.node,
            self.site.server,
        )

    def deploy(self):
        self.operator.begin(Operation.DEPLOYMENT)

    def wait_for_console(self, text):
        process.wait_for(lambda: text in self.server.console(), text, 300)

    def run_command(self, *arguments):
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        [survivor] = set(self.site.hosts) - {self.site.owner}
        words = [program, *arguments, '--config-file', survivor.config_path]
        done = subprocess.run(words, capture_output=True, text=True)
        self.assertEqual((1, ''), (done.returncode, done.stderr), done.stdout)
        self.timeline(done.stdout)
        return done.stdout

    def assert_named(self, phase, cause):
        [row] = process.wait_for(
            lambda: self.api.request('GET', 'netboot_status?stuck=true')['nodes'],
            'the node to be flagged',
            300,
        )
        self.assertEqual((phase, cause), (row['phase'], row['cause']), row)
        self.assertRegex(self.run_command('status', '--stuck'), f'node-1 .* {cause}: ')
        self.assertIn(f'Broken: {cause}\n', self.run_command('explain', 'node-1'))


class FrozenInPostTest(StuckTestCase):
    def test_it_is_named(self):
        self.start()
        self.server.hang_flag.touch()
        self.deploy()
        self.assert_named('no DHCP yet', 'no-lease')


class PanickedKernelTest(StuckTestCase):
    def test_it_is_named(self):
        self.start()
        arguments = 'console=ttyS0 rdinit=/absent password=hunter2'
        self.api.update(self.node, {'driver_info/kernel_append_params': arguments})
        self.deploy()
        self.wait_for_console('Kernel panic')
        self.assert_named('has its script', 'kernel-silent')
        history = self.api.request('GET', f'nodes/{self.node.uuid}/history?detail=true')
        self.assertNotIn(
            'hunter2', json.dumps(history) + self.run_command('explain', 'node-1')
        )


class HungDownloadTest(StuckTestCase):
    def test_it_is_named(self):
        self.start()
        # Only the machine's packets, and only after the download has begun.
        process.run(
            *('iptables', '-A', 'OUTPUT', '-o', self.site.bridge.name, '-p', 'tcp'),
            *('--sport', self.site.owner.files.port),
            *('-m', 'length', '--length', '1000:', '-j', 'DROP'),
        )
        self.deploy()
        self.assert_named('has its script', 'download-fails')


class CrashedAgentTest(StuckTestCase):
    def test_it_is_named(self):
        self.start()
        self.site.files[self.site.owner].slow_down('image')
        self.deploy()
        process.wait_for(self.site.files[self.site.owner].is_sending, 'a download', 300)
        self.wait_for_console('Attempting to download image')
        with self.server.paused():
            self.assert_named('writing the image', 'agent-silent')


class DeadImageTest(StuckTestCase):
    def test_it_is_named(self):
        self.start(agent={'image_download_source': 'http'})
        self.deploy()
        self.wait_for_console('Asking')
        self.site.image_store.freeze()
        self.assert_named('writing the image', 'image-unreachable')


class DeadLockTest(StuckTestCase):
    def test_it_is_named(self):
        self.start()
        self.operator.begin(Operation.DEPLOYMENT, faults.Fault(faults.Moment.LOCK))
        self.assert_named('conductor at work', 'lock-holder-gone')


class HealthyTest(deploy_base.DeployTestCase):
    fast_track = False

    def sample(self, over):
        phases, flagged = set(), []
        while not over.wait(0.3):
            for row in self.site.api.request('GET', 'netboot_status')['nodes']:
                phases.add(row['phase'])
                flagged += [row] if row['stuck'] else []
                report = self.site.api.request(
                    'GET', f'netboot_status/{self.site.node.mac}'
                )
                # The operation may have ended between the two requests.
                if report['cause'] and self.is_in_operation(report):
                    flagged.append(report)
        return phases, flagged

    def is_in_operation(self, report):
        at_rest = ('"manageable"', '"available"', '"active"')
        return not any(each in json.dumps(report).replace('\\', '') for each in at_rest)

    def test_it_is_never_flagged(self):
        self.start_site(settings={'deploy': {'fast_track': self.fast_track}})
        over, pool = threading.Event(), self.enterContext(futures.ThreadPoolExecutor(1))
        self.addCleanup(over.set)
        sampling = pool.submit(self.sample, over)
        with self.explained():
            for each in (
                Operation.INSPECTION,
                Operation.CLEANING,
                Operation.DEPLOYMENT,
            ):
                self.operator.perform(each)
            over.set()
            phases, flagged = sampling.result()
            self.assertEqual([], flagged)
            expected = {'conductor at work', 'has its script', 'writing the image'}
            self.assertLessEqual(expected, phases)
            boots = self.site.server.console().count('Starting ironic-python-agent')
            self.assertEqual(1 if self.fast_track else 3, boots)


class HealthyFastTrackTest(HealthyTest):
    fast_track = True
