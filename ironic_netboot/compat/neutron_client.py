"""Reads Neutron's API through Ironic's own client and ``[neutron]`` credentials."""

from collections.abc import Iterator
from collections.abc import Sequence
from http import HTTPStatus
import importlib
import threading
import types
from typing import Any

from keystoneauth1 import exceptions as keystone_errors
from keystoneauth1 import identity
from keystoneauth1 import loading
from oslo_config import cfg

from ironic_netboot.common import causes
from ironic_netboot.common import exception
from ironic_netboot.common import redact

Resource = dict[str, Any]

TOO_SLOW = 'it does not answer in time'


class Unanswered(exception.NetbootError):
    """The message says why, with no secret."""


class Unreachable(Unanswered):
    """Neutron or Keystone is down, hangs or fails."""


class Unauthorized(Unanswered):
    """The credentials are not accepted."""


class Forbidden(Unanswered):
    """Neutron's policy denies this request."""


class NoSuchRoute(Unanswered):
    """Neutron's back end lacks this extension."""


_BY_STATUS: dict[int, type[Unanswered]] = {
    HTTPStatus.UNAUTHORIZED: Unauthorized,
    HTTPStatus.FORBIDDEN: Forbidden,
    HTTPStatus.NOT_FOUND: NoSuchRoute,
}


def _translate(error: Exception) -> Unanswered:
    chain = causes.chain(error)
    if any(isinstance(each, keystone_errors.Unauthorized) for each in chain):
        return Unauthorized('Keystone does not accept the credentials in [neutron]')
    if any(isinstance(each, TimeoutError) for each in chain):
        return Unreachable(TOO_SLOW)
    for each in chain:
        if isinstance(each, keystone_errors.HttpError) and each.url:
            return Unreachable(f'{redact.url(each.url)} answers {each.http_status}')
    reason = getattr(chain[-1], 'strerror', None)
    # Keystone's address or Neutron's: the operator has to know which.
    pools = [pool for each in chain if (pool := getattr(each, 'pool', None))]
    if reason and pools:
        return Unreachable(f'{pools[-1].host}, port {pools[-1].port}: {reason}')
    return Unreachable(redact.printable(redact.summary(error)))


def is_configured() -> bool:
    """Does ``[neutron]`` say how to log in and to find Neutron? This asks no server."""
    try:
        auth = loading.load_auth_from_conf_options(cfg.CONF, 'neutron')
    except keystone_errors.AuthPluginException:
        return False
    has_catalog = isinstance(auth, identity.BaseIdentityPlugin)
    endpoint = cfg.CONF.neutron.endpoint_override or getattr(auth, 'endpoint', None)
    return bool(auth and (has_catalog or endpoint))


def load() -> types.ModuleType:
    """Import Ironic's client. That takes a second, which other sites are spared."""
    return importlib.import_module('ironic.common.neutron')


class _Connection:
    """One client for the process, so that each report does not cost a new token."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client: Any = None

    def _connected(self, timeout: float) -> Any:
        # By default Ironic connects with no time-out, so only one thread may try.
        if not self._lock.acquire(timeout=timeout):
            raise TimeoutError
        try:
            if self._client is None:
                self._client = load().get_client(auth_from_config=True)
            return self._client
        finally:
            self._lock.release()

    def get(self, path: str, query: dict[str, Any], timeout: float) -> Resource:
        try:
            client = self._connected(timeout)
            # On the session, since that also limits the renewal of its token.
            client.session.timeout = timeout
            reply = client.get(path, params=query, raise_exc=False)
            if reply.ok:
                return dict(reply.json())
        except Exception as error:
            # The catalog may name another address by the next time.
            self._client = None
            raise _translate(error) from None
        kind = _BY_STATUS.get(reply.status_code, Unreachable)
        raise kind(f'it answers {reply.status_code} to GET {path}')


_CONNECTION = _Connection()


def listing(
    path: str, fields: Sequence[str], timeout: float, **filters: Sequence[str]
) -> Iterator[Resource]:
    """Yield a collection such as ``/ports``. A filter passes any one of its values."""
    if not all(filters.values()):
        # Neutron would take an empty filter for none.
        return
    name = path.rpartition('/')[2].removeprefix('dhcp-')
    query: dict[str, Any] = {**filters, 'fields': ['id', *fields]}
    while True:
        body = _CONNECTION.get(path, query, timeout)
        if not isinstance(page := body.get(name), list):
            raise Unreachable(f"its answer to GET {path} is not Neutron's")
        yield from page
        # Sites with pagination_max_limit get pages that they did not ask for.
        links = body.get(f'{name}_links', ())
        if not (page and any(each['rel'] == 'next' for each in links)):
            return
        query['marker'] = page[-1]['id']
