"""Ironic's real API, database and conductor manager, in the test's process."""

import logging
import pathlib

import fixtures
import futurist
import hypothesis
from ironic import objects
from ironic.api import app as ironic_app
from ironic.common import driver_factory
from ironic.common import rpc
from ironic.tests.unit.db import base as db_base
from ironic.tests.unit.objects import utils as object_utils
from oslo_utils import uuidutils
import webtest

from ironic_netboot import trail
from ironic_netboot.conductor import manager
from ironic_netboot.serving import takeover_offers

MAC = '52:54:00:ab:cd:01'
URL = f'/v1/boot/{MAC}/boot.ipxe'
SCRIPT = '#!ipxe\nkernel http://192.0.2.1/kernel\nboot\n'

_NO_DEPRECATIONS = {'action': 'ignore', 'category': DeprecationWarning}

seeded = hypothesis.settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(hypothesis.HealthCheck),
)


class TestCase(db_base.DbTestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.http_root = self.folder / 'http'
        self.http_root.mkdir()
        self.config(
            auth_strategy='noauth',
            rpc_transport='none',
            host='conductor-a',
            enabled_boot_interfaces=['ipxe', 'http-ipxe', 'pxe', 'http', 'fake'],
        )
        self.config(group='dhcp', dhcp_provider='none')
        self.config(group='api', middleware=['netboot'])
        # So that a served script equals its file. test_ipxe_guard turns it on.
        self.config(group='netboot', stall_timeout=0)
        self.config(
            group='deploy', http_root=str(self.http_root), http_url='http://files:8080'
        )
        self.config(
            group='pxe',
            ipxe_config_api_root_url='http://api:6385',
            tftp_root=str(self.folder / 'tftp'),
            tftp_master_path=str(self.folder / 'kernel-cache'),
            images_path=str(self.folder / 'images'),
            instance_master_path=str(self.folder / 'image-cache'),
        )
        # Alembic, in Ironic's database fixture, turns off the loggers that exist.
        for name in list(logging.root.manager.loggerDict):
            if name.startswith('ironic_netboot'):
                logging.getLogger(name).disabled = False
        self.patch(logging.getLogger('ironic_netboot'), 'propagate', False)
        # Ironic's own, on every load of a node.
        self.useFixture(fixtures.WarningsFilter([_NO_DEPRECATIONS]))
        self.log = self.useFixture(
            fixtures.FakeLogger(
                'ironic_netboot', format='%(levelname)s %(message)s', level=20
            )
        )
        # The database is one connection, which only the test's thread may use.
        self.trail = trail.Writer()
        self.patch(self.trail, '_schedule', lambda: None)
        self.patch(trail, 'WRITER', self.trail)
        self.manager = manager.NetbootConductorManager('conductor-a')
        self.manager.prepare_host()
        self.useFixture(fixtures.MockPatchObject(rpc, 'GLOBAL_MANAGER', self.manager))
        self.register_conductor('conductor-a')
        driver_factory.hardware_types()

    def register_conductor(self, name):
        conductor = objects.Conductor.register(
            self.context, name, ['fake-hardware'], ''
        )
        interface = {
            'interface_type': 'boot',
            'interface_name': 'ipxe',
            'default': True,
        }
        conductor.register_hardware_interfaces(
            [{'hardware_type': 'fake-hardware', **interface}]
        )

    def make_app(self):
        app = ironic_app.VersionSelectorApplication()
        return webtest.TestApp(
            app, extra_environ={'REMOTE_ADDR': '192.0.2.9'}, lint=False
        )

    def make_node(self, state='clean wait', script=SCRIPT, mac=MAC, **fields):
        fields = {'boot_interface': 'ipxe', 'uuid': uuidutils.generate_uuid()} | fields
        node = object_utils.create_test_node(
            self.context, driver='fake-hardware', provision_state=state, **fields
        )
        self.add_port(node, mac)
        if script is not None:
            self.write_script(node, script)
        return node

    def add_port(self, node, mac):
        object_utils.create_test_port(
            self.context, node_id=node.id, address=mac, uuid=uuidutils.generate_uuid()
        )

    def script_path(self, node):
        return self.http_root / node.uuid / 'config'

    def write_script(self, node, script):
        path = self.script_path(node)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(script if isinstance(script, bytes) else script.encode())

    def set_state(self, node, state):
        node.provision_state = state
        node.save()


class _InlineExecutor(futurist.SynchronousExecutor):
    def __init__(self, *args):
        super().__init__()


class ApiTestCase(TestCase):
    def setUp(self):
        super().setUp()
        # Takeovers are then offered before the request returns.
        self.patch(takeover_offers.futures, 'ThreadPoolExecutor', _InlineExecutor)
        self.app = self.make_app()

    def assert_refused(self, reason, url=URL, method='GET', retry=False, **request):
        """Check for the one 404 and its one log line, and return the line."""
        self.log.reset_output()
        response = self.app.request(url, method=method, status=404, **request)
        retry_after = response.headers.pop('Retry-After', None)
        self.assertIn(retry_after, [str(n) for n in range(1, 11)] if retry else [None])
        self.assertEqual(
            (
                b'' if method == 'HEAD' else b'Not Found\n',
                {
                    'Content-Type': 'text/plain; charset=UTF-8',
                    'Content-Length': '10',
                    'Cache-Control': 'no-store',
                    'X-Content-Type-Options': 'nosniff',
                },
            ),
            (response.body, dict(response.headers)),
        )
        [line] = self.log.output.splitlines()
        self.assertIn(f'({reason}): ', line)
        return line
