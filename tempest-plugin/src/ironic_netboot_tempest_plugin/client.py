"""The routes that ironic-netboot adds to Ironic's API."""

from collections.abc import Mapping
import dataclasses
from typing import Any

from ironic_tempest_plugin.services.baremetal.v1.json import baremetal_client
from tempest import config

CONF = config.CONF


@dataclasses.dataclass(frozen=True)
class Answer:
    status: int
    #: By names in lower case.
    headers: Mapping[str, str] = dataclasses.field(compare=False)
    # A node's script can hold secrets, and a failed test prints its values.
    body: bytes = dataclasses.field(repr=False)


class NetbootClient(baremetal_client.BaremetalClient):
    @property
    def _api_url(self) -> str:
        return self.base_url.rstrip('/').removesuffix('/v1')

    def _send(self, method: str, url: str, token: str | None) -> Answer:
        # Not request(), which adds a token, raises on errors, and logs the body.
        headers = {'X-Auth-Token': token} if token else {}
        response, body = self.http_obj.request(url, method, headers=headers)
        return Answer(response.status, response, body)

    def ask_as_firmware(
        self, path: str, method: str = 'GET', token: str | None = None
    ) -> Answer:
        """Ask for a path below ``/v1/boot``."""
        root = (CONF.netboot.boot_url or self._api_url).rstrip('/')
        return self._send(method, f'{root}/v1/boot/{path}', token)

    def ask_api(self, path: str, token: str | None) -> Answer:
        """Ask for a path below ``/v1``, with just this token or none."""
        return self._send('GET', f'{self._api_url}/v1/{path}', token)

    def show_report(self, mac: str) -> dict[str, Any]:
        return self._show_request('netboot_status', mac)[1]

    def show_survey(self, **filters: object) -> dict[str, Any]:
        return self._list_request('netboot_status', **filters)[1]
