"""``GET /v1/netboot_status/<MAC>``, which runs inside Ironic's own application."""

import threading
from typing import Any

from ironic import api
from ironic.api import method
from ironic.api.controllers.v1 import utils as api_utils
from ironic.common import exception
from pecan import rest
from wsme.rest import args as wsme_args

from ironic_netboot.api import types
from ironic_netboot.diagnostics import explain
from ironic_netboot.diagnostics import view
from ironic_netboot.serving import policy

# A report can wait for dead servers, on a thread that Ironic's API needs too.
MAX_REPORTS = 2


class StatusController(rest.RestController):
    def __init__(self) -> None:
        super().__init__()
        policy.enforcer()
        self._explainer = explain.Explainer()
        self._admitted = threading.Semaphore(MAX_REPORTS)

    # Not wsexpose: Ironic's pecan was built before WSME's renderers were known.
    @method.expose()
    def get_one(self, /, *segments: str, **query: object) -> dict[str, Any]:
        api_utils.check_policy(policy.GET_STATUS)
        if len(segments) != 1:
            raise exception.NotFound('The path is not /v1/netboot_status/<MAC>')
        [mac] = segments
        try:
            address = wsme_args.from_param(types.mac_address, mac)
        except (TypeError, ValueError):
            raise exception.InvalidMAC(mac=mac) from None
        if not self._admitted.acquire(blocking=False):
            api.response.headers['Retry-After'] = '5'
            raise exception.Invalid(
                f'{MAX_REPORTS} boot reports are under way: try again', code=429
            )
        try:
            report = self._explainer.explain(address)
        finally:
            self._admitted.release()
        api.response.headers['Cache-Control'] = 'no-store'
        return view.to_json(report)
