"""Where firmware finds the boot configuration API."""

from ironic.common import exception as ironic_exception
from keystoneauth1 import exceptions as keystone_exception

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import types

__all__: list[str] = []

BOOT_PATH = '/v1/boot'
HEALTH_PATH = f'{BOOT_PATH}/health'
ROOT_SCRIPT_NAME = 'boot.ipxe'
GRUB_ROOT_PATH = f'{BOOT_PATH}/grub.cfg'
#: Like the health check, but GRUB can tell that it was answered.
GRUB_PROBE_PATH = f'{BOOT_PATH}/probe/grub.cfg'


class NoRootURL(exception.InvalidConfiguration):
    def __init__(self, cause: str) -> None:
        super().__init__(f'set [pxe]ipxe_config_api_root_url: {cause}')
        self.cause = cause


def api_root_url() -> str:
    """Return the API's URL for firmware, without ``/v1/boot``."""
    if CONF.pxe.ipxe_config_api_root_url:
        return CONF.pxe.ipxe_config_api_root_url

    # Ironic's drivers read options as they are imported.
    from ironic.drivers.modules import deploy_utils

    try:
        return types.parse_root_url(deploy_utils.get_ironic_api_url())
    except (
        ironic_exception.IronicException,
        keystone_exception.ClientException,
        ValueError,
    ) as error:
        raise NoRootURL(f"Ironic's own API URL cannot be used: {error}") from None


def root_script_url(root_url: str) -> str:
    return f'{root_url}{BOOT_PATH}/{ROOT_SCRIPT_NAME}'
