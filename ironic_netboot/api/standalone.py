"""Setting up a process that serves ``/v1/boot`` without Ironic's API."""

from collections.abc import Sequence

from ironic.common import service as ironic_service

from ironic_netboot import conf
from ironic_netboot.common import exception
from ironic_netboot.compat import connections


def prepare(argv: Sequence[str]) -> None:
    """Read Ironic's configuration, and refuse one that cannot work."""
    ironic_service.prepare_command(list(argv))
    conf.validate()
    if conf.CONF.rpc_transport == 'none':
        raise exception.InvalidConfiguration(
            'with [DEFAULT]rpc_transport = none no other process can reach the '
            'conductor: set [netboot]listen_in_combined = true, and '
            'ironic-netboot-combined opens the boot port itself'
        )
    connections.choose_database()
