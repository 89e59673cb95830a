"""One host of an Ironic cluster: its folder, its settings and its processes."""

from collections.abc import Mapping
import pathlib

from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.lab.network import Endpoint

Settings = Mapping[str, Mapping[str, object]]

COMBINED = 'ironic-netboot-combined'
CONDUCTOR = 'ironic-netboot-conductor'
LISTENER = 'ironic-netboot-api'
STOCK_API = 'ironic-api'
STOCK_COMBINED = 'ironic'
STOCK_CONDUCTOR = 'ironic-conductor'
DEFAULT_RPC_PORT = 8089
_WITHOUT_CONDUCTOR = (STOCK_API, LISTENER)


def merge(*layers: Settings) -> dict[str, dict[str, object]]:
    merged: dict[str, dict[str, object]] = {}
    for layer in layers:
        for group, options in layer.items():
            merged.setdefault(group, {}).update(options)
    return merged


def render(settings: Settings) -> str:
    lines = []
    for group, options in settings.items():
        lines.append(f'[{group}]')
        lines += [f'{k} = {v}' for k, v in options.items() if v is not None]
    return '\n'.join(lines) + '\n'


class Host:
    def __init__(self, folder: pathlib.Path, number: int, address: str) -> None:
        self.number = number
        self.folder = folder / f'host{number}'
        self.http_root = self.folder / 'http'
        self.http_root.mkdir(parents=True)
        self.tftp_root = self.folder / 'tftp'
        self.config_path = self.folder / 'ironic.conf'
        self.api = Endpoint(address)
        self.files = Endpoint(address)
        self.listener = Endpoint(address)
        self.metrics = Endpoint('127.0.0.1')
        # JSON-RPC reaches a conductor by its name, and names must differ.
        self.rpc = Endpoint(f'127.0.0.{10 + number}')
        self.settings: Settings = {}
        self.ironic = process.Process('ironic', [], self.folder)
        self.file_server = servers.file_server(self.http_root, self.files)

    def own_settings(self) -> Settings:
        return {
            'DEFAULT': {'host': self.rpc.host, 'state_path': self.folder},
            'api': {'host_ip': self.api.host, 'port': self.api.port},
            'json_rpc': {'host_ip': self.rpc.host, 'port': self.rpc.port},
            'deploy': {'http_root': self.http_root, 'http_url': self.files.url},
            'pxe': {
                'tftp_root': self.tftp_root,
                'tftp_master_path': self.folder / 'kernel-cache',
                'images_path': self.folder / 'images',
                'instance_master_path': self.folder / 'image-cache',
            },
            'netboot': {
                'host_ip': self.listener.host,
                'port': self.listener.port,
                'metrics_port': self.metrics.port,
            },
            'oslo_concurrency': {'lock_path': self.folder},
            'service_catalog': {'auth_type': 'none', 'endpoint_override': self.api.url},
        }

    def configure(self, *layers: Settings) -> None:
        """Change the settings for the next start. None removes an option."""
        self.settings = merge(self.settings, *layers)
        self.config_path.write_text(render(self.settings))

    @property
    def name(self) -> str:
        """The name under which its conductor registers."""
        on_json_rpc = self.settings['DEFAULT']['rpc_transport'] == 'json-rpc'
        with_port = on_json_rpc and self.rpc.port != DEFAULT_RPC_PORT
        return str(self.rpc) if with_port else self.rpc.host

    def start(self, program: str = COMBINED) -> None:
        """Start without waiting; ``wait`` does that, so that hosts start together."""
        self._program = program
        self._starts_before = self._conductor_starts()
        path = process.require_program(program, 'ironic-netboot')
        self.ironic.command = [path, '--config-file', self.config_path]
        self.ironic.start()
        if program not in _WITHOUT_CONDUCTOR and not self.file_server.running:
            self.file_server.start()

    def _conductor_starts(self) -> int:
        log = self.ironic.log() if self.ironic.log_path.exists() else ''
        return log.count('Created RPC server')

    def wait(self) -> None:
        if self._program not in _WITHOUT_CONDUCTOR:
            self.ironic.wait_until(
                lambda: self._conductor_starts() > self._starts_before,
                'its conductor was up',
            )
            self.file_server.wait_until(self.files.accepts, 'it listened')
        if self._program == LISTENER or self.settings['netboot'].get(
            'listen_in_combined'
        ):
            self.ironic.wait_until(self.listener.accepts, 'its boot port listened')
            self.ironic.wait_until(self.metrics.accepts, 'its metrics port listened')
        if self._program not in (CONDUCTOR, STOCK_CONDUCTOR, LISTENER):
            self.ironic.wait_until(self.api.accepts, 'its API listened')

    def kill(self) -> None:
        """As if the machine lost power: its file server goes too."""
        self.ironic.kill()
        self.file_server.kill()

    def stop(self) -> None:
        """Shut down in good order, leaving the hash ring."""
        self.ironic.stop()
        self.file_server.kill()

    def freeze(self) -> None:
        self.ironic.freeze()

    def thaw(self) -> None:
        self.ironic.thaw()

    def script_path(self, node_uuid: str) -> pathlib.Path:
        return self.http_root / node_uuid / 'config'
