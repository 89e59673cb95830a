"""What a takeover makes, and what it leaves alone."""

import json
import re
import uuid

from ironic_netboot import holder
from ironic_netboot.lab import client
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import base

KINDS = [*client.WAIT_STATE_OF, 'ramdisk', 'disk', 'iscsi']
SETTINGS = {
    'DEFAULT': {
        'enabled_hardware_types': 'manual-management,redfish',
        'enabled_management_interfaces': 'noop,redfish',
        'enabled_power_interfaces': 'fake,redfish',
        'enabled_storage_interfaces': 'noop,external',
    },
    'conductor': {'sync_local_state_interval': 0},
    'deploy': {'fast_track': True},
    'inspector': {'extra_kernel_params': 'site=one', 'force_dhcp': True},
    'netboot': {'extra_states': 'active'},
    'pxe': {'enable_netboot_fallback': True},
}


class EveryOperationTest(base.ClusterTestCase):
    @classmethod
    def images(cls, name):
        if not hasattr(cls, 'shared_images'):
            cls.shared_images = super().images('shared')
        return cls.shared_images

    def start_bmc(self):
        """Run sushy-tools' Redfish emulator, whose log lists every call."""
        self.systems = {kind: str(uuid.uuid4()) for kind in KINDS}
        systems = [
            {'uuid': system, 'name': kind, 'power_state': 'Off', 'nics': []}
            for kind, system in self.systems.items()
        ]
        config = self.cluster.folder / 'bmc.conf'
        config.write_text(
            f'SUSHY_EMULATOR_FAKE_SYSTEMS = {systems!r}\n'
            f'SUSHY_EMULATOR_STATE_DIR = {str(self.cluster.folder / "bmc")!r}\n'
        )
        self.bmc_at = network.Endpoint('127.0.0.1')
        command = [process.require_program('sushy-emulator', 'sushy-tools'), '--fake']
        command += ['--config', config, '-i', self.bmc_at.host, '-p', self.bmc_at.port]
        self.bmc = self.enterContext(
            process.Process('bmc', command, self.cluster.folder)
        )
        self.bmc.wait_until(self.bmc_at.accepts, 'it listened')

    def prepare(self, kind, owner, **fields):
        api = self.api()
        storage = 'external' if kind == 'iscsi' else 'noop'
        node = self.enrol(owner, storage_interface=storage, **fields)
        if kind == 'ramdisk':
            api.deploy_ramdisk(node)
        elif kind == 'disk':
            api.adopt(node)
        elif kind == 'iscsi':
            api.update(node, {'properties/capabilities': 'iscsi_boot:True'})
            of_node = {'node_uuid': node.uuid}
            initiator = {'type': 'iqn', 'connector_id': f'iqn.2020-01.lab:{node.name}'}
            api.request('POST', 'volume/connectors', of_node | initiator)
            target = {
                'target_iqn': 'iqn.x',
                'target_lun': 1,
                'target_portal': '192.0.2.1',
            }
            volume = {'volume_type': 'iscsi', 'boot_index': 0, 'volume_id': node.name}
            api.request(
                'POST', 'volume/targets', of_node | volume | {'properties': target}
            )
            api.move(node, 'provide', 'available')
            api.move(node, 'active', 'active')
        else:
            api.begin(node, kind)
        return node

    def prepare_with_bmc(self, kind):
        bmc = {
            'redfish_address': self.bmc_at.url,
            'redfish_system_id': f'/redfish/v1/Systems/{self.systems[kind]}',
            'redfish_auth_type': 'basic',
        }
        return self.prepare(kind, self.victim, driver='redfish', driver_info=bmc)

    def stored(self, node):
        """What the database has on the node, but for the holder record."""
        with self.cluster.database.connect() as database, database.cursor() as cursor:
            cursor.execute(
                'SELECT driver_internal_info, provision_state, provision_updated_at, '
                'power_state, last_error, instance_info FROM nodes WHERE uuid = %s',
                [node.uuid],
            )
            info, *rest = cursor.fetchone()
        return {**json.loads(info), holder.KEY: None}, rest

    def anonymous(self, node, script):
        script = script.replace(node.uuid, 'UUID').replace(node.name, 'NAME')
        return re.sub(r'req-[0-9a-f-]{36}', 'REQUEST', script)

    def files(self, node):
        folder = self.survivor.script_path(node.uuid).parent
        return sorted(path.name for path in folder.iterdir())

    def test_it_makes_what_the_conductor_would_and_calls_no_bmc(self):
        self.make_cluster(settings=SETTINGS).start(host.COMBINED, host.COMBINED)
        self.survivor, self.victim = self.cluster.hosts
        self.wait_for_ring(self.victim)
        self.start_bmc()
        # Ironic cannot safely fill its cache from several threads, so fill it now.
        self.waiting_node(self.victim)
        nodes = base.in_parallel(self.prepare_with_bmc, KINDS)
        twins = [self.prepare(kind, self.survivor) for kind in KINDS]
        # As the agent does: this gives the node its token.
        self.api().request('GET', f'lookup?addresses={nodes[1].mac}')
        before = [self.stored(node) for node in nodes]
        self.assertIn('agent_secret_token', before[1][0])
        request_ids = [re.findall(r'req-\S+', self.ask(node).text) for node in nodes]
        self.victim.kill()
        bmc_calls = self.bmc.log()
        self.assertIn('ComputerSystem.Reset', bmc_calls)

        answers = base.in_parallel(self.ask_patiently, nodes)

        for kind, node, twin, answer in zip(KINDS, nodes, twins, answers, strict=True):
            with self.subTest(kind):
                self.assertEqual(200, answer.status_code, self.api().takeovers(node))
                self.assertEqual(1, len(self.api().takeovers(node)))
                self.assertEqual(
                    self.anonymous(twin, self.ask(twin).text),
                    self.anonymous(node, answer.text),
                )
                self.assertEqual(self.files(twin), self.files(node))
        self.assertEqual(request_ids, [re.findall(r'req-\S+', a.text) for a in answers])
        self.assertEqual(before, [self.stored(node) for node in nodes])
        self.assertEqual(bmc_calls, self.bmc.log())


class NoScriptTest(base.ClusterTestCase):
    """The gate is open, and the nodes are ones that rightly have no script."""

    @classmethod
    def setUpClass(cls):
        settings = {
            'api': {'restrict_boot_config': False},
            'inspector': {'require_managed_boot': False},
        }
        cls.make_cluster(settings=settings).start(host.COMBINED, host.CONDUCTOR)
        cls.first, cls.second = cls.cluster.hosts
        cls.wait_for_ring(cls.second)

    def test_the_plain_404_needs_no_conductor(self):
        no_images = {'deploy_kernel': None, 'deploy_ramdisk': None}
        unmanaged = self.waiting_node(self.second, driver_info=no_images)
        on_disk = self.enrol(self.second)
        self.api().adopt(on_disk)
        self.second.freeze()
        self.addCleanup(self.second.thaw)
        for node in (unmanaged, on_disk):
            self.assert_refused(node, 'no-script')
            self.assertEqual([], self.api().takeovers(node))
            self.assertFalse(self.first.script_path(node.uuid).exists())

    def test_an_available_node_with_a_left_over_file(self):
        node = self.waiting_node(self.first)
        path = self.first.script_path(node.uuid)
        script = path.read_text()
        self.api().abort(node, 'inspect failed')
        self.api().move(node, 'provide', 'available')
        path.parent.mkdir(exist_ok=True)
        path.write_text(script)
        self.assert_refused(node, 'no-script')
