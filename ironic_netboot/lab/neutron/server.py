"""Neutron's server processes, with their database and message queue."""

from collections.abc import Iterator
import contextlib
import dataclasses
import os
import pathlib
import sys

from ironic_netboot.lab import host as ini
from ironic_netboot.lab import keystone
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab import wsgi
from ironic_netboot.lab.network import Endpoint
from ironic_netboot.lab.neutron import rootwrap

# Each has VLANs and a flat network. The first is for tenants' networks.
PHYSICAL_NETWORKS = tuple(f'physnet{number}' for number in range(4))
# The mechanism driver's dynamic VLANs.
_RACK = 'rack:2000:2099'
_APPLICATION = 'neutron.wsgi.api'

_DEFAULTS: ini.Settings = {
    'DEFAULT': {
        'core_plugin': 'ml2',
        # The DNS extension needs routers.
        'service_plugins': 'router,segments',
        # Only there does the RPC server say that it is ready.
        'default_log_levels': 'neutron.service=DEBUG,stevedore=WARN',
        'auth_strategy': 'noauth',
        'api_paste_config': rootwrap.STOCK_ETC / 'api-paste.ini',
        'notify_nova_on_port_status_changes': False,
        'notify_nova_on_port_data_changes': False,
        'allow_automatic_dhcp_failover': False,
        'rpc_workers': 1,
        'rpc_state_report_workers': 0,
    },
    'ml2': {
        'type_drivers': 'flat,vlan,vxlan',
        'project_network_types': 'vlan',
        'mechanism_drivers': 'lab',
        'extension_drivers': 'dns',
    },
    'ml2_type_vlan': {
        'network_vlan_ranges': ','.join(
            [f'{PHYSICAL_NETWORKS[0]}:1000:1199', *PHYSICAL_NETWORKS[1:], _RACK]
        )
    },
    'ml2_type_vxlan': {'vni_ranges': '5000:5099'},
    'quotas': {'quota_driver': 'neutron.db.quota.driver_null.DbQuotaDriverNull'},
}


@dataclasses.dataclass(frozen=True)
class Server:
    #: An API that asks for no token.
    url: str
    transport_url: str
    database: servers.MariaDB
    #: The API behind Keystone, if there is one.
    public_url: str | None = None


def _register_mechanism_driver(folder: pathlib.Path) -> pathlib.Path:
    """ML2 loads only entry points, and the product should not have this one."""
    metadata = folder / 'plugins/lab-0.dist-info'
    metadata.mkdir(parents=True)
    (metadata / 'METADATA').write_text('Name: lab\nVersion: 0\n')
    (metadata / 'entry_points.txt').write_text(
        '[neutron.ml2.mechanism_drivers]\n'
        'lab = ironic_netboot.lab.neutron.mechanism:Bridges\n'
    )
    return metadata.parent


def _guarded_api(
    folder: pathlib.Path,
    env: dict[str, str],
    settings: ini.Settings,
    identity: keystone.Keystone,
) -> tuple[process.Process, Endpoint]:
    """Return a second API on the same database, with Keystone and stock policy."""
    endpoint = Endpoint('127.0.0.1')
    user = identity.add_service('neutron', 'network', endpoint.url)
    own: ini.Settings = {
        'DEFAULT': {'auth_strategy': 'keystone'},
        'keystone_authtoken': user.authtoken_settings(),
        'oslo_policy': {'policy_file': None},
    }
    # In a folder of its own, where it does not find the other's policy.yaml.
    config = folder / 'guarded/neutron.conf'
    config.parent.mkdir()
    config.write_text(ini.render(ini.merge(settings, own)))
    env = env | {'OS_NEUTRON_CONFIG_FILES': str(config)}
    command = wsgi.command(_APPLICATION, endpoint.port)
    return process.Process('guarded-api', command, folder, env), endpoint


@contextlib.contextmanager
def run(
    folder: pathlib.Path,
    settings: ini.Settings,
    identity: keystone.Keystone | None = None,
) -> Iterator[Server]:
    config = folder / 'neutron.conf'
    endpoint = Endpoint('127.0.0.1')
    python_path = [str(_register_mechanism_driver(folder)), os.getenv('PYTHONPATH')]
    env = {
        'PYTHONPATH': os.pathsep.join(filter(None, python_path)),
        'OS_NEUTRON_CONFIG_FILES': str(config),
        # The API elects its first worker by a file in there.
        'TMPDIR': str(folder),
        # For the cache of entry points, which would get a file for each lab.
        'XDG_CACHE_HOME': str(folder),
    }
    with contextlib.ExitStack() as stack:

        def start(name: str, *command: process.Argument) -> process.Process:
            return stack.enter_context(process.Process(name, command, folder, env))

        database = stack.enter_context(servers.MariaDB(folder))
        env['DATABASE'] = database.url
        schema = start('schema', sys.executable, '-m', f'{__package__}.schema')
        transport_url = stack.enter_context(servers.rabbitmq(folder))
        schema.wait_until(lambda: 'done' in schema.log().split(), 'it made the tables')

        # Ironic binds ports as a service, and without Keystone nobody is one.
        policy = folder / 'policy.yaml'
        policy.write_text('service_api: "@"\n')
        own: ini.Settings = {
            'DEFAULT': {'state_path': folder, 'transport_url': transport_url},
            'database': {'connection': database.url},
            'oslo_concurrency': {'lock_path': folder},
            'oslo_policy': {'policy_file': policy},
        }
        merged = ini.merge(_DEFAULTS, own, settings)
        config.write_text(ini.render(merged))
        api = start('api', *wsgi.command(_APPLICATION, endpoint.port))
        rpc = start('rpc', process.require_program('neutron-rpc-server', 'neutron'))
        if merged['DEFAULT']['allow_automatic_dhcp_failover']:
            program = process.require_program('neutron-periodic-workers', 'neutron')
            start('periodic', program)
        public_url = None
        if identity:
            guarded, public = _guarded_api(folder, env, merged, identity)
            stack.enter_context(guarded).wait_until(public.accepts, 'it listened')
            public_url = public.url
        api.wait_until(endpoint.accepts, 'it listened')
        rpc.wait_until(lambda: 'start finished' in rpc.log(), 'it listened')
        yield Server(endpoint.url, transport_url, database, public_url)
