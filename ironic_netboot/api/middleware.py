"""``[api]middleware = netboot``: answers ``/v1/boot`` in front of Ironic's API."""

from collections.abc import Iterable
from wsgiref.types import StartResponse
from wsgiref.types import WSGIApplication
from wsgiref.types import WSGIEnvironment

from ironic_netboot.api import app
from ironic_netboot.api.controllers.v1 import netboot_status
from ironic_netboot.compat import seams
from ironic_netboot.serving import routing


class NetbootMiddleware:
    """Sits outside Ironic's authentication, and changes no request.

    A request goes whole either to the boot application, which has no way into
    Ironic's, or to Ironic's. So no spelling of a path can skip authentication.
    """

    def __init__(self, ironic_app: WSGIApplication) -> None:
        self._ironic_app = ironic_app
        self._boot_app = app.BootApplication()
        seams.mount_in_v1('netboot_status', netboot_status.StatusController())
        seams.enlarge_http_servers()
        seams.route_calls(routing.choose)

    def __call__(
        self, environ: WSGIEnvironment, start_response: StartResponse
    ) -> Iterable[bytes]:
        if app.is_boot_path(environ.get('PATH_INFO', '')):
            return self._boot_app.beside_ironic(environ, start_response)
        return self._ironic_app(environ, start_response)
