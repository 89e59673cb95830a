"""Stand-ins for ``ironic`` and ``ironic-conductor``, with the same arguments."""

from collections.abc import Callable
import importlib
import sys

from ironic.command import conductor as ironic_conductor
from ironic.command import singleprocess

from ironic_netboot import conf
from ironic_netboot import exception
from ironic_netboot import seams
from ironic_netboot import urls

_MANAGER = ('ironic_netboot.conductor.manager', 'NetbootConductorManager')


def _run(ironic_main: Callable[[], None], with_api: bool) -> None:
    def check_and_choose_manager() -> tuple[str, str]:
        # Fail here, in the parent: a worker that fails is restarted for ever.
        from ironic_netboot.api import app
        from ironic_netboot.drivers.modules import root_script

        conf.validate()
        seams.require(seams.CONDUCTOR_SEAMS)
        if conf.CONF.pxe.ipxe_use_boot_config_api:
            root_script.render(urls.api_root_url())
        if with_api and 'netboot' in conf.CONF.api.middleware:
            app.check_set_up()
        # Ironic would swallow an ImportError.
        importlib.import_module(_MANAGER[0])
        return _MANAGER

    try:
        seams.substitute_manager(check_and_choose_manager)
        ironic_main()
    except exception.NetbootError as error:
        sys.exit(f'ironic-netboot: error: {error}')


def combined() -> None:
    _run(singleprocess.main, with_api=True)


def conductor() -> None:
    _run(ironic_conductor.main, with_api=False)
