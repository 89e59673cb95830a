"""``GET /v1/boot/<MAC>/<NAME>``, and beside it the root scripts and ``health``."""

from collections.abc import Callable

from ironic.common.context import RequestContext
import pecan
from wsme.rest import args as wsme_args

from ironic_netboot.api import types
from ironic_netboot.conf import urls
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import grub_answers
from ironic_netboot.drivers.modules import ipxe_guard
from ironic_netboot.serving import root_script
from ironic_netboot.serving import scripts
from ironic_netboot.serving.refusal import Reason
from ironic_netboot.serving.refusal import Refusal

#: Where the application notes who is asking.
ASKER = 'ironic_netboot.asker'


class BootController:
    def __init__(self) -> None:
        self._root_script = root_script.RootScript()
        self._node_scripts = scripts.NodeScripts()

    @pecan.expose()
    def _route(
        self, segments: list[str], request: pecan.Request
    ) -> tuple[Callable[..., str], list[str]]:
        # Left alone, pecan would look each segment up as an attribute.
        if segments == [urls.ROOT_SCRIPT_NAME]:
            return self.get_root_script, []
        if request.path_info == urls.GRUB_ROOT_PATH:
            return self.get_grub_root, []
        if request.path_info == urls.GRUB_PROBE_PATH:
            return self.get_grub_probe, []
        if request.path_info == urls.HEALTH_PATH:
            return self.get_health, []
        if len(segments) == 2 and all(segments):
            return self.get_config, segments
        raise Refusal(Reason.BAD_REQUEST, 'the path is not /v1/boot/<MAC>/<NAME>')

    @pecan.expose(content_type='text/plain')
    def get_root_script(self, request: pecan.Request, response: pecan.Response) -> str:
        return self._root_script.get()

    @pecan.expose(content_type='text/plain')
    def get_grub_root(self, request: pecan.Request, response: pecan.Response) -> str:
        return self._root_script.for_grub()

    @pecan.expose(content_type='text/plain')
    def get_health(self, request: pecan.Request, response: pecan.Response) -> str:
        self._node_scripts.check_database(RequestContext(is_public_api=True))
        return 'OK\n'

    @pecan.expose(content_type='text/plain')
    def get_grub_probe(self, request: pecan.Request, response: pecan.Response) -> str:
        # GRUB takes an answer that is too slow for a 404, unless this is slow too.
        self._node_scripts.check_database(RequestContext(is_public_api=True))
        return grub_answers.UP

    # Not wsexpose: it renders only JSON and XML, and tells clients their faults.
    @pecan.expose(content_type='text/plain')
    def get_config(
        self, request: pecan.Request, response: pecan.Response, mac: str, name: str
    ) -> str:
        try:
            address = wsme_args.from_param(types.mac_address, mac)
            name = wsme_args.from_param(types.file_name, name)
        except ValueError as error:
            raise Refusal(Reason.BAD_REQUEST, str(error)) from None
        context = RequestContext(is_public_api=True)
        text = self._node_scripts.get(context, address, name, request.environ[ASKER])
        # Here and not on the conductor, which may run an older release.
        return ipxe_guard.guard(text) if name == formats.IPXE.file_name else text
