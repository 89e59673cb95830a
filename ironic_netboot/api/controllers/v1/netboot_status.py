"""``GET /v1/netboot_status[/<MAC>]``, which runs inside Ironic's own application."""

from collections.abc import Iterator
import contextlib
import threading
from typing import Any

from ironic import api
from ironic import objects
from ironic.api import method
from ironic.api.controllers.v1 import collection
from ironic.api.controllers.v1 import utils as api_utils
from ironic.common import args
from ironic.common import exception
from oslo_policy import policy as oslo_policy
from pecan import rest
from wsme.rest import args as wsme_args

from ironic_netboot.api import types
from ironic_netboot.diagnostics import explain
from ironic_netboot.diagnostics import view
from ironic_netboot.diagnostics.fleet import json_view
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.serving import policy

# A report can wait for dead servers, on a thread that Ironic's API needs too.
MAX_REPORTS = 2


def _authorize() -> None:
    try:
        api_utils.check_policy(policy.GET_STATUS)
    except oslo_policy.InvalidScope:
        # Ironic would answer a domain's token with 500.
        raise exception.HTTPForbidden(resource=policy.GET_STATUS) from None


class StatusController(rest.RestController):
    def __init__(self) -> None:
        super().__init__()
        policy.enforcer()
        self._explainer = explain.Explainer()
        self._admitted = threading.Semaphore(MAX_REPORTS)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        if not self._admitted.acquire(blocking=False):
            api.response.headers['Retry-After'] = '5'
            raise exception.Invalid(
                f'{MAX_REPORTS} boot reports are under way: try again', code=429
            )
        try:
            yield
        finally:
            self._admitted.release()
        api.response.headers['Cache-Control'] = 'no-store'

    # Not wsexpose: Ironic's pecan was built before WSME's renderers were known.
    @method.expose()
    @args.validate(marker=args.uuid, limit=args.integer, stuck=args.boolean)
    def get_all(
        self,
        marker: str | None = None,
        limit: int | None = None,
        stuck: bool | None = None,
    ) -> dict[str, Any]:
        _authorize()
        limit = api_utils.validate_limit(limit)
        after = (
            objects.Node.get_by_uuid(api.request.context, marker).id if marker else 0
        )
        with self._reporting():
            try:
                found = survey.take()
            except survey.Unreadable as error:
                raise exception.TemporaryFailure(str(error)) from None
        rows = [
            each
            for each in found.rows
            if each.node.id > after and stuck in (None, bool(each.standing.cause))
        ]
        page = json_view.to_json(found, rows[:limit])
        filters = {} if stuck is None else {'stuck': stuck}
        following = collection.get_next(
            page['nodes'], limit, 'netboot_status', 'node_uuid', **filters
        )
        return page | ({'next': following} if following else {})

    @method.expose()
    def get_one(self, /, *segments: str, **query: object) -> dict[str, Any]:
        _authorize()
        if len(segments) != 1:
            raise exception.NotFound('The path is not /v1/netboot_status/<MAC>')
        [mac] = segments
        try:
            address = wsme_args.from_param(types.mac_address, mac)
        except (TypeError, ValueError):
            raise exception.InvalidMAC(mac=mac) from None
        with self._reporting():
            return view.to_json(self._explainer.explain(address))
