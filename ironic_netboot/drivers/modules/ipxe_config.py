"""``get_boot_config`` for Ironic's boot interfaces."""

from ironic.common import exception
from ironic.common import pxe_utils
from ironic.conductor.task_manager import TaskManager
from ironic.drivers.base import BootInterface

from ironic_netboot import urls
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import ipxe_script


def script_path(node_uuid: str) -> str:
    return pxe_utils.get_pxe_config_file_path(node_uuid, ipxe_enabled=True)


def unsupported(self: BootInterface, task: TaskManager, name: str) -> str:
    """The method of every boot interface that does not define its own."""
    raise exception.UnsupportedDriverExtension(
        driver=task.node.driver, extension='get_boot_config'
    )


def get_boot_config(self: BootInterface, task: TaskManager, name: str) -> str:
    """Return the iPXE script that Ironic prepared for the node on this host."""
    if name != urls.SCRIPT_NAME:
        raise exception.NotFound(f'the boot interface has no file named {name!r}')
    path = script_path(task.node.uuid)
    try:
        with open(path, 'rb') as file:
            content = file.read(ipxe_script.MAX_BYTES + 1)
        ipxe_script.check_size(len(content))
        script = ipxe_script.normalize(content.decode())
    except (FileNotFoundError, NotADirectoryError):
        raise exception.NotFound(f'{path} does not exist') from None
    except OSError as error:
        raise exception.TemporaryFailure(
            f'cannot read {path}: {error.strerror}'
        ) from None
    except UnicodeDecodeError:
        raise exception.Invalid(f'{path} is not served: it is not UTF-8') from None
    except ipxe_script.InvalidScript as error:
        raise exception.Invalid(f'{path} is not served: {error}') from None
    # Without the API, firmware gets the script through a link in this folder.
    folder = f'{CONF.deploy.http_url.rstrip("/")}/{CONF.pxe.pxe_config_subdir}/'
    return ipxe_script.rebase(script, folder)
