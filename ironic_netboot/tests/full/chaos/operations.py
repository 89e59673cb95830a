"""An operator, who asks for each operation once and then only watches it."""

import contextlib
import dataclasses
import logging
import time

import requests

from ironic_netboot.lab import client

LOG = logging.getLogger(__name__)

PER_NODE = 4
# Several faults in a row may hit one operation.
_PATIENCE = 360
_POLL_SECONDS = 2
_FIELDS = (
    'provision_state,target_provision_state,provision_updated_at,reservation,last_error'
)
_ERASE = {'interface': 'deploy', 'step': 'erase_devices_metadata'}


@dataclasses.dataclass(frozen=True)
class Operation:
    name: str
    request: dict
    end_state: str


INSPECTION = Operation('inspection', {'target': 'inspect'}, 'manageable')
MANUAL_CLEANING = Operation(
    'manual cleaning', {'target': 'clean', 'clean_steps': [_ERASE]}, 'manageable'
)
CLEANING = Operation('automated cleaning', {'target': 'provide'}, 'available')
DEPLOYMENT = Operation('deployment', {'target': 'active'}, 'active')
REBUILD = Operation('rebuild', {'target': 'rebuild'}, 'active')
UNDEPLOY = Operation('undeploy and cleaning', {'target': 'deleted'}, 'available')
#: Each takes a manageable node to active.
LIVES = (
    (INSPECTION, CLEANING, DEPLOYMENT, REBUILD),
    (INSPECTION, MANUAL_CLEANING, CLEANING, DEPLOYMENT),
    (MANUAL_CLEANING, INSPECTION, CLEANING, DEPLOYMENT),
    (INSPECTION, INSPECTION, CLEANING, DEPLOYMENT),
    (CLEANING, DEPLOYMENT, UNDEPLOY, DEPLOYMENT),
)


class Lost(Exception):
    pass


def _is_final(response):
    return response.status_code < 500 and response.status_code != 409


class Operator:
    """Looks after one node."""

    def __init__(self, site, machine):
        self._site = site
        self._machine = machine
        self._deadline = time.monotonic() + _PATIENCE

    def _send(self, method, path, body=None):
        """Return None if the request may be repeated."""
        if time.monotonic() > self._deadline:
            raise Lost(f'it has not ended after {_PATIENCE} s')
        with contextlib.suppress(requests.RequestException):
            response = client.fetch(
                f'{self._site.balancer.url}/v1/nodes/{self._machine.name}{path}',
                method,
                json=body,
                headers={'X-OpenStack-Ironic-API-Version': '1.96'},
            )
            if _is_final(response):
                return response
        time.sleep(_POLL_SECONDS)
        return None

    def _insist(self, method, path, body=None):
        while (response := self._send(method, path, body)) is None:
            pass
        if not response.ok:
            raise Lost(f'{method} {path} was refused: {response.text}')
        return response.json()

    def _show(self):
        return self._insist('GET', f'?fields={_FIELDS}')

    def _last_change(self):
        node = self._show()
        return node['provision_state'], node['provision_updated_at']

    def _ask_for(self, operation):
        before = self._last_change()
        while True:
            response = self._send('PUT', '/states/provision', operation.request)
            if response or self._last_change() != before:
                return
            if response is not None:
                raise Lost(f'it was refused: {response.text}')

    def expect_rest_in(self, state):
        while True:
            node = self._show()
            is_busy = node['target_provision_state'] or node['reservation']
            if not is_busy or node['provision_state'].endswith(('failed', 'error')):
                break
            time.sleep(_POLL_SECONDS)
        if node['provision_state'] != state or node['last_error']:
            raise Lost(f'it is "{node["provision_state"]}": {node["last_error"]}')

    def run(self, operation):
        """Raise Lost unless it ends well, in Ironic and on the machine."""
        machine, boots = self._machine, self._machine.boots
        LOG.info('%s: the operator asks for the %s', machine.name, operation.name)
        self._deadline = time.monotonic() + _PATIENCE
        deploys = operation.end_state == 'active'
        if deploys:
            # Ironic overwrites the checksum when it converts the image.
            value = self._site.instance_info
            self._insist(
                'PATCH', '', [{'op': 'add', 'path': '/instance_info', 'value': value}]
            )
        machine.disk = old_data = b"the last tenant's data"
        self._ask_for(operation)
        self.expect_rest_in(operation.end_state)
        if operation is INSPECTION:
            disk = old_data
            if self._insist('GET', '/inventory')['inventory']['boots'] <= boots:
                raise Lost('its inventory is an old one')
        else:
            disk = self._site.disk_content if deploys else b''
        if machine.disk != disk:
            raise Lost(f'its disk holds {machine.disk[:30]!r}')
        if machine.is_on != deploys:
            raise Lost(f'its machine is {"on" if machine.is_on else "off"}')

    def history(self):
        return [each['event'] for each in self._insist('GET', '/history')['history']]
