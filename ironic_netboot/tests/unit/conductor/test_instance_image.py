"""An instance image whose conductor is lost, fetched and converted by Ironic itself."""

import hashlib
import os
import pathlib
import shutil
from unittest import mock

import ddt
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils

from ironic_netboot.compat import image_seams
from ironic_netboot.conductor import downloads
from ironic_netboot.conductor import image_record
from ironic_netboot.conductor import image_sweep
from ironic_netboot.conductor import instance_image
from ironic_netboot.conductor import verdicts
from ironic_netboot.lab import process
from ironic_netboot.tests.unit.conductor import agent_base

FETCH_IMAGES = deploy_utils.fetch_images
# An empty partition table, without which Ironic refuses a raw image.
DISK = bytes(446) + bytes.fromhex('800000008300000001000000ff070000').ljust(64, b'\0')
DISK = (DISK + b'\x55\xaa').ljust(1024 * 1024, b'x')


@ddt.ddt
class InstanceImageTest(agent_base.AgentTestCase):
    # Ironic's base class would keep it from running qemu-img.
    block_execute = False

    def setUp(self):
        super().setUp()
        self.patch(deploy_utils, 'fetch_images', FETCH_IMAGES)
        image_seams.around_fetch(downloads.fetch_or_use_cache)
        self.config(force_raw_images=True)
        self.config(group='agent', image_download_source='local')
        self.sources, url = self.serve(self.folder / 'sources')
        raw, self.qcow2 = self.folder / 'raw', self.folder / 'sources' / 'disk.qcow2'
        raw.write_bytes(DISK)
        process.run('qemu-img', 'convert', '-O', 'qcow2', raw, self.qcow2)
        self.source = {
            'image_source': f'{url}/disk.qcow2',
            'image_checksum': hashlib.sha256(self.qcow2.read_bytes()).hexdigest(),
        }
        self.verdict = self.enterContext(mock.patch.object(verdicts, 'settled'))
        self.verdict.return_value = verdicts.Finding(verdicts.Verdict.GONE)
        self.config(group='deploy', http_url=self.serve(self.http_root)[1])

    def prepared_elsewhere(self, step, keep_cache=False):
        """Return a waiting node whose image the conductor "lost" has converted."""
        node = self.at_step('wait call-back', step, instance_info=dict(self.source))
        own_url = image_seams.CONF.deploy.http_url
        self.config(group='deploy', http_url=self.serve(self.http_root)[1])
        with task_manager.acquire(self.context, node.uuid) as task:
            task.node.instance_info = instance_image.InstanceImages(
                'lost'
            ).around_preparation(
                task,
                lambda: deploy_utils.build_instance_info_for_deploy.__wrapped__(task),
            )
            task.node.save()
        self.config(group='deploy', http_url=own_url)
        node.refresh()
        deploy_utils.destroy_http_instance_images(node)
        if not keep_cache:
            shutil.rmtree(self.folder / 'image-cache')
        self.assertEqual('raw', node.instance_info['image_disk_format'])
        return node

    def heartbeat(self, node, error=None):
        failed = {
            'command_name': 'execute_deploy_step',
            'command_status': 'FAILED',
            'command_error': {'type': error, 'details': 'it broke'},
        }
        self.agent.get_commands_status.return_value = [failed] if error else []
        with task_manager.acquire(self.context, node.uuid, shared=True) as task:
            task.driver.deploy.heartbeat(task, 'http://agent:9999', '13.0')
        node.refresh()

    def served(self, node):
        return pathlib.Path(image_seams.served_folder(), node.uuid)

    def assert_agent_was_sent_here(self, node):
        self.assertEqual(
            ('wait call-back', None), (node.provision_state, node.last_error)
        )
        image = self.agent.execute_deploy_step.call_args.args[0]['args']['image_info']
        self.assertEqual([image_seams.served_url(node.uuid)], image['urls'])
        self.assertEqual(DISK, self.served(node).read_bytes())
        self.assertEqual(hashlib.sha256(DISK).hexdigest(), image['os_hash_value'])
        return image

    def test_before_the_agent_gets_its_url_and_with_no_lock(self):
        self.config(
            group='deploy',
            image_server_auth_strategy='http_basic',
            image_server_user='me',
            image_server_password='secret',
        )
        node = self.prepared_elsewhere('deploy')
        locks, convert = [], deploy_utils.cache_instance_image

        def watch(*args, **kwargs):
            locks.append(self.dbapi.get_node_by_id(node.id).reservation)
            return convert(*args, **kwargs)

        with mock.patch.object(deploy_utils, 'cache_instance_image', watch):
            self.heartbeat(node)
        image = self.assert_agent_was_sent_here(node)
        self.assertEqual('secret', image['image_server_password'])
        self.assertEqual([None], locks)
        self.assertIn('took over the instance image from lost', self.history(node)[0])

    @ddt.data('CommandExecutionError', 'ImageDownloadError', 'ImageChecksumError')
    def test_after_the_agents_download_failed(self, error):
        node = self.prepared_elsewhere('write_image')
        self.heartbeat(node, error)
        self.assert_agent_was_sent_here(node)
        self.assertEqual('write_image', node.deploy_step['step'])

    def test_a_busy_holder_keeps_the_image(self):
        self.verdict.return_value = verdicts.Finding(verdicts.Verdict.BUSY)
        node = self.prepared_elsewhere('deploy')
        self.heartbeat(node)
        self.assertEqual('lost', image_record.current(node).conductor)
        self.assertFalse(self.served(node).exists())

    def test_a_bad_disk_fails_at_once(self):
        node = self.prepared_elsewhere('write_image')
        self.heartbeat(node, 'ImageWriteError')
        self.assertEqual('deploy failed', node.provision_state)
        self.assertNotIn(image_record.KEY, node.driver_internal_info)

    def test_a_download_that_keeps_failing_ends_with_the_agents_error(self):
        node = self.prepared_elsewhere('write_image')
        for _ in range(instance_image.MAX_FAILURES + 1):
            self.assertEqual('wait call-back', node.provision_state)
            self.heartbeat(node, 'ImageDownloadError')
        self.assertIn('it broke', node.last_error)

    def test_from_the_cache_when_the_source_is_gone(self):
        node = self.prepared_elsewhere('deploy', keep_cache=True)
        self.sources.shutdown()
        self.sources.server_close()
        self.heartbeat(node)
        self.assert_agent_was_sent_here(node)

    def test_a_damaged_copy_in_the_cache_is_fetched_again(self):
        node = self.prepared_elsewhere('deploy', keep_cache=True)
        [cached] = (self.folder / 'image-cache').iterdir()
        os.truncate(cached, len(DISK) // 2)
        self.heartbeat(node)
        self.assert_agent_was_sent_here(node)

    def test_a_source_that_has_changed_is_never_deployed(self):
        node = self.prepared_elsewhere('deploy')
        self.qcow2.write_bytes(self.qcow2.read_bytes().replace(b'xxxx', b'yyyy', 1))
        self.heartbeat(node)
        self.agent.execute_deploy_step.assert_not_called()
        self.assertIn('failed to take over the instance image', self.history(node)[0])

    def test_an_abort_during_the_download_stands(self):
        node = self.prepared_elsewhere('deploy')
        convert = deploy_utils.cache_instance_image

        def abort(*args, **kwargs):
            with task_manager.acquire(self.context, node.uuid) as task:
                task.process_event('fail')
            return convert(*args, **kwargs)

        with mock.patch.object(deploy_utils, 'cache_instance_image', abort):
            self.heartbeat(node)
        self.assertEqual('deploy failed', node.provision_state)
        self.agent.execute_deploy_step.assert_not_called()
        image_sweep.sweep(self.context)
        self.assertEqual([], os.listdir(image_seams.served_folder()))
        self.assertEqual([], os.listdir(self.folder / 'images'))

    def test_the_sweep_keeps_an_image_that_is_in_use(self):
        node = self.prepared_elsewhere('deploy')
        self.heartbeat(node)
        image_sweep.sweep(self.context)
        self.assertTrue(self.served(node).exists())

    def test_it_can_be_turned_off(self):
        self.config(group='netboot', enable_takeover=False)
        node = self.prepared_elsewhere('write_image')
        self.heartbeat(node, 'ImageDownloadError')
        self.assertEqual('deploy failed', node.provision_state)

    def test_the_agent_gives_up_soon_unless_the_operator_says_otherwise(self):
        node = self.prepared_elsewhere('deploy')
        timeout, retries = (
            f'ipa-image-download-connection-{each}' for each in ('timeout', 'retries')
        )
        self.assertNotIn(timeout, deploy_utils.build_agent_options(node))
        self.config(rpc_transport='json-rpc')
        self.config(group='netboot', stall_timeout=10)
        options = deploy_utils.build_agent_options(node)
        self.assertEqual(('10', '0'), (options[timeout], options[retries]))
        self.config(group='pxe', kernel_append_params=f'{timeout}=99')
        self.assertNotIn(timeout, deploy_utils.build_agent_options(node))
        image_record.drop(node)
        self.assertNotIn(retries, deploy_utils.build_agent_options(node))

    @ddt.data(('deploy', 'conductor-a'), ('write_image', 'lost'))
    @ddt.unpack
    def test_a_drain_moves_it_unless_the_agent_is_fetching_it(self, step, server):
        node = self.prepared_elsewhere(step)
        instance_image.InstanceImages('conductor-a').take_over_ahead(node.uuid)
        node.refresh()
        self.assertEqual(server, image_record.current(node).conductor)
        self.assertEqual(step == 'deploy', self.served(node).exists())
