"""Where the plug-in attaches to Ironic's DHCP provider for Neutron."""

from collections.abc import Callable
from typing import Any

from ironic_netboot.compat import patching

_UPDATE_OPTIONS = 'ironic.dhcp.neutron:NeutronDHCPApi.update_dhcp_opts'
_GET_CLIENT = 'ironic.common.neutron:get_client'

SEAMS = (_UPDATE_OPTIONS, _GET_CLIENT)


def rewrite_options(rewrite: Callable[[Any, list[Any]], list[Any]]) -> None:
    """Have Neutron get ``rewrite(node, options)`` in place of a node's options."""

    def update(
        original: Callable[..., None],
        provider: Any,
        task: Any,
        options: list[Any],
        *args: Any,
        **kwargs: Any,
    ) -> None:
        original(provider, task, rewrite(task.node, options), *args, **kwargs)

    patching.wrap(_UPDATE_OPTIONS, update)


def port_options(context: Any, port_id: str) -> list[dict[str, Any]]:
    client = patching.get(_GET_CLIENT)(context=context, auth_from_config=True)
    try:
        return client.get_port(port_id).extra_dhcp_opts or []
    finally:
        # Before Ironic 39 the client is the SDK's bare proxy, which has no close().
        if hasattr(client, 'close'):
            client.close()
