"""Drives nodes through Ironic's REST API, as an operator would."""

from collections.abc import Mapping
import dataclasses
import os
import time
from typing import Any

import requests

from ironic_netboot.common import exception
from ironic_netboot.lab import process

Auth = tuple[str, str] | requests.auth.AuthBase

WAIT_STATE_OF = {
    'inspect': 'inspect wait',
    'clean': 'clean wait',
    'deploy': 'wait call-back',
    'rescue': 'rescue wait',
    'service': 'service wait',
}
# Steps that need the agent, so that Ironic boots its ramdisk.
_ERASE = {'interface': 'deploy', 'step': 'erase_devices_metadata'}
_BURN_IN = {'interface': 'deploy', 'step': 'burnin_cpu'}


@dataclasses.dataclass(frozen=True)
class Images:
    kernel: str
    ramdisk: str


@dataclasses.dataclass(frozen=True)
class Node:
    uuid: str
    name: str
    mac: str
    images: Images


def random_mac() -> str:
    return '52:54:' + os.urandom(4).hex(':')


def http_session() -> requests.Session:
    session = requests.Session()
    # A proxy from the environment cannot reach the lab.
    session.trust_env = False
    return session


def fetch(url: str, method: str = 'GET', **options: Any) -> requests.Response:
    """Ask as firmware does: without credentials, on a new connection."""
    with http_session() as session:
        return session.request(method, url, **{'timeout': 30, **options})


def fetch_patiently(url: str, timeout: float = 30) -> requests.Response:
    """Obey Retry-After, as iPXE does, for at most ``timeout`` seconds."""
    deadline = time.monotonic() + timeout
    while True:
        response = fetch(url)
        pause = int(response.headers.get('Retry-After', 0))
        if not pause or time.monotonic() + pause > deadline:
            return response
        time.sleep(pause)


def kernel_arguments(name: str) -> str:
    return f'console=ttyS0 quiet netboot.node={name}'


class Client:
    def __init__(
        self, url: str, auth: Auth | None = None, ca_file: str | None = None
    ) -> None:
        self.url = url
        self.auth = auth
        self.ca_file = ca_file

    def request(self, method: str, path: str, body: object = None) -> Any:
        for _ in range(100):
            response = fetch(
                f'{self.url}/v1/{path}',
                method,
                json=body,
                auth=self.auth,
                verify=self.ca_file or True,
                headers={'X-OpenStack-Ironic-API-Version': '1.96'},
            )
            if response.status_code != 409 or 'locked' not in response.text:
                break
            time.sleep(0.2)
        if not response.ok:
            raise exception.LabError(f'{method} /v1/{path} failed: {response.text}')
        return response.json() if response.content else None

    def show(self, node: Node) -> dict[str, Any]:
        return self.request('GET', f'nodes/{node.uuid}')

    def update(self, node: Node, values: Mapping[str, object]) -> None:
        patch = [{'op': 'add', 'path': f'/{k}', 'value': v} for k, v in values.items()]
        self.request('PATCH', f'nodes/{node.uuid}', patch)

    def takeovers(self, node: Node) -> list[str]:
        history = self.request('GET', f'nodes/{node.uuid}/history?detail=true')[
            'history'
        ]
        return [each['event'] for each in history if each['event_type'] == 'takeover']

    def add_port(self, node: Node, mac: str) -> None:
        self.request('POST', 'ports', {'node_uuid': node.uuid, 'address': mac})

    def enrol(
        self, name: str, images: Images, mac: str | None = None, **fields: Any
    ) -> Node:
        """Create a node with one port, and make it manageable."""
        driver_info = {
            'deploy_kernel': images.kernel,
            'deploy_ramdisk': images.ramdisk,
            'rescue_kernel': images.kernel,
            'rescue_ramdisk': images.ramdisk,
            'kernel_append_params': kernel_arguments(name),
            **fields.pop('driver_info', {}),
        }
        body = {'name': name, 'driver': 'manual-management', 'automated_clean': False}
        created = self.request(
            'POST', 'nodes', body | fields | {'driver_info': driver_info}
        )
        node = Node(created['uuid'], name, mac or random_mac(), images)
        self.add_port(node, node.mac)
        self.move(node, 'manage', 'manageable')
        return node

    def enrol_on(
        self, conductor: str, name: str, images: Images, **fields: Any
    ) -> Node:
        """Enrol a node that the hash ring gives to ``conductor``."""

        def owned_uuid() -> str | None:
            body = {'driver': fields.get('driver', 'manual-management')}
            try:
                probe = self.request('POST', 'nodes', body)
            except exception.LabError as error:
                # Ironic's RPC client may reuse a connection just as the conductor
                # closes it for being idle, and does not try again.
                if 'RemoteDisconnected' not in str(error):
                    raise
                return None
            self.request('DELETE', f'nodes/{probe["uuid"]}')
            return probe['uuid'] if probe['conductor'] == conductor else None

        uuid = process.wait_for(owned_uuid, f'{conductor} to enter the hash ring')
        return self.enrol(name, images, uuid=uuid, **fields)

    def move(self, node: Node, verb: str, state: str, **arguments: object) -> None:
        """Ask for a transition, and wait until the node rests in ``state``."""
        self.request(
            'PUT', f'nodes/{node.uuid}/states/provision', {'target': verb, **arguments}
        )

        def arrived() -> bool:
            fields = 'provision_state,reservation,last_error,target_provision_state'
            now = self.request('GET', f'nodes/{node.uuid}?fields={fields}')
            if now['reservation']:
                return False
            if now['provision_state'] != state and now['last_error']:
                raise exception.LabError(f'{verb} of {node.name}: {now["last_error"]}')
            return now['provision_state'] == state

        process.wait_for(arrived, f'{node.name} to reach "{state}"')

    def begin(self, node: Node, operation: str) -> str:
        """Take a manageable node to the operation's wait state; return that."""
        state = WAIT_STATE_OF[operation]
        if operation == 'inspect':
            self.move(node, 'inspect', state)
        elif operation == 'clean':
            self.move(node, 'clean', state, clean_steps=[_ERASE])
        elif operation == 'deploy':
            self.move(node, 'provide', 'available')
            self.move(node, 'active', state)
        elif operation == 'rescue':
            self.adopt(node)
            self.move(node, 'rescue', state, rescue_password=os.urandom(8).hex())
        else:
            self.adopt(node)
            self.move(node, 'service', state, service_steps=[_BURN_IN])
        return state

    def adopt(self, node: Node) -> None:
        """Make a manageable node active, booting from its disk."""
        self.move(node, 'adopt', 'active')

    def deploy_ramdisk(self, node: Node) -> None:
        """Make a manageable node active, booting from the network."""
        images = {'kernel': node.images.kernel, 'ramdisk': node.images.ramdisk}
        self.update(node, {'deploy_interface': 'ramdisk', 'instance_info': images})
        self.move(node, 'provide', 'available')
        self.move(node, 'active', 'active')

    def abort(self, node: Node, failed_state: str) -> None:
        """Give up the wait, and make the node manageable again."""
        self.move(node, 'abort', failed_state)
        self.request('DELETE', f'nodes/{node.uuid}/maintenance')
        self.move(node, 'manage', 'manageable')

    def script_url(self, mac: str, name: str = 'boot.ipxe') -> str:
        return f'{self.url}/v1/boot/{mac}/{name}'
