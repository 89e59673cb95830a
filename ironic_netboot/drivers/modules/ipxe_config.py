"""The iPXE boot format: the functions of ``formats.Handler``."""

from ironic.common import exception
from ironic.common import pxe_utils
from ironic.conductor.task_manager import TaskManager
from ironic.drivers.base import BootInterface

from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import ipxe_downloads
from ironic_netboot.drivers.modules import ipxe_script
from ironic_netboot.drivers.modules import rebuild
from ironic_netboot.drivers.modules import script_file

__all__ = ['get_boot_config', 'script_path']

check = ipxe_script.normalize
images = rebuild.images
write_script = rebuild.write_script
downloads = ipxe_downloads.of_script


def roots() -> list[str]:
    return [CONF.deploy.http_root]


def script_path(node_uuid: str) -> str:
    return pxe_utils.get_pxe_config_file_path(node_uuid, ipxe_enabled=True)


def get_boot_config(self: BootInterface, task: TaskManager, name: str) -> str:
    """Return the iPXE script that Ironic prepared for the node on this host."""
    if name != formats.IPXE.file_name:
        raise exception.NotFound(f'the boot interface has no file named {name!r}')
    script = script_file.read(script_path(task.node.uuid), check)
    # Without the API, firmware gets the script through a link in this folder.
    folder = f'{CONF.deploy.http_url.rstrip("/")}/{CONF.pxe.pxe_config_subdir}/'
    return ipxe_script.rebase(script, folder)


def is_for_another_loader(path: str) -> bool:
    return False


def publish(node_uuid: str) -> None:
    """The files are in the web server's folder already."""


def boots_agent(node_uuid: str) -> bool:
    # Ironic replaces this line when it prepares an instance.
    with open(script_path(node_uuid), 'rb') as script:
        return any(line.rstrip() == b'goto deploy' for line in script)


def remove(task: TaskManager) -> None:
    pxe_utils.clean_up_pxe_config(task, ipxe_enabled=True)
