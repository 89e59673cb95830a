"""Real Kea. Start it inside ``network.private_namespace`` only."""

from collections.abc import Iterator
import contextlib
import copy
import ipaddress
import json
import pathlib
import socket

from ironic_netboot.kea import config
from ironic_netboot.kea.options import Json
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process


def state_dir(folder: pathlib.Path) -> pathlib.Path:
    """Make the folder for the sockets and leases of the Kea in ``folder``."""
    path = folder.absolute() / 'kea'
    path.mkdir(parents=True, exist_ok=True)
    # From 2.6.3 Kea insists on this mode.
    path.chmod(0o750)
    return path


def same_link(bridge: network.Bridge, version: int) -> network.Bridge:
    """Return the bridge as the given IP version sees it, for a dual-stack lab."""
    other = copy.copy(bridge)
    other.subnet = ipaddress.ip_network(
        '2001:db8::/64' if version == 6 else '192.0.2.0/24'
    )
    other.pool = f'{other.subnet[100]}-{other.subnet[250]}'
    other.gateway = other.host_address(1)
    return other


class _Daemon(process.Process):
    def __init__(
        self, name: str, folder: pathlib.Path, release: kea_releases.Release
    ) -> None:
        self.release = release
        self.state_dir = state_dir(folder)
        self.config_path = self.state_dir.with_name(f'{name}.conf')
        # From 2.6.3 Kea refuses files outside the folders that it is told of.
        env = {
            f'KEA_{kind}_DIR': str(self.state_dir)
            for kind in ('PIDFILE', 'LOCKFILE', 'CONTROL_SOCKET', 'DHCP_DATA')
        }
        command: list[process.Argument] = [release.program(name), '-c']
        super().__init__(name, [*command, self.config_path], self.state_dir.parent, env)


class Server(_Daemon):
    """kea-dhcp4 or kea-dhcp6. A restart reads ``config_path`` again.

    The configuration must have its control socket in ``state_dir(folder)``, as
    ``kea config --state-dir`` puts it. Give each of a pair its own folder.
    """

    def __init__(
        self,
        folder: pathlib.Path,
        configuration: Json,
        release: kea_releases.Release = kea_releases.INSTALLED,
    ) -> None:
        self.version = 4 if 'Dhcp4' in configuration else 6
        super().__init__(f'kea-dhcp{self.version}', folder, release)
        self.control_socket = config.control_socket(self.state_dir, self.version)
        self.config_path.write_text(json.dumps(configuration, indent=2))

    @property
    def url(self) -> str:
        return f'unix://{self.control_socket}'

    def ask(self, command: str, arguments: Json | None = None) -> Json:
        """Send a command without the product's client, and return the answer."""
        request = {'command': command} | ({'arguments': arguments} if arguments else {})
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(self.control_socket))
            connection.sendall(json.dumps(request).encode())
            with connection.makefile('rb') as answer:
                return json.load(answer)

    def _serves(self) -> bool:
        try:
            status = self.ask('status-get')
        except (OSError, ValueError):
            return False
        return status['arguments']['sockets']['status'] == 'ready'

    def start(self) -> None:
        super().start()
        self.wait_until(self._serves, 'it opened its sockets')


class ControlAgent(_Daemon):
    """kea-ctrl-agent for one server of either IP version, or one of each.

    ``settings`` adds to its configuration: authentication or TLS, say.
    """

    def __init__(
        self,
        *servers: Server,
        endpoint: network.Endpoint | None = None,
        settings: Json | None = None,
    ) -> None:
        super().__init__(
            'kea-ctrl-agent', servers[0].state_dir.parent, servers[0].release
        )
        self.endpoint = endpoint or network.Endpoint('127.0.0.1')
        agent = {
            'http-host': self.endpoint.host,
            'http-port': self.endpoint.port,
            'control-sockets': {
                f'dhcp{server.version}': {
                    'socket-type': 'unix',
                    'socket-name': str(server.control_socket),
                }
                for server in servers
            },
            **(settings or {}),
        }
        self.url = f'{"https" if "cert-file" in agent else "http"}://{self.endpoint}'
        self.config_path.write_text(json.dumps({'Control-agent': agent}, indent=2))

    def start(self) -> None:
        super().start()
        self.wait_until(self.endpoint.accepts, 'it listened')


def generate_config(
    folder: pathlib.Path,
    bridge: network.Bridge,
    ironic_conf: pathlib.Path,
    *extra_flags: str,
) -> Json:
    """Return what the real ``ironic-netboot kea config`` prints for the bridge."""
    return json.loads(
        process.run(
            process.require_program('ironic-netboot', 'ironic-netboot'),
            *('kea', 'config', '--config-file', ironic_conf),
            *('--interface', bridge.name, '--subnet', str(bridge.subnet)),
            *('--pool', bridge.pool, '--state-dir', state_dir(folder)),
            *extra_flags,
        )
    )


@contextlib.contextmanager
def dhcp_server(
    folder: pathlib.Path,
    bridge: network.Bridge,
    ironic_conf: pathlib.Path,
    *extra_flags: str,
    release: kea_releases.Release = kea_releases.INSTALLED,
) -> Iterator[Server]:
    """Serve the bridge with the generated configuration."""
    configuration = generate_config(folder, bridge, ironic_conf, *extra_flags)
    with Server(folder, configuration, release) as server:
        yield server
