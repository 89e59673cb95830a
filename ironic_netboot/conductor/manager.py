"""Ironic's conductor manager, with the RPC methods of the plug-in."""

from ironic.common import exception
from ironic.common.context import RequestContext
from ironic.conductor import manager
from ironic.conductor import task_manager
import oslo_messaging as messaging

from ironic_netboot import seams
from ironic_netboot.drivers.modules import ipxe_config
from ironic_netboot.drivers.modules import ipxe_script
from ironic_netboot.drivers.modules import root_script


class _Unlogged(str):
    """Ironic's JSON-RPC server logs results, and scripts can hold passwords."""

    def __str__(self) -> str:
        return f'<{len(self)} characters of boot configuration>'


def _fit_to_serve(content: object, name: str) -> str:
    """Hold any boot interface's answer to the rules that protect firmware."""
    try:
        text = content.decode() if isinstance(content, bytes) else content
        if not isinstance(text, str) or not text:
            raise ipxe_script.InvalidScript('it is empty or not text')
        if name.endswith('.ipxe'):
            return ipxe_script.normalize(text)
        ipxe_script.check_size(len(text.encode()))
    except (ipxe_script.InvalidScript, UnicodeError) as error:
        raise exception.Invalid(
            f"the boot interface's {name!r} is not served: {error}"
        ) from None
    return text


class NetbootConductorManager(manager.ConductorManager):
    def prepare_host(self) -> None:
        # Not in __init__: a spawned worker gets the manager by unpickling.
        seams.attach_get_boot_config(
            base=ipxe_config.unsupported, ipxe=ipxe_config.get_boot_config
        )
        seams.attach_root_script(root_script.write)
        super().prepare_host()

    @messaging.expected_exceptions(exception.IronicException)
    def get_boot_config(
        self, context: RequestContext, node_id: int | str, name: str
    ) -> str:
        """Return the node's boot configuration file ``name``. Only reads.

        :raises: NotFound if there is no such node or file.
        :raises: Invalid if the file is not fit for firmware.
        :raises: UnsupportedDriverExtension if the boot interface has no files.
        """
        with task_manager.acquire(
            context, node_id, shared=True, purpose='getting the boot configuration'
        ) as task:
            content = task.driver.boot.get_boot_config(task, name)
        return _Unlogged(_fit_to_serve(content, name))
