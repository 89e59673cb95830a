"""The holder record on the conductor: writing it, sweeping by it, taking over."""

import dataclasses
import http.server
import os
import pathlib
import threading
from unittest import mock

import ddt
from ironic import objects
from ironic.common import driver_factory
from ironic.common import exception
from ironic.common import pxe_utils
from ironic.common import rpc
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils

from ironic_netboot import holder
from ironic_netboot.conductor import boot_files
from ironic_netboot.conductor import sweep
from ironic_netboot.conductor import takeover
from ironic_netboot.serving import takeover_offers
from ironic_netboot.tests.unit import base

HOUR_MS = 3_600_000


class HolderTestCase(base.ApiTestCase):
    def setUp(self):
        super().setUp()
        self.files = boot_files.BootFiles('conductor-a')
        self.config(group='service_catalog', endpoint_override='http://api:6385')
        self.download = self.enterContext(
            mock.patch.object(deploy_utils, 'fetch_images')
        )
        self.download.side_effect = lambda context, cache, images, *args, **kwargs: [
            pathlib.Path(path).touch() for _, path in images
        ]
        self.config(group='pxe', file_permission=None)

    def make_node(self, *args, **fields):
        images = {
            'deploy_kernel': 'http://images/k',
            'deploy_ramdisk': 'http://images/r',
        }
        return super().make_node(*args, **{'driver_info': images} | fields)

    def make_ramdisk_node(self, state, **fields):
        self.config(enabled_deploy_interfaces=['fake', 'ramdisk', 'autodetect'])
        self.config(autodetect_deploy_interfaces=['ramdisk'])
        driver_factory._INTERFACE_LOADERS['deploy']._extension_manager = None
        images = {'kernel': 'http://images/k', 'ramdisk': 'http://images/r'}
        fields = {'driver_internal_info': {}, 'instance_info': images} | fields
        return self.make_node(state, script=None, deploy_interface='ramdisk', **fields)

    def record(self, node, conductor='conductor-a', kind='ramdisk', age=HOUR_MS):
        stamp = boot_files.now_ms() - age
        boot_files.BootFiles(conductor).record(
            node, kind and holder.Kind(kind), stamp=stamp
        )
        return holder.stored(node)

    def age_script(self, node, age):
        seconds = (boot_files.now_ms() - age) / 1000
        os.utime(self.script_path(node), (seconds, seconds))

    def serve(self, folder):
        folder.mkdir(exist_ok=True)

        class Handler(http.server.SimpleHTTPRequestHandler):
            def __init__(self, *args):
                super().__init__(*args, directory=folder)

            def log_message(self, *args):
                pass

        server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server, f'http://127.0.0.1:{server.server_port}'

    def call_interface(self, node, method, *args):
        with task_manager.acquire(self.context, node.uuid) as task:
            getattr(task.driver.boot, method)(task, *args)
        node.refresh()


@ddt.ddt
class RecordingTest(HolderTestCase):
    @ddt.data('ipxe', 'http-ipxe')
    def test_prepare_and_clean_up(self, interface):
        node = self.make_node('cleaning', script=None, boot_interface=interface)
        self.call_interface(node, 'prepare_ramdisk', {})
        record = holder.live(node)
        self.assertEqual(('conductor-a', 'ramdisk'), (record.conductor, record.kind))
        self.assertEqual(record.stamp, boot_files.Script.of(node).stamp())
        self.call_interface(node, 'clean_up_ramdisk')
        self.assertIsNone(holder.stored(node).conductor)

    def test_a_failed_prepare_leaves_nothing_to_serve(self):
        node = self.make_node('cleaning', script=None)
        self.download.side_effect = OSError
        self.assertRaises(OSError, self.call_interface, node, 'prepare_ramdisk', {})
        self.assertFalse(self.script_path(node).exists())

    def test_an_instance_does_not_reuse_a_left_over(self):
        self.config(group='pxe', enable_netboot_fallback=True)
        node = self.make_node('active', script='#!ipxe\necho left-over\n')
        self.record(node, 'conductor-b', 'instance')
        self.age_script(node, 2 * HOUR_MS)
        self.call_interface(node, 'prepare_instance')
        self.assertIn('\ngoto boot_whole_disk', self.script_path(node).read_text())

    def test_stamps_rise_even_if_clocks_differ(self):
        node = self.make_node()
        ahead = self.record(node, 'conductor-b', age=-HOUR_MS)
        self.assertGreater(self.record(node, age=0).stamp, ahead.stamp)

    def test_an_operators_edit_does_not_outdate_the_script(self):
        node = self.make_node()
        self.record(node)
        node.driver_info = node.driver_info | {'deploy_kernel': 'http://images/new'}
        self.manager.update_node(self.context, node)
        self.assertEqual(base.SCRIPT, self.app.get(base.URL).text)

        # As a conductor without the plug-in would, when it cleans again.
        node.refresh()
        self.set_state(node, 'clean wait')
        self.enterContext(mock.patch.object(takeover.TakeoverQueue, 'add'))
        self.assertIn('other images', self.assert_refused('takeover', retry=True))

    def test_a_rebuild_does_not_reuse_the_last_deployments_script(self):
        node = self.make_ramdisk_node(
            'deploying', driver_internal_info={'deploy_step_index': 0}
        )
        self.call_interface(node, 'prepare_instance')
        node.instance_info = node.instance_info | {'ramdisk_kernel_arguments': 'new=1'}
        node.save()
        self.call_interface(node, 'prepare_instance')
        self.assertIn('new=1', self.script_path(node).read_text())


@ddt.ddt
class AnswersTest(HolderTestCase):
    def setUp(self):
        super().setUp()
        self.queued = self.enterContext(
            mock.patch.object(takeover.TakeoverQueue, 'add')
        )

    @ddt.data('inspecting', 'cleaning', 'deploying', 'rescuing', 'servicing')
    def test_retry_before_a_wait(self, state):
        self.make_node(state, script=None)
        self.assert_refused('state', retry=True)
        self.config(group='api', restrict_boot_config=False)
        self.assert_refused('no-script', retry=True)

    @ddt.data('verifying', 'adopting', 'unrescuing', 'deleting')
    def test_no_retry_in_other_passing_states(self, state):
        self.make_node(state)
        self.assert_refused('state')

    def test_a_left_over_is_not_served(self):
        node = self.make_node()
        self.record(node)
        self.set_state(node, 'wait call-back')
        self.assertIn('left over', self.assert_refused('no-script'))
        self.queued.assert_not_called()

    def test_a_tombstone_beats_a_file(self):
        self.record(self.make_node(), kind=None, age=0)
        self.assert_refused('no-script')

    def test_the_tombstone_of_an_earlier_cleaning_hides_no_outage(self):
        self.record(self.make_node(script=None), kind=None)
        self.enterContext(mock.patch.object(rpc, 'GLOBAL_MANAGER', None))
        self.assert_refused('conductor', retry=True)

    def test_an_active_node_never_gets_an_unrecorded_agent_script(self):
        self.config(group='netboot', extra_states=['active'])
        self.make_node('active', script='#!ipxe\ngoto deploy\n')
        self.assertIn('left over', self.assert_refused('no-script'))

    def test_a_read_error_is_an_outage(self):
        self.script_path(self.make_node(script=None)).mkdir(parents=True)
        self.assertIn('cannot read', self.assert_refused('conductor', retry=True))

    def test_an_unreachable_holder_is_replaced(self):
        node = self.make_node()
        record = self.record(node, 'conductor-b')
        self.patch(takeover_offers, '_REPEAT_SECONDS', 3600)
        for _ in range(3):
            self.assert_refused('takeover', retry=True)
        self.queued.assert_called_once_with(node.uuid, record.stamp)

    def test_a_wrong_name_or_a_broken_script_earns_no_takeover(self):
        self.record(self.make_node(script='broken'))
        self.assert_refused('no-script', f'/v1/boot/{base.MAC}/other')
        self.assert_refused('invalid-script')
        self.queued.assert_not_called()

    def test_takeover_can_be_turned_off(self):
        self.config(group='netboot', enable_takeover=False)
        self.record(self.make_node(), 'conductor-b')
        self.assertIn('turned off', self.assert_refused('conductor', retry=True))
        self.queued.assert_not_called()

    def test_only_the_nodes_own_group_takes_over(self):
        self.record(self.make_node(conductor_group='far'), 'conductor-b')
        self.assertIn('no takeover', self.assert_refused('conductor', retry=True))
        self.queued.assert_not_called()

    def test_past_the_limit_requests_are_told_to_retry(self):
        self.config(group='netboot', max_requests=1)
        self.app = self.make_app()
        self.make_node()

        def ask_meanwhile(*args):
            self.assert_refused('overload', retry=True)

        with mock.patch.object(boot_files.BootFiles, 'check_servable', ask_meanwhile):
            self.app.get(base.URL, status=200)


class TakeOverTest(HolderTestCase):
    def take_over(self, node, record):
        takeover.take_over(self.files, node.uuid, record.stamp)
        node.refresh()
        return holder.stored(node)

    def test_it_happens_once(self):
        node = self.make_node(script='#!ipxe\necho old\n')
        old = self.record(node, 'conductor-b')
        new = self.take_over(node, old)
        self.assertEqual('conductor-a', new.conductor)
        self.assertIn(
            f'http://files:8080/{node.uuid}/deploy_kernel', self.app.get(base.URL)
        )
        self.assertEqual(new, self.take_over(node, old))
        self.assertEqual(new, self.take_over(node, new))

    def test_it_breaks_no_lock(self):
        node = self.make_node(reservation='conductor-b')
        record = self.record(node, 'conductor-b')
        self.assertEqual(record, self.take_over(node, record))
        self.assertEqual('conductor-b', node.reservation)

    def test_it_checks_the_state_again(self):
        node = self.make_node()
        record = self.record(node, 'conductor-b')
        self.set_state(node, 'available')
        self.assertEqual(record, self.take_over(node, record))

    def test_a_failure_backs_off_and_keeps_the_holder(self):
        node = self.make_node()
        record = self.record(node, 'conductor-b')
        self.script_path(node).unlink()
        self.download.side_effect = OSError('http://me:hunter2@images/k is gone')
        for _ in range(2):
            after = self.take_over(node, record)
        self.assertEqual((1, 'conductor-b'), (after.failed_takeovers, after.conductor))
        self.assertFalse(self.script_path(node).parent.exists())
        [entry] = objects.NodeHistory.list_by_node_id(self.context, node.id)
        self.assertIn('***@images/k is gone', entry.event)
        self.assertIn('a takeover failed', self.assert_refused('conductor', retry=True))

    def test_a_failure_spares_the_holders_files_on_shared_storage(self):
        node = self.make_node()
        self.download.side_effect = OSError
        self.take_over(node, self.record(node, 'conductor-b'))
        self.assertEqual(base.SCRIPT, self.script_path(node).read_text())

    def test_a_ramdisk_instance_whose_interface_is_autodetect_again(self):
        self.config(group='netboot', extra_states=['active'])
        node = self.make_ramdisk_node('active')
        self.call_interface(node, 'prepare_instance')
        node.deploy_interface = 'autodetect'
        node.save()
        script = self.app.get(base.URL).text
        self.script_path(node).unlink()
        self.take_over(node, holder.live(node))
        self.assertEqual(script, self.app.get(base.URL).text)

    def test_anaconda_is_excluded(self):
        node = self.make_node('active')
        self.enterContext(mock.patch.object(deploy_utils, 'is_anaconda_deploy'))
        record = self.record(node, 'conductor-b', 'instance')
        self.assertEqual('conductor-b', self.take_over(node, record).conductor)
        [entry] = objects.NodeHistory.list_by_node_id(self.context, node.id)
        self.assertIn('Anaconda', entry.event)


class QueueTest(base.TestCase):
    def setUp(self):
        super().setUp()
        self.done, self.workers = [], []
        self.queue = takeover.TakeoverQueue(
            lambda uuid, stamp: self.done.append(uuid), self.workers.append
        )

    def test_few_workers_and_one_job_a_node(self):
        for number in list(range(50)) * 3:
            self.queue.add(str(number), 1)
        self.assertEqual(4, len(self.workers))
        for work in self.workers:
            work()
        self.assertEqual([str(number) for number in range(50)], self.done)
        self.queue.add('again', 1)
        self.assertEqual(5, len(self.workers))

    def test_it_is_bounded(self):
        for number in range(takeover.MAX_WAITING):
            self.queue.add(str(number), 1)
        self.assertRaises(exception.NoFreeConductorWorker, self.queue.add, 'more', 1)

    def test_a_conductor_that_stops_takes_no_more(self):
        self.queue.close()
        self.assertRaises(exception.NoFreeConductorWorker, self.queue.add, 'node', 1)


class SweepTest(HolderTestCase):
    def survives_sweep(self, node, owner=True):
        sweep.Sweeper(self.files, lambda row: owner).sweep(self.context)
        return self.script_path(node).exists()

    def test_the_holder_keeps_its_files(self):
        node = self.make_node()
        self.record(node)
        self.assertTrue(self.survives_sweep(node, owner=False))

    def test_anothers_files_on_shared_storage_stay(self):
        node = self.make_node()
        self.record(node, 'conductor-b')
        self.assertTrue(self.survives_sweep(node))

    def test_left_overs_go_once_machines_have_had_time_to_fetch(self):
        node = self.make_node()
        with task_manager.acquire(self.context, node.uuid) as task:
            pxe_utils.create_pxe_config(task, {'ipxe_timeout': 0}, ipxe_enabled=True)
        record = self.record(node, 'conductor-b', age=0)
        self.age_script(node, 2 * HOUR_MS)
        self.assertTrue(self.survives_sweep(node))
        boot_files.save(node, dataclasses.replace(record, stamp=record.stamp - HOUR_MS))
        self.assertFalse(self.survives_sweep(node))
        self.assertEqual([], list((self.http_root / 'pxelinux.cfg').iterdir()))

    def test_an_idle_nodes_files_go(self):
        self.assertFalse(self.survives_sweep(self.make_node('available')))

    def test_a_locked_node_is_passed_over(self):
        self.assertTrue(
            self.survives_sweep(self.make_node('available', reservation='b'))
        )

    def test_a_deleted_nodes_files_go_and_nothing_else(self):
        node = self.make_node('manageable')
        self.age_script(node, HOUR_MS)
        other = self.http_root / 'images' / 'config'
        other.parent.mkdir()
        other.touch()
        node.destroy()
        self.assertFalse(self.survives_sweep(node))
        self.assertTrue(other.exists())

    def test_only_the_rings_owner_adopts_unrecorded_files(self):
        node = self.make_node()
        for owner, expected in ((False, None), (True, 'conductor-a')):
            self.assertTrue(self.survives_sweep(node, owner))
            node.refresh()
            self.assertEqual(expected, getattr(holder.live(node), 'conductor', None))

    def test_a_later_releases_record_is_left_alone(self):
        node = self.make_node(driver_internal_info={holder.KEY: {'format': 2}})
        self.assertTrue(self.survives_sweep(node))
        node.refresh()
        self.assertEqual({'format': 2}, node.driver_internal_info[holder.KEY])

    def test_other_interfaces_files_stay(self):
        self.assertTrue(
            self.survives_sweep(self.make_node('available', boot_interface='fake'))
        )
