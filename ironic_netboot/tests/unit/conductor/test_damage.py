"""Files that are not the recorded ones, and takeovers beside a holder that returns."""

import dataclasses
import os
import pathlib
import shutil
from unittest import mock
import uuid

import ddt
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils

from ironic_netboot import holder
from ironic_netboot.compat import image_seams
from ironic_netboot.conductor import boot_files
from ironic_netboot.conductor import downloads
from ironic_netboot.conductor import sweep
from ironic_netboot.conductor import takeover
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.conductor import test_boot_files

FETCH_IMAGES = deploy_utils.fetch_images
NAMES = ('config', 'deploy_kernel', 'deploy_ramdisk')


class RealFilesTestCase(test_boot_files.HolderTestCase):
    def setUp(self):
        super().setUp()
        self.patch(deploy_utils, 'fetch_images', FETCH_IMAGES)
        image_seams.around_fetch(downloads.fetch_or_use_cache)
        self.config(force_raw_images=False)
        self.sources = self.folder / 'sources'
        self.server, self.url = self.serve(self.sources)
        self.config(group='conductor', node_locked_retry_attempts=1)
        self.queued = self.enterContext(
            mock.patch.object(takeover.TakeoverQueue, 'add')
        )

    def waiting(self, **fields):
        info = {}
        for name in NAMES[1:]:
            (self.sources / name).write_text(f'all of the {name}')
            os.utime(self.sources / name, (0, 0))
            info[name] = f'{self.url}/{name}'
        node = self.make_node('cleaning', script=None, driver_info=info, **fields)
        self.call_interface(node, 'prepare_ramdisk', {'ipa-api-url': 'http://api:6385'})
        self.set_state(node, 'clean wait')
        self.node_folder = self.script_path(node).parent
        self.whole = self.contents()
        return node

    def contents(self):
        return {each.name: each.read_text() for each in self.node_folder.iterdir()}

    def assert_made_again(self, why):
        self.assertIn(why, self.assert_refused('takeover', retry=True))
        takeover.take_over(self.files, *self.queued.call_args.args)
        self.app.get(base.URL, status=200)
        self.assertEqual(self.whole, self.contents())


@ddt.ddt
class DamageTest(RealFilesTestCase):
    @ddt.data(*((name, size) for name in NAMES for size in (0, 9)))
    @ddt.unpack
    def test_a_file_that_is_cut_short_and_keeps_its_time(self, name, size):
        self.waiting()
        path = self.node_folder / name
        before = path.stat()
        os.truncate(path, size)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assert_made_again('damaged' if name == 'config' else f'size for {name}')

    @ddt.data(shutil.copy2, shutil.copy)
    def test_a_folder_from_an_earlier_operation(self, copy):
        node = self.waiting()
        self.set_state(node, 'rescuing')
        self.write_script(
            node, f'#!ipxe\nkernel k ipa-global-request-id=req-{uuid.uuid4()}\n'
        )
        (self.node_folder / 'rescue_kernel').touch()
        self.age_script(node, test_boot_files.HOUR_MS)
        backup = shutil.copytree(self.node_folder, self.folder / 'backup')
        self.set_state(node, 'clean wait')
        shutil.rmtree(self.node_folder)
        shutil.copytree(backup, self.node_folder, copy_function=copy)
        self.assert_made_again('from another operation')

    @ddt.data(('', 0), (base.SCRIPT, 2 * test_boot_files.HOUR_MS))
    @ddt.unpack
    def test_a_record_that_has_no_digest(self, script, age):
        node = self.waiting()
        old = dataclasses.replace(holder.live(node), sizes=(), script_digest=None)
        boot_files.save(node, old)
        self.app.get(base.URL, status=200)
        self.write_script(node, script)
        self.age_script(node, age)
        self.assert_made_again('damaged, or from another')

    @ddt.data('deleted', 'refusing', 'silent')
    def test_from_the_cache_when_the_source_is(self, how):
        self.waiting()
        self.patch(downloads, '_SOURCE_PATIENCE', 0.1)
        shutil.rmtree(self.sources)
        if how != 'deleted':
            self.server.shutdown()
        if how == 'refusing':
            self.server.server_close()
        shutil.rmtree(self.node_folder)
        self.assert_made_again('does not exist')

    def test_a_script_that_a_full_disk_cut_short(self):
        node = self.waiting()
        self.write_script(node, self.whole['config'][:200])
        self.age_script(node, -1000)
        self.assert_made_again('damaged')

    def test_an_operators_edit_is_served(self):
        node = self.waiting()
        self.write_script(node, self.whole['config'].replace('text', 'text debug'))
        self.age_script(node, -1000)
        self.assertIn('text debug', self.app.get(base.URL).text)

    def test_ironics_own_downloads_never_fall_back_on_the_cache(self):
        node = self.waiting()
        shutil.rmtree(self.sources)
        self.assertRaisesRegex(
            Exception, '404', self.call_interface, node, 'prepare_ramdisk', {}
        )

    def test_instance_info_can_choose_the_interface(self):
        node = self.waiting(
            boot_interface='fake', instance_info={'boot_interface': 'ipxe'}
        )
        self.assert_refused('no-script', f'/v1/boot/{base.MAC}/other')
        self.assertIn('has no file named', self.log.output)
        self.assertNotIn('conductor', self.log.output)
        self.script_path(node).unlink()
        self.assert_made_again('does not exist')
        self.set_state(node, 'available')
        node.refresh()
        node.del_driver_internal_info(holder.KEY)
        node.save()
        sweep.Sweeper(self.files, lambda row: True).sweep(self.context)
        self.assertFalse(self.node_folder.exists())


class SlowDownloadTest(RealFilesTestCase):
    """The holder is conductor-a. It shares its http_root with the successor."""

    def take_over_while(self, node, meanwhile):
        fetch = deploy_utils.fetch_images

        def slow(*args, **kwargs):
            meanwhile()
            return fetch(*args, **kwargs)

        with mock.patch.object(deploy_utils, 'fetch_images', slow):
            takeover.take_over(
                boot_files.BootFiles('successor'), node.uuid, holder.live(node).stamp
            )
        node.refresh()
        self.assertEqual([], list(self.http_root.glob('.*')))

    def test_the_node_is_not_locked_and_its_files_stay(self):
        node, seen = self.waiting(), []

        def use_node():
            with task_manager.acquire(self.context, node.uuid):
                seen.append(self.contents())

        shutil.rmtree(self.folder / 'kernel-cache')
        self.take_over_while(node, use_node)
        self.assertEqual([self.whole] * 2, seen)
        self.assertEqual('successor', holder.live(node).conductor)

    def test_an_operation_that_has_ended_meanwhile_gets_no_files(self):
        node = self.waiting()
        self.take_over_while(
            node, lambda: self.call_interface(node, 'clean_up_ramdisk')
        )
        self.assertIsNone(holder.live(node))
        self.assertFalse(self.node_folder.exists())


class LargeSweepTest(test_boot_files.HolderTestCase):
    def test_the_links_are_read_once_however_many_nodes_were_deleted(self):
        links = self.http_root / 'pxelinux.cfg'
        links.mkdir()
        kept = self.make_node()
        (links / 'kept').symlink_to(f'../{kept.uuid}/config')
        for number in range(100):
            script = self.http_root / str(uuid.uuid4()) / 'config'
            script.parent.mkdir()
            script.touch()
            os.utime(script, (0, 0))
            (links / str(number)).symlink_to(os.path.relpath(script, links))
        glob = pathlib.Path.glob
        with mock.patch.object(
            pathlib.Path, 'glob', autospec=True, side_effect=glob
        ) as listed:
            sweep.Sweeper(self.files, lambda row: False).sweep(self.context)
        self.assertEqual(1, listed.call_args_list.count(mock.call(links, '*')))
        self.assertEqual(['kept'], os.listdir(links))
        self.assertEqual({kept.uuid, links.name}, set(os.listdir(self.http_root)))
