"""How a process of ours reaches Ironic's database and conductors."""

from ironic import objects
from ironic.common import rpc
from ironic.objects import base as objects_base

from ironic_netboot.conf import CONF


def start_rpc() -> None:
    """Do as Ironic's commands do, but leave the service's log file alone."""
    # Registers the tables, and with them oslo.db's options.
    import ironic.db.sqlalchemy.models  # noqa: F401

    objects.register_all()
    rpc.set_defaults(control_exchange='ironic')
    rpc.init(CONF)


def choose_database() -> None:
    """With [DEFAULT]use_rpc_for_database, have conductors read it for this process."""
    if CONF.use_rpc_for_database:
        from ironic.objects import indirection

        objects_base.IronicObject.indirection_api = (
            indirection.IronicObjectIndirectionAPI()
        )


def database_is_behind_rpc() -> bool:
    return bool(objects_base.IronicObject.indirection_api)


def conductor_is_out_of_reach() -> bool:
    """With no RPC transport, only the conductor's own process can call it."""
    return CONF.rpc_transport == 'none' and rpc.GLOBAL_MANAGER is None
