import threading
from unittest import mock

from ironic import objects
from ironic.common import exception
from ironic.conductor import task_manager
from ironic.drivers.modules import ipxe
import oslo_messaging

from ironic_netboot.tests.unit import base


class GetBootConfigTest(base.TestCase):
    def assert_raises(self, kind, node, name='boot.ipxe'):
        wrapper = self.assertRaises(
            oslo_messaging.ExpectedException,
            self.manager.get_boot_config,
            *(self.context, node.uuid, name),
        )
        self.assertIs(kind, wrapper.exc_info[0])

    def test_it_only_reads(self):
        node = self.make_node(reservation='another-conductor')
        validate = self.enterContext(mock.patch.object(ipxe.iPXEBoot, 'validate'))
        start = self.enterContext(mock.patch.object(threading.Thread, 'start'))

        script = self.manager.get_boot_config(self.context, node.id, 'boot.ipxe')

        self.assertEqual(base.SCRIPT, script)
        validate.assert_not_called()
        start.assert_not_called()
        node.refresh()
        self.assertEqual('another-conductor', node.reservation)

    def test_the_interface_sees_the_node_as_ironic_loads_it(self):
        seen = []
        self.enterContext(
            mock.patch.object(
                ipxe.iPXEBoot,
                'get_boot_config',
                lambda boot, task, name: seen.append(task.node) or base.SCRIPT,
            )
        )
        node = self.make_node()
        for traits in ([], ['CUSTOM_A', 'CUSTOM_B']):
            objects.TraitList.create(self.context, node.id, traits)
            self.manager.get_boot_config(self.context, node.uuid, 'boot.ipxe')
            with task_manager.acquire(self.context, node.uuid, shared=True) as stock:
                self.assertEqual(stock.node.as_dict(), seen[-1].as_dict())
            self.assertEqual(traits, seen[-1].traits.get_trait_names())

    def test_a_deleted_node(self):
        node = self.make_node()
        node.destroy()
        self.assert_raises(exception.NodeNotFound, node)

    def test_the_name_never_becomes_a_path(self):
        node = self.make_node()
        for name in ('config', '../boot.ipxe', str(self.script_path(node))):
            self.assert_raises(exception.NotFound, node, name)

    def test_other_interfaces_do_not_support_it(self):
        node = self.make_node(boot_interface='fake')
        self.assert_raises(exception.UnsupportedDriverExtension, node)
