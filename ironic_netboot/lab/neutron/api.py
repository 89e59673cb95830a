"""A small client of Neutron's API. Resources are its own dictionaries."""

from collections.abc import Sequence
from typing import Any

import requests

from ironic_netboot.common import exception

Resource = dict[str, Any]

# Tells an agent's interface driver where the API is.
URL_VARIABLE = 'LAB_NEUTRON_URL'


class Api:
    """A ``kind`` is singular: network, subnet, segment, port or agent."""

    def __init__(self, url: str) -> None:
        self.url = url

    def request(self, method: str, path: str, **arguments: Any) -> Any:
        with requests.Session() as session:
            session.trust_env = False
            answer = session.request(
                method, f'{self.url}/v2.0/{path}', timeout=600, **arguments
            )
        if not answer.ok:
            raise exception.LabError(
                f'{method} {path} got {answer.status_code}: {answer.text}'
            )
        return answer.json() if answer.content else None

    def create(self, kind: str, **fields: Any) -> Resource:
        return self.request('POST', f'{kind}s', json={kind: fields})[kind]

    def create_many(self, kind: str, bodies: Sequence[Resource]) -> list[Resource]:
        return self.request('POST', f'{kind}s', json={f'{kind}s': bodies})[f'{kind}s']

    def show(self, kind: str, uuid: str) -> Resource:
        return self.request('GET', f'{kind}s/{uuid}')[kind]

    def find(self, kind: str, **filters: Any) -> list[Resource]:
        return self.request('GET', f'{kind}s', params=filters)[f'{kind}s']

    def update(self, kind: str, uuid: str, **fields: Any) -> Resource:
        return self.request('PUT', f'{kind}s/{uuid}', json={kind: fields})[kind]

    def delete(self, kind: str, uuid: str) -> None:
        self.request('DELETE', f'{kind}s/{uuid}')

    def hosts_of(self, network_id: str) -> set[str]:
        """Return the hosts of the DHCP agents that a network is scheduled to."""
        agents = self.request('GET', f'networks/{network_id}/dhcp-agents')['agents']
        return {agent['host'] for agent in agents}

    def schedule(self, network_id: str, agent_id: str) -> None:
        body = {'network_id': network_id}
        self.request('POST', f'agents/{agent_id}/dhcp-networks', json=body)

    def unschedule(self, network_id: str, agent_id: str) -> None:
        self.request('DELETE', f'agents/{agent_id}/dhcp-networks/{network_id}')
