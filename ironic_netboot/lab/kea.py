"""Real Kea, configured by the real ``ironic-netboot kea config``."""

from collections.abc import Iterator
import contextlib
import json
import pathlib
import socket

from ironic_netboot.kea import config
from ironic_netboot.lab import network
from ironic_netboot.lab import process


@contextlib.contextmanager
def dhcp_server(
    folder: pathlib.Path,
    bridge: network.Bridge,
    ironic_conf: pathlib.Path,
    *extra_flags: str,
) -> Iterator[process.Process]:
    """Serve the bridge. Call it inside ``network.private_namespace`` only."""
    version = bridge.subnet.version
    name = f'kea-dhcp{version}'
    program = process.require_program(name, f'{name}-server')
    folder = folder.absolute()
    state_dir = folder / 'kea'
    state_dir.mkdir(exist_ok=True)
    # From 2.6.3 Kea insists on this mode, and on being told of these folders.
    state_dir.chmod(0o750)
    env = {
        f'KEA_{kind}_DIR': str(state_dir)
        for kind in ('PIDFILE', 'LOCKFILE', 'CONTROL_SOCKET', 'DHCP_DATA')
    }
    config_path = folder / f'{name}.conf'
    config_path.write_text(
        process.run(
            process.require_program('ironic-netboot', 'ironic-netboot'),
            *('kea', 'config', '--config-file', ironic_conf),
            *('--interface', bridge.name, '--subnet', str(bridge.subnet)),
            *('--pool', bridge.pool, '--state-dir', state_dir),
            *extra_flags,
        )
    )
    control_socket = config.control_socket(state_dir, version)
    with process.Process(name, [program, '-c', config_path], folder, env) as kea:
        kea.wait_until(lambda: _serves(control_socket), 'it opened its sockets')
        yield kea


def _serves(control_socket: pathlib.PurePath) -> bool:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(5)
            connection.connect(str(control_socket))
            connection.sendall(b'{"command": "status-get"}')
            with connection.makefile('rb') as answer:
                status = json.load(answer)
    except (OSError, ValueError):
        return False
    return status['arguments']['sockets']['status'] == 'ready'
