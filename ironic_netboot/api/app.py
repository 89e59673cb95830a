"""The WSGI application for ``/v1/boot``: a script, or always the same 404."""

from collections.abc import Callable
from collections.abc import Iterable
from http import HTTPStatus
import logging
import threading
import time
from typing import NoReturn
from wsgiref.types import StartResponse
from wsgiref.types import WSGIEnvironment

from oslo_log import log
import pecan

from ironic_netboot import conf
from ironic_netboot.api import client_address
from ironic_netboot.api.controllers import root
from ironic_netboot.api.controllers.v1 import boot
from ironic_netboot.common import exception
from ironic_netboot.common import metrics
from ironic_netboot.common import redact
from ironic_netboot.compat import seams
from ironic_netboot.conf import urls
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import grub_answers
from ironic_netboot.drivers.modules import grub_root
from ironic_netboot.drivers.modules import root_script as root_template
from ironic_netboot.serving import request_trail
from ironic_netboot.serving import root_script
from ironic_netboot.serving.refusal import Reason
from ironic_netboot.serving.refusal import Refusal

LOG = log.getLogger(__name__)

#: Where a server can note, by time.monotonic(), when a request came.
ARRIVAL = 'ironic_netboot.arrival'

# A load balancer would take a busy host for a dead one, and GRUB asks for its root file
# only once.
_NEVER_SHED = (urls.HEALTH_PATH, urls.GRUB_ROOT_PATH)

_METHODS = ('GET', 'HEAD')
_MAX_PATH_LENGTH = 400
_MAX_LOGGED_LENGTH = 120
# These happen on a healthy site, or at any client's whim.
_ORDINARY = {
    Reason.TURNED_OFF,
    Reason.BAD_REQUEST,
    Reason.UNKNOWN_MAC,
    Reason.STATE,
    Reason.NO_SCRIPT,
}
# Load balancers ask from outside the provisioning network. And GRUB believes a 404 only
# from a host that has answered its probe.
_OPEN_TO_ALL = (urls.HEALTH_PATH, urls.GRUB_PROBE_PATH)
# A script is right only for as long as the node's state lasts.
_HEADERS = [('Cache-Control', 'no-store'), ('X-Content-Type-Options', 'nosniff')]


def is_boot_path(path: str) -> bool:
    return path == urls.BOOT_PATH or path.startswith(urls.BOOT_PATH + '/')


def check_set_up() -> None:
    """Raise what would otherwise fail every request."""
    conf.validate()
    seams.require(seams.API_SEAMS)
    root_template.render(root_script.SAME_HOST, served_by_api=True)
    if conf.CONF.netboot.grub_use_boot_config_api and (
        url := conf.CONF.pxe.ipxe_config_api_root_url
    ):
        grub_root.render(url)


def _check_request(environ: WSGIEnvironment) -> None:
    method, path = environ['REQUEST_METHOD'], environ.get('PATH_INFO', '')
    if method not in _METHODS:
        raise Refusal(Reason.BAD_REQUEST, 'the method is not GET or HEAD')
    if len(path) > _MAX_PATH_LENGTH or not path.isascii() or not is_boot_path(path):
        raise Refusal(Reason.BAD_REQUEST, 'the path is not /v1/boot/<MAC>/<NAME>')
    if path not in _OPEN_TO_ALL and not client_address.is_allowed(environ):
        raise Refusal(Reason.NETWORK, 'the client is outside [netboot]allowed_networks')


def is_worth_a_thread(environ: WSGIEnvironment) -> bool:
    """If not, ``BootApplication.shed`` gives the request its final answer."""
    try:
        _check_request(environ)
    except Refusal:
        return False
    return True


def _respond(
    method: str,
    start_response: StartResponse,
    status: HTTPStatus,
    text: str | None = None,
    retry_after: int | None = None,
) -> list[bytes]:
    body = (text or f'{status.phrase}\n').encode()
    headers = [
        # First, because GRUB overlooks the first header of a 404, and stalls for
        # minutes if that was the length.
        ('Content-Type', 'text/plain; charset=UTF-8'),
        ('Content-Length', str(len(body))),
        *_HEADERS,
    ]
    if retry_after:
        headers.append(('Retry-After', str(retry_after)))
    start_response(f'{status.value} {status.phrase}', headers)
    return [] if method == 'HEAD' else [body]


def refusal_for(
    method: str, path: str, start_response: StartResponse, retry_after: int | None
) -> list[bytes]:
    """The answer depends on the name that was asked for, never on the reason."""
    if not path.endswith(f'/{formats.GRUB.file_name}'):
        return _respond(method, start_response, HTTPStatus.NOT_FOUND, None, retry_after)
    if retry_after:
        # After HTTP boot, GRUB takes Retry-After for an error and drops a 404's body.
        return _respond(method, start_response, HTTPStatus.OK, grub_answers.WAIT)
    return _respond(method, start_response, HTTPStatus.NOT_FOUND, grub_answers.REFUSED)


class BootApplication:
    def __init__(self) -> None:
        check_set_up()
        seams.cache_controller_signatures()
        self._admitted = threading.Semaphore(conf.CONF.netboot.max_requests)
        # Context locals are global: ours would replace those of Ironic's pecan.
        self._pecan = pecan.Pecan(
            root.RootController(),
            use_context_locals=False,
            force_canonical=False,
            guess_content_type_from_ext=False,
        )

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        return self._answer(environ, start_response, self._admit)

    def shed(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        """Answer, without blocking, a request that the server has no room for."""

        def refuse(*request: object) -> NoReturn:
            raise Refusal(Reason.OVERLOAD, "the listener's queue is full")

        return self._answer(environ, start_response, refuse)

    def beside_ironic(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        """Answer on Ironic's own port, which its operator may close to machines."""

        def refuse(*request: object) -> NoReturn:
            raise Refusal(Reason.TURNED_OFF, '[api]enable_ramdisk_endpoints is false')

        # Older releases of Ironic lack the option.
        is_open = getattr(conf.CONF.api, 'enable_ramdisk_endpoints', True)
        if not is_open:
            return self._answer(environ, start_response, refuse)
        return self(environ, start_response)

    def _answer(
        self,
        environ: WSGIEnvironment,
        start_response: StartResponse,
        serve: Callable[
            [str, str, request_trail.Asker, StartResponse], Iterable[bytes]
        ],
    ) -> Iterable[bytes]:
        arrival = environ.get(ARRIVAL) or time.monotonic()
        method, path = environ['REQUEST_METHOD'], environ.get('PATH_INFO', '')
        client = client_address.of(environ)
        request = redact.printable(f'{method} {path}'[:_MAX_LOGGED_LENGTH])
        is_health = path == urls.HEALTH_PATH and method in _METHODS
        try:
            _check_request(environ)
            asker = request_trail.Asker(
                str(client or 'an unknown address'),
                environ.get('QUERY_STRING') == root_template.FAILED_DOWNLOAD_QUERY,
            )
            body = serve(method, path, asker, start_response)
        except Refusal as error:
            refusal = error
        except Exception as error:
            LOG.debug('The cause of an internal refusal', exc_info=True)
            refusal = Refusal(
                Reason.INTERNAL, f'{type(error).__name__}: {redact.summary(error)}'
            )
        else:
            if path not in _OPEN_TO_ALL:
                LOG.info('Served %s to %s', request, client)
                metrics.count_request('served', '', time.monotonic() - arrival)
            return body
        # Outside "except", where oslo.log would append the exception once more.
        LOG.log(
            logging.INFO if refusal.reason in _ORDINARY else logging.WARNING,
            'Refused %s from %s (%s): %s',
            *(request, client, refusal.reason, redact.printable(str(refusal))),
        )
        if is_health:
            return _respond(method, start_response, HTTPStatus.SERVICE_UNAVAILABLE)
        outcome = 'retry' if refusal.retry_after else 'refused'
        metrics.count_request(outcome, refusal.reason, time.monotonic() - arrival)
        return refusal_for(method, path, start_response, refusal.retry_after)

    def _admit(
        self,
        method: str,
        path: str,
        asker: request_trail.Asker,
        start_response: StartResponse,
    ) -> Iterable[bytes]:
        # No header, query or body can change the answer, so pecan gets none.
        environ = {
            'REQUEST_METHOD': method,
            'PATH_INFO': path,
            'SERVER_NAME': 'netboot',
            'SERVER_PORT': '80',
            'wsgi.url_scheme': 'http',
            boot.ASKER: asker,
        }
        counted = path not in _NEVER_SHED
        if counted and not self._admitted.acquire(blocking=False):
            raise Refusal(Reason.OVERLOAD, '[netboot]max_requests are under way')
        try:
            return self._pecan(
                environ,
                lambda status, headers: start_response(status, headers + _HEADERS),
            )
        except exception.InvalidConfiguration as error:
            raise Refusal(Reason.INVALID_SCRIPT, str(error)) from None
        finally:
            if counted:
                self._admitted.release()
