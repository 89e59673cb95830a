"""A second boot format needs one module and one row, and nothing else."""

import os
import pathlib
import shutil
import sys
import types
from unittest import mock

from ironic.drivers.modules import pxe

from ironic_netboot import holder
from ironic_netboot.conductor import sweep
from ironic_netboot.conductor import takeover
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import script_file
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.conductor import test_boot_files

ROW = formats.BootFormat(
    file_name='toy.cfg',
    suffix='.cfg',
    title='a toy file',
    interfaces={'pxe': 'ironic.drivers.modules.pxe:PXEBoot'},
    module='toy_config',
)
URL = f'/v1/boot/{base.MAC}/toy.cfg'


def script_path(node_uuid):
    return os.path.join(CONF.pxe.tftp_root, node_uuid, 'config')


def check(text):
    if 'broken' in text:
        raise script_file.InvalidScript('it says so')
    return text


def write_script(task, record):
    path = pathlib.Path(script_path(task.node.uuid))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('made again\n')
    return True


MODULE = types.SimpleNamespace(
    files_root=lambda: CONF.pxe.tftp_root,
    script_path=script_path,
    get_boot_config=lambda boot, task, name: script_file.read(
        script_path(task.node.uuid), check
    ),
    check=check,
    boots_agent=lambda node_uuid: True,
    images=lambda task, record: [],
    write_script=write_script,
    remove=lambda task: shutil.rmtree(
        os.path.dirname(script_path(task.node.uuid)), ignore_errors=True
    ),
    downloads=lambda script: [],
)


class SecondFormatTest(test_boot_files.HolderTestCase):
    def setUp(self):
        self.patch(formats, 'FORMATS', [*formats.FORMATS, ROW])
        name = f'{formats.__package__}.{ROW.module}'
        sys.modules[name] = MODULE
        self.addCleanup(sys.modules.pop, name)
        # The manager adds to Ironic's class, which other tests need as it was.
        self.addCleanup(self.restore_class, set(vars(pxe.PXEBoot)))
        super().setUp()
        self.node = self.make_node('cleaning', script=None, boot_interface='pxe')
        self.call_interface(self.node, 'prepare_ramdisk', {})
        self.set_state(self.node, 'clean wait')
        self.path = pathlib.Path(script_path(self.node.uuid))

    def restore_class(self, own_names):
        for name in set(vars(pxe.PXEBoot)) - own_names:
            delattr(pxe.PXEBoot, name)

    def test_it_is_recorded_and_served_under_its_own_name(self):
        self.assertEqual('conductor-a', holder.live(self.node).conductor)
        self.assertEqual(self.path.read_text(), self.app.get(URL).text)
        self.assert_refused('no-script', base.URL)

    def test_its_own_check_applies(self):
        self.path.write_text('broken\n')
        self.assertIn('it says so', self.assert_refused('invalid-script', URL))

    def test_it_is_taken_over(self):
        self.path.unlink()
        with mock.patch.object(takeover.TakeoverQueue, 'add') as queued:
            self.assert_refused('takeover', URL, retry=True)
        takeover.take_over(self.files, *queued.call_args.args)
        self.assertEqual('made again\n', self.app.get(URL).text)

    def test_it_is_swept(self):
        self.set_state(self.node, 'available')
        self.node.del_driver_internal_info(holder.KEY)
        self.node.save()
        sweep.Sweeper(self.files, lambda row: True).sweep(self.context)
        self.assertFalse(self.path.exists())
