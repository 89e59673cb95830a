"""The servers around Ironic, from the distribution's packages."""

from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import getpass
import os
import pathlib
import sys

import pymysql

from ironic_netboot.common import exception
from ironic_netboot.lab import process
from ironic_netboot.lab.network import Bridge
from ironic_netboot.lab.network import Endpoint

_RABBITMQ = pathlib.Path('/usr/lib/rabbitmq/bin/rabbitmq-server')


class MariaDB(process.Process):
    def __init__(self, folder: pathlib.Path) -> None:
        self.endpoint = Endpoint('127.0.0.1')
        self._data = folder / 'mariadb'
        self._password = os.urandom(12).hex()
        self._options = [
            '--no-defaults',
            f'--datadir={self._data}',
            f'--user={getpass.getuser()}',
            # At start-up it deletes the temporary tables that it finds there.
            f'--tmpdir={folder}',
            # Nothing here has to survive a power cut.
            '--innodb-flush-log-at-trx-commit=2',
            '--debug-no-sync',
            # A file for each table makes a schema several times slower to load.
            '--innodb-file-per-table=0',
            '--innodb-log-file-size=16M',
        ]
        self._grants = folder / 'mariadb-init.sql'
        super().__init__(
            'mariadb',
            [
                process.require_program('mariadbd', 'mariadb-server'),
                *self._options,
                f'--bind-address={self.endpoint.host}',
                f'--port={self.endpoint.port}',
                '--socket=mariadb.sock',
                '--skip-name-resolve',
                '--max-connections=500',
                f'--init-file={self._grants}',
            ],
            folder,
        )

    @property
    def url(self) -> str:
        return (
            f'mysql+pymysql://lab:{self._password}@{self.endpoint}/ironic?charset=utf8'
        )

    def connect(self) -> pymysql.Connection:
        return pymysql.connect(
            host=self.endpoint.host,
            port=self.endpoint.port,
            user='lab',
            password=self._password,
            database='ironic',
            autocommit=True,
        )

    def _run_client(self, program: str, *arguments: str) -> str:
        return process.run(
            *(process.require_program(program, 'mariadb-client'), '--no-defaults'),
            *(f'--host={self.endpoint.host}', f'--port={self.endpoint.port}'),
            *('--user=lab', *arguments, 'ironic'),
            env={'MYSQL_PWD': self._password},
        )

    def dump(self) -> str:
        """Return Ironic's database as SQL."""
        return self._run_client('mariadb-dump')

    def load(self, dump: pathlib.Path) -> None:
        self._run_client('mariadb', f'--execute=source {dump}')

    def _answers(self) -> bool:
        try:
            self.connect().close()
        except pymysql.MySQLError:
            return False
        return True

    def start(self) -> None:
        if not self._data.exists():
            install = process.require_program('mariadb-install-db', 'mariadb-server')
            process.run(install, *self._options, '--skip-test-db')
            self._grants.write_text(
                'CREATE DATABASE IF NOT EXISTS ironic CHARACTER SET utf8;\n'
                "GRANT ALL ON *.* TO 'lab'@'127.0.0.1' "
                f"IDENTIFIED BY '{self._password}' WITH GRANT OPTION;\n"
            )
        super().start()
        self.wait_until(self._answers, 'it accepted connections')


@contextlib.contextmanager
def rabbitmq(folder: pathlib.Path) -> Iterator[str]:
    """Run RabbitMQ and yield its transport URL."""
    if not _RABBITMQ.exists():
        raise exception.LabError('install the package rabbitmq-server')
    home = folder / 'rabbitmq'
    home.mkdir()
    amqp, epmd, erlang = (Endpoint('127.0.0.1') for _ in range(3))
    (home / 'plugins').write_text('[].\n')
    env = {
        'HOME': str(home),
        'ERL_EPMD_ADDRESS': epmd.host,
        'ERL_EPMD_PORT': str(epmd.port),
        'RABBITMQ_NODENAME': 'lab@localhost',
        'RABBITMQ_NODE_IP_ADDRESS': amqp.host,
        'RABBITMQ_NODE_PORT': str(amqp.port),
        'RABBITMQ_DIST_PORT': str(erlang.port),
        'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS': (
            '+sbwt none -kernel inet_dist_use_interface {127,0,0,1}'
        ),
        'RABBITMQ_CONF_ENV_FILE': str(home / 'none'),
        'RABBITMQ_CONFIG_FILE': str(home / 'none'),
        'RABBITMQ_ENABLED_PLUGINS_FILE': str(home / 'plugins'),
        'RABBITMQ_MNESIA_BASE': str(home / 'data'),
        'RABBITMQ_LOG_BASE': str(home),
        'RABBITMQ_LOGS': '-',
        # Then its script makes way for Erlang, which so dies with a killed lab.
        'RUNNING_UNDER_SYSTEMD': 'true',
    }
    # Left alone, Erlang would start an epmd that outlives the lab.
    epmd_program = process.require_program('epmd', 'erlang-base')
    with process.Process('epmd', [epmd_program], folder, env) as names:
        names.wait_until(epmd.accepts, 'it listened')
        with process.Process('rabbitmq', [_RABBITMQ], folder, env) as broker:
            broker.wait_until(amqp.accepts, 'it listened')
            yield f'rabbit://guest:guest@{amqp}/'


def nginx(name: str, folder: pathlib.Path, server: str) -> process.Process:
    """Return nginx with one ``server`` block that has the given content."""
    config = folder / f'{name}.conf'
    temp_paths = ''.join(
        f'{kind}_temp_path "{folder}/{name}-temp"; '
        for kind in ('client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi')
    )
    config.write_text(
        f'daemon off; master_process off; pid "{folder}/{name}.pid";\n'
        'events { worker_connections 4096; }\n'
        f'http {{ {temp_paths} access_log "{folder}/{name}-access.log";\n'
        f'server {{ {server} }} }}\n'
    )
    program = process.require_program('nginx', 'nginx-light')
    return process.Process(name, [program, '-e', 'stderr', '-c', config], folder)


def file_server(root: pathlib.Path, endpoint: Endpoint) -> process.Process:
    if process.find_program('nginx'):
        return nginx('files', root.parent, f'listen {endpoint}; root "{root}";')
    command: list[process.Argument] = [sys.executable, '-m', 'http.server']
    command += ['--bind', endpoint.host, '--directory', root, endpoint.port]
    return process.Process('files', command, root.parent)


def haproxy(
    folder: pathlib.Path, front: Endpoint, backs: Sequence[Endpoint], health_path: str
) -> process.Process:
    """Return a load balancer that drops a failed back end within seconds."""
    config = folder / 'haproxy.conf'
    servers = ''.join(f'  server {back.host} {back}\n' for back in backs)
    tracked = ''.join(
        f'  server {back.host} {back} track api/{back.host}\n' for back in backs
    )
    config.write_text(
        f"""\
global
  maxconn 500
  log stdout local0
  # GRUB knows this header only in its usual spelling.
  h1-case-adjust content-length Content-Length
defaults
  mode http
  option h1-case-adjust-bogus-client
  log global
  option forwardfor
  option redispatch 1
  timeout connect 1s
  timeout client 2m
frontend all
  bind {front}
  option httplog
  use_backend boot if {{ path_beg /v1/boot/ }}
  default_backend api
backend api
  option httpchk GET {health_path}
  timeout check 3s
  timeout server 2m
  default-server check inter 1s fall 2 rise 1 on-marked-down shutdown-sessions
{servers}
# Firmware asks for the root script only once, so that request must not fail.
backend boot
  timeout server 3s
  retry-on all-retryable-errors
{tracked}"""
    )
    program = process.require_program('haproxy', 'haproxy')
    return process.Process('haproxy', [program, '-db', '-f', config], folder)


def tftp(root: pathlib.Path, address: str) -> process.Process:
    program = process.require_program('in.tftpd', 'tftpd-hpa')
    listen = str(Endpoint(address, 69))
    return process.Process(
        'tftp',
        [program, '--foreground', '--address', listen, '--secure', root],
        root.parent,
    )


def router_advertisements(folder: pathlib.Path, bridge: Bridge) -> process.Process:
    """DHCPv6 needs them. On IPv4 an empty one spares iPXE 13 s of waiting."""
    managed = (
        'AdvManagedFlag on; AdvOtherConfigFlag on; '
        f'prefix {bridge.subnet} {{ AdvAutonomous off; }};'
    )
    config = folder / 'radvd.conf'
    config.write_text(
        f'interface {bridge.name} {{ AdvSendAdvert on; AdvDefaultLifetime 0; '
        'MinRtrAdvInterval 3; MaxRtrAdvInterval 4; '
        f'{managed if bridge.subnet.version == 6 else ""} }};\n'
    )
    config.chmod(0o600)
    command: list[process.Argument] = [process.require_program('radvd', 'radvd')]
    command += ['--nodaemon', '--logmethod', 'stderr', '--config', config]
    return process.Process(
        'radvd', [*command, '--pidfile', folder / 'radvd.pid'], folder
    )
