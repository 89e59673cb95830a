"""``ironic-netboot check`` on real sites, healthy and broken.

A run takes seconds, so most tests break several things that do not touch.
"""

import copy
import itertools
import json
import os
import subprocess

import bcrypt
import ddt
import sqlalchemy as sa

from ironic_netboot.diagnostics.checks import kea_needs
from ironic_netboot.diagnostics.checks import report
from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base
from ironic_netboot.tests.functional.kea import kea_base

SUCCESS, WARNING, FAILURE = 0, 1, 2
SECRET = 'hunter2'
_NUMBERS = itertools.count()
RELEASED_CHECKS = {
    *('Middleware', 'Root URLs', 'Conductors', 'State gate', 'Root script'),
    *('Fallback script', 'Loaders', 'Kea servers', 'Kea host database'),
}


class CheckTestCase(base.ClusterTestCase):
    def run_check(self, settings=None, *flags, timeout=60):
        """Check the first host's configuration, with ``settings`` over it."""
        edited = host.Host(self.cluster.folder / f'check{next(_NUMBERS)}', 0, '')
        edited.configure(self.cluster.hosts[0].settings, settings or {})
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        flags += ('--config-file', edited.config_path, '--timeout', str(timeout))
        done = subprocess.run(
            [program, 'check', *flags],
            env={k: v for k, v in os.environ.items() if not k.startswith('OS_')},
            capture_output=True,
            text=True,
        )
        self.assertEqual('', done.stderr)
        self.assertNotIn(SECRET, done.stdout)
        return done

    def check(self, settings=None, **arguments):
        done = self.run_check(settings, '--json', **arguments)
        self.report = {
            each['check']: (each['result'], each['details'])
            for each in json.loads(done.stdout)['checks']
        }
        self.assertEqual(list(report._CHECKS), list(self.report))
        self.assertLessEqual(RELEASED_CHECKS, set(self.report))
        self.assertEqual(max(code for code, _ in self.report.values()), done.returncode)

    def assert_problems(self, expected):
        """These checks, and no others, have something against the site."""
        found = {name: code for name, (code, _) in self.report.items() if code}
        self.assertEqual(expected, found, self.report)

    def assert_says(self, check, cause, fix=None):
        lines = self.report[check][1].splitlines()
        matching = [line for line in lines if cause in line.partition(' Fix: ')[0]]
        self.assertTrue(matching, f'{cause!r} is not in {lines}')
        if fix:
            self.assertIn(fix, matching[0].partition(' Fix: ')[2])


class SiteTest(CheckTestCase):
    """JSON-RPC, MariaDB, TFTP, and Kea as the provider."""

    @classmethod
    def setUpClass(cls):
        settings = {
            'netboot': {'extra_states': 'active'},
            'kea': {'timeout': 60},
        }
        cls.cluster = cls.enterClassContext(site.isolated_cluster(settings=settings))
        cls.host = cls.cluster.add_host()
        site.add_fallback(cls.host)
        site.start_kea_provider(cls.cluster)
        cls.cluster.start(host.COMBINED)
        cls.gateway = cls.cluster.network.gateway
        cls.loaders = cls.cluster.folder / 'host0' / 'http'

    def start_host(self, program, settings):
        member = self.cluster.add_host(settings)
        self.addCleanup(self.forget, member)
        self.addCleanup(member.kill)
        member.start(program)
        return member

    def in_database(self, *statement):
        with self.cluster.database.connect() as link, link.cursor() as cursor:
            cursor.execute(*statement)

    def forget(self, member):
        self.in_database(
            'UPDATE conductors SET online = 0 WHERE hostname = %s', [member.name]
        )

    def hide(self, *paths):
        for path in paths:
            hidden = path.rename(path.with_suffix('.hidden'))
            self.addCleanup(hidden.rename, path)

    def proxy(self, rules, tls=False):
        endpoint = network.Endpoint(self.gateway)
        listen = f'listen {endpoint};'
        if tls:
            cert, key = self.make_certificate(self.gateway)
            listen = (
                f'listen {endpoint} ssl; '
                f'ssl_certificate {cert}; ssl_certificate_key {key};'
            )
        name = f'proxy{endpoint.port}'
        server = servers.nginx(
            name, self.cluster.folder, f'{listen} location / {{ {rules} }}'
        )
        self.enterContext(server).wait_until(endpoint.accepts, 'it listened')
        return f'{"https" if tls else "http"}://{endpoint}'

    def test_a_healthy_site_passes(self):
        done = self.run_check()

        self.assertEqual(SUCCESS, done.returncode, done.stdout)
        self.assertEqual(len(report._CHECKS), done.stdout.count('| Result: Success'))
        self.assertTrue(done.stdout.endswith(' 0 failed, 0 not checked.\n'))
        self.assertIn(f'With the plug-in: {self.host.name}.', done.stdout)
        self.assertIn(f'tftp://{self.gateway}/undionly.kpxe', done.stdout)

    def test_warnings_alone_give_status_1(self):
        secure = self.proxy(f'proxy_pass {self.host.api.url};', tls=True)
        redirecting = self.proxy(f'return 301 {secure}$request_uri;')
        self.hide(self.loaders / 'undionly.kpxe')

        self.check(
            {
                'api': {'middleware': None},
                'auto_discovery': {'enabled': True},
                'deploy': {'fast_track': True},
                'netboot': {
                    'extra_states': None,
                    'extra_root_urls': f'{secure},{redirecting}',
                },
                'pxe': {'ipxe_use_boot_config_api': False, 'ipxe_fallback_script': ''},
            }
        )

        warned = 'Middleware,Root URLs,State gate,Root script,Fallback script,Loaders'
        self.assert_problems(dict.fromkeys(warned.split(','), WARNING))
        self.assert_says('Middleware', 'off in this configuration', '[api]middleware')
        self.assert_says('Root URLs', f'{secure} is HTTPS', 'build iPXE')
        self.assert_says('Root URLs', f'{redirecting} redirects to HTTPS')
        self.assert_says('State gate', '[deploy]fast_track is on', 'extra_states')
        self.assert_says('State gate', 'ramdisk deploy interface is enabled')
        self.assert_says('Root script', "Ironic's own", 'ipxe_use_boot_config_api')
        self.assert_says('Fallback script', 'Discovery is on', 'ipxe_fallback_script')
        self.assert_says('Loaders', 'undionly.kpxe is missing: File not found', 'copy')

    def test_a_stock_ironic_is_told_from_a_dead_one(self):
        users = self.cluster.folder / 'users'
        users.write_bytes(b'ironic:' + bcrypt.hashpw(b'x', bcrypt.gensalt(4)) + b'\n')
        basic = {'auth_strategy': 'http_basic', 'http_basic_auth_user_file': users}
        stock = self.start_host(
            host.STOCK_COMBINED,
            {
                'DEFAULT': basic,
                'api': {'middleware': None},
                'json_rpc': {'auth_strategy': 'noauth'},
            },
        )
        guarded = self.start_host(host.CONDUCTOR, {'json_rpc': basic})
        stock.wait()
        guarded.wait()

        self.check(
            {
                'api': {'middleware': None},
                'pxe': {'ipxe_config_api_root_url': stock.api.url},
            }
        )

        self.assert_problems(
            {
                'Middleware': FAILURE,
                'Root URLs': FAILURE,
                'Conductors': FAILURE,
                'Single hosts': WARNING,
            }
        )
        self.assert_says('Middleware', 'The middleware is off', '[api]middleware')
        self.assert_says('Root URLs', f'{stock.api.url} answers 401', 'middleware')
        self.assert_says(
            'Conductors',
            f'{stock.name} runs without the plug-in',
            'ironic-netboot-conductor',
        )
        self.assert_says('Conductors', f'{guarded.name} and this host', '[json_rpc]')

        stock.kill()
        # Its next heartbeat would sign it on again.
        guarded.kill()
        self.forget(guarded)
        self.check()

        self.assert_problems({'Conductors': WARNING, 'Single hosts': WARNING})
        self.assert_says('Single hosts', f'the addresses of {stock.name}')
        self.assert_says('Conductors', f'{stock.name} does not answer', 'start it')
        self.assertNotIn('without the plug-in', self.report['Conductors'][1])

    def test_the_listener_needs_no_middleware(self):
        # This host is no client of the listener's, which does not make it broken.
        networks = {'allowed_networks': '198.51.100.0/24'}
        front = self.start_host(host.LISTENER, {'netboot': {'workers': 1} | networks})
        front.wait()
        settings = {
            'api': {'middleware': None},
            'netboot': {'port': front.listener.port},
            'pxe': {'ipxe_config_api_root_url': front.listener.url},
        }

        self.check(host.merge(settings, {'netboot': networks}))

        self.assert_problems({})
        self.assert_says('Middleware', 'serves the boot API by itself')

        stopped = network.Endpoint(self.gateway, front.listener.port).url
        self.check(host.merge(settings, {'netboot': {'extra_root_urls': stopped}}))

        self.assert_problems({'Root URLs': FAILURE})
        self.assert_says('Root URLs', f'{stopped} is unreachable', 'ironic-netboot-api')
        self.assert_says('Root URLs', 'refuses the root script', 'allowed_networks')

    def test_missing_files_wrong_urls_and_a_strict_gate(self):
        node = self.enrol(deploy_interface='ramdisk')
        overridden = self.enrol(instance_info={'deploy_interface': 'ramdisk'})
        for each in (node, overridden):
            self.addCleanup(self.api().request, 'DELETE', f'nodes/{each.uuid}')
        self.enrol()
        self.hide(self.host.http_root / 'inspector.ipxe', *self.loaders.iterdir())
        asking = self.proxy('auth_basic site; auth_basic_user_file /dev/null;')
        closed = network.Endpoint(self.gateway).url
        local = network.Endpoint('127.0.0.1').url
        empty = kea_database.Database(self.cluster.database, 'empty')

        self.check(
            {
                'netboot': {
                    'extra_states': 'rescue',
                    'extra_root_urls': f'{asking},{closed},{local},'
                    + self.host.files.url,
                },
                'pxe': {'enable_netboot_fallback': True},
                'kea': {'hosts_connection': empty.url},
            }
        )

        self.assert_problems(
            dict.fromkeys(
                RELEASED_CHECKS - {'Middleware', 'Conductors', 'Root script'},
                FAILURE,
            )
        )
        self.assert_says('Root URLs', f'{self.host.api.url} serves the root script')
        self.assert_says('Root URLs', f'{asking} answers 401', 'proxy')
        self.assert_says('Root URLs', f'{closed} is unreachable: Connection refused')
        self.assert_says('Root URLs', f'{local} is not an address that another')
        self.assert_says('Root URLs', f'{self.host.files.url} is not the boot API')
        self.assert_says('State gate', 'enable_netboot_fallback', 'extra_states')
        names = ', '.join(sorted([node.name, overridden.name]))
        self.assert_says('State gate', f'is used by {names}.', 'extra_states')
        self.assert_says(
            'Fallback script', 'inspector.ipxe is missing: HTTP 404', 'put'
        )
        self.assert_says('Loaders', f'tftp://{self.gateway}/snponly.efi is missing')
        self.assert_says('Loaders', 'snponly.efi is missing: HTTP 404')
        self.assert_says('Kea servers', 'the mysql hosts-database empty', 'kea config')
        self.assert_says('Kea host database', 'no Kea schema', 'init-db')

    def test_servers_that_are_down(self):
        self.addCleanup(self.cluster.database.start)
        self.cluster.database.stop()
        closed = network.Endpoint(self.gateway)

        self.check(
            {
                'netboot': {'extra_states': None},
                'pxe': {'ipxe_fallback_script': f'http://me:{SECRET}@{closed}/a.ipxe'},
                'kea': {'urls': closed.url, 'loader_url': closed.url},
            }
        )

        self.assert_says('Root URLs', "cannot read Ironic's database", 'bring')
        self.assert_says('Conductors', "Ironic's database cannot be read", 'start')
        self.assert_says('State gate', 'Nodes may use the ramdisk deploy interface')
        self.assert_says('Fallback script', 'a.ipxe is unreachable', 'start its server')
        self.assert_says('Loaders', f'{closed.url}/snponly.efi is unreachable', 'start')
        self.assert_says('Kea servers', f'{closed.url} is unreachable', 'start Kea')
        self.assert_says('Kea host database', "Can't connect", 'start the database')

    def test_a_bad_option_fails_only_the_checks_that_read_it(self):
        (self.host.http_root / 'marked.ipxe').write_text('\ufeff#!ipxe\n', 'utf-8')

        self.check(
            {
                'database': {'connection': f'mysql+pymysql://me:a@{SECRET}@db/ironic'},
                'deploy': {'fast_track': 'perhaps'},
                'dhcp': {'dhcp_provider': 'none'},
                'kea': {'inspection_filter': True},
                'netboot': {'extra_states': None},
                'pxe': {
                    'ipxe_boot_script': self.cluster.folder / 'absent.ipxe',
                    'ipxe_fallback_script': 'marked.ipxe',
                },
            }
        )

        failed = 'Conductors,State gate,Root script,Fallback script,Kea servers'
        self.assert_problems(dict.fromkeys(failed.split(','), FAILURE))
        self.assert_says('Conductors', '[database]connection is not a well-formed URL')
        self.assert_says('State gate', 'fast_track', 'correct that option')
        self.assert_says('Root script', 'absent.ipxe cannot be used')
        self.assert_says('Fallback script', 'not an iPXE script', 'byte order mark')
        self.assert_says('Kea servers', 'inspection_filter is on', 'dhcp_provider')

    def test_kea_with_a_static_configuration_behind_a_stock_agent(self):
        folder = self.cluster.folder / 'static'
        static = host.Host(folder, 0, self.gateway)
        static.configure(self.host.settings, {'kea': {'hosts_connection': None}})
        made = kea.generate_config(folder, self.cluster.network, static.config_path)
        # The site's own Kea has the bridge.
        made['Dhcp4']['interfaces-config'] = {'interfaces': []}
        server = self.enterContext(kea.Server(folder, made))
        never_started = kea.Server(folder, {'Dhcp6': {}})
        agent = self.enterContext(kea.ControlAgent(server, never_started))

        self.check({'kea': {'urls': agent.url}})

        self.assert_problems({'Kea servers': FAILURE})
        self.assert_says('Kea servers', 'needs: a hosts-database;', 'kea config')
        self.assert_says('Kea servers', f'kea-dhcp6 at {agent.url} is unreachable')

    def test_kea_that_was_told_of_no_fixed_addresses(self):
        bridge, folder = self.cluster.network, self.cluster.folder / 'lean'
        made = kea.generate_config(
            folder, bridge, self.host.config_path, '--fixed-addresses', 'none'
        )
        made['Dhcp4']['interfaces-config'] = {'interfaces': []}
        server = self.enterContext(kea.Server(folder, made))
        subnet = made['Dhcp4']['subnet4'][0]['id']
        url = self.host.settings['kea']['hosts_connection']
        engine = sa.create_engine(url, poolclass=sa.NullPool)

        def run(statement):
            with engine.begin() as connection:
                connection.execute(sa.text(statement))

        self.addCleanup(run, f'DELETE FROM hosts WHERE dhcp4_subnet_id = {subnet}')
        for number in range(7):
            run(
                'INSERT INTO hosts (dhcp_identifier, dhcp_identifier_type, '
                f"dhcp4_subnet_id) VALUES (x'02000000000{number}', 0, {subnet})"
            )

        self.check({'kea': {'urls': server.url}})

        self.assert_problems({'Kea servers': FAILURE})
        self.assert_says(
            'Kea servers', '02:00:00:00:00:04 and 2 more', '--fixed-addresses anywhere'
        )

    def test_kea_with_no_sockets_or_no_partner(self):
        bridge = self.cluster.network
        deaf_folder, lone_folder = (self.cluster.folder / n for n in ('deaf', 'lone'))
        network.ip('link add unplugged type bridge')
        made = kea.generate_config(deaf_folder, bridge, self.host.config_path)
        made['Dhcp4']['interfaces-config'] = {'interfaces': ['unplugged']}
        deaf = kea.Server(deaf_folder, made)
        self.addCleanup(deaf.kill)
        # Its own start() would wait for the sockets.
        process.Process.start(deaf)
        deaf.wait_until(lambda: 'NO_SOCKETS_OPEN' in deaf.log(), 'it had started')
        flags = ['--ha-mode', 'hot-standby', '--ha-name', 'a']
        for name in 'ab':
            flags += ['--ha-peer', f'{name}={network.Endpoint("127.0.0.1").url}']
        made = kea.generate_config(lone_folder, bridge, self.host.config_path, *flags)
        made['Dhcp4']['interfaces-config'] = {'interfaces': []}
        lone = self.enterContext(kea.Server(lone_folder, made))
        future = kea_database.Database(self.cluster.database, 'future')
        self.in_database(
            'CREATE TABLE future.schema_version AS SELECT 99 version, 0 minor'
        )

        self.check(
            {'kea': {'urls': f'{deaf.url},{lone.url}', 'hosts_connection': future.url}}
        )

        self.assert_problems({'Kea servers': FAILURE, 'Kea host database': FAILURE})
        self.assert_says('Kea servers', f'{deaf.url} serves nobody', 'interface')
        self.assert_says('Kea servers', f'{lone.url} answers, but', 'its partner')
        self.assert_says('Kea host database', 'version 99.0', 'a supported Kea')


class SingleProcessTest(CheckTestCase):
    """``rpc_transport = none``, where nothing can call the conductor."""

    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(network.private_namespace())
        settings = {
            'DEFAULT': {'enabled_deploy_interfaces': 'custom-agent'},
            # No TFTP server runs, so that check would wait out its time.
            'pxe': {'tftp_server': ''},
        }
        cls.make_cluster('none', settings, network.Bridge())
        cls.host = cls.cluster.add_host()
        (cls.host.http_root / 'snponly.efi').write_bytes(b'MZ')

    def test_from_stock_to_the_plug_in(self):
        self.addCleanup(self.host.kill)
        self.cluster.start(host.STOCK_COMBINED)

        self.check()

        self.assert_problems({'Conductors': FAILURE})
        self.assert_says('Conductors', 'without the plug-in', 'ironic-netboot-combined')

        self.host.kill()
        self.host.configure(
            {
                'api': {'middleware': None},
                'netboot': {'listen_in_combined': True},
                'pxe': {'ipxe_config_api_root_url': self.host.listener.url},
            }
        )
        self.cluster.start(host.COMBINED)

        self.check()

        self.assert_problems({})
        self.assert_says('Conductors', 'the plug-in wrote')

        self.host.kill()
        self.check(
            {
                'netboot': {'retry_period': 7},
                'pxe': {'tftp_server': self.host.api.host},
            },
            timeout=1,
        )

        self.assert_says('Root URLs', 'is unreachable', 'listen_in_combined')
        self.assert_says('Conductors', 'from other settings', 'restart')
        self.assert_says('Loaders', 'undionly.kpxe is unreachable: timed out', 'tftp')

    def test_nothing_has_been_set_up(self):
        absent = self.cluster.folder / 'absent.sqlite'

        self.check(
            {
                'DEFAULT': {'rpc_transport': 'json-rpc'},
                'api': {'middleware': None},
                'database': {'connection': f'sqlite:///{absent}'},
                'pxe': {'ipxe_config_api_root_url': None},
                'service_catalog': {'endpoint_override': None},
            }
        )

        self.assert_says('Middleware', 'The middleware is off', '[api]middleware')
        self.assert_says('Root URLs', 'no root URL', 'ipxe_config_api_root_url')
        self.assert_says('Conductors', f'{absent} does not exist')
        self.assertFalse(absent.exists())

    def test_no_conductor_has_been_started(self):
        unused = self.enterContext(cluster.Cluster('none')).add_host()

        self.check(
            {
                'DEFAULT': {
                    'rpc_transport': 'json-rpc',
                    'enabled_deploy_interfaces': None,
                },
                'database': unused.settings['database'],
            }
        )

        self.assert_says('Conductors', 'No conductor is running', 'start')
        # Ironic's default list has ramdisk in it, which is no reason to warn.
        self.assertEqual((SUCCESS, None), self.report['State gate'])

    def test_away_from_the_conductor_it_says_that_it_cannot_tell(self):
        self.check({'deploy': {'http_root': self.cluster.folder / 'elsewhere'}})

        self.assertEqual(WARNING, self.report['Conductors'][0])
        self.assert_says('Conductors', 'boot.ipxe cannot be read', 'on its host')


def _without(key, word):
    def edit(config):
        config[key] = [each for each in config[key] if word not in str(each)]

    return edit


def _everywhere(key, value):
    def edit(config):
        for scope in (config, *control.subnets_of(config)):
            scope[key] = value

    return edit


@kea_base.on_each_release
@ddt.ddt
class KeaNeedsTest(kea_base.KeaTestCase):
    """Each release words its answer to ``config-get`` in its own way."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        database = cls.start_database()
        cls.location = connector.Location(database.url)
        settings = cls.folder / 'ironic.conf'
        settings.write_text(f'[kea]\nhosts_connection = {database.url}\n')
        cls.daemons = {}
        for version in control.VERSIONS:
            bridge = cls.bridge_for(version)
            url = network.Endpoint(bridge.gateway).url
            made = kea.generate_config(
                *(cls.folder / 'server', bridge, settings),
                *('--root-script-url', url, '--tftp-server', bridge.gateway),
                *('--hooks-dir', cls.release.hooks_dir),
            )
            client = control.Client([cls.start_kea(made).url], timeout=60)
            cls.daemons[version] = (*client.daemons(version), made[f'Dhcp{version}'])

    def lacking(self, version, edit):
        daemon, made = self.daemons[version]
        edited = copy.deepcopy(made)
        edit(edited)
        daemon.config_set(edited)
        return list(kea_needs.lacking(daemon.config_get(), version, self.location))

    @ddt.data(*control.VERSIONS)
    def test_what_kea_config_writes_lacks_nothing(self, version):
        self.assertEqual([], self.lacking(version, lambda config: None))

    @ddt.data(
        (4, lambda config: config.pop('hosts-database'), 'a hosts-database'),
        (4, _everywhere('reservations-global', False), 'reservations-global: true'),
        (4, _everywhere('match-client-id', True), 'match-client-id: false'),
        (4, _without('hooks-libraries', 'lease_cmds'), 'the hook lease_cmds'),
        (6, _without('hooks-libraries', 'flex_option'), 'the hook flex_option'),
        (4, _without('client-classes', "'DROP'"), 'the class DROP'),
        (6, lambda config: config.pop('subnet6'), 'a subnet'),
        (
            6,
            lambda config: config.update({'host-reservation-identifiers': ['duid']}),
            'hw-address in',
        ),
    )
    @ddt.unpack
    def test_each_need_is_named(self, version, edit, need):
        [found] = self.lacking(version, edit)

        self.assertIn(need, found)
