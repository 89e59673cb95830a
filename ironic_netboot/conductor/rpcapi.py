"""The client side of the plug-in's RPC methods, on any of Ironic's transports."""

from collections.abc import Callable
from typing import Any

from ironic.common.context import RequestContext
from ironic.conductor import rpcapi
from keystoneauth1 import exceptions as keystone_exception
import oslo_messaging as messaging

from ironic_netboot import seams
from ironic_netboot.conductor import json_rpc_session
from ironic_netboot.conf import CONF

_JSON_RPC_METHOD_NOT_FOUND = -32601


class ConductorError(Exception):
    """A call failed for a reason that has nothing to do with the node."""


class ConductorUnreachable(ConductorError):
    """No answer came."""


class PluginMissing(ConductorError):
    def __init__(self) -> None:
        super().__init__(
            'it runs without the plug-in; start it with ironic-netboot-conductor '
            'or ironic-netboot-combined'
        )


def _check_json_rpc_error(error: dict[str, Any]) -> None:
    if error.get('code') == _JSON_RPC_METHOD_NOT_FOUND:
        raise PluginMissing
    if 'data' not in error:
        raise ConductorError(error.get('message'))


class BootConductorAPI(rpcapi.ConductorAPI):
    """Ironic's RPC client, with calls that give up after a short time."""

    def __init__(self, purpose: str = 'boot') -> None:
        """Clients of different purposes share no JSON-RPC connections."""
        super().__init__()
        self._hurry: Callable[[Any], Any]
        if CONF.rpc_transport == 'json-rpc':
            self._hurry = seams.json_rpc_caller(
                json_rpc_session.Session(), _check_json_rpc_error, purpose
            )
        elif CONF.rpc_transport == 'none':
            self._hurry = lambda call: call
        else:
            timeout = CONF.netboot.rpc_timeout
            self._hurry = lambda call: call.prepare(timeout=timeout, retry=0)

    def topic_of(self, conductor: str) -> str:
        return f'{self.topic}.{conductor}'

    def get_boot_config(
        self,
        context: RequestContext,
        node_id: int | str,
        name: str,
        topic: str | None = None,
    ) -> str:
        """Return the node's boot configuration file ``name``."""
        return self._call(context, topic, 'get_boot_config', node_id=node_id, name=name)

    def take_over_boot(
        self, context: RequestContext, node_id: str, stamp: int, topic: str
    ) -> None:
        """Have a conductor replace the holder that the record with ``stamp`` names."""
        self._call(context, topic, 'take_over_boot', node_id=node_id, stamp=stamp)

    def _call(
        self, context: RequestContext, topic: str | None, method: str, **arguments: Any
    ) -> Any:
        call = self._hurry(seams.prepare_call(self, topic or self.topic))
        try:
            return call.call(context, method, **arguments)
        except messaging.RemoteError as error:
            if error.exc_type in ('NoSuchMethod', 'UnsupportedVersion'):
                raise PluginMissing from None
            raise ConductorError(f'{error.exc_type}: {error.value}') from None
        except AttributeError as error:
            # In-process, Ironic looks the method up on its own manager.
            if error.name == method:
                raise PluginMissing from None
            raise
        except (
            messaging.MessagingException,
            keystone_exception.ClientException,
        ) as error:
            raise ConductorUnreachable(str(error)) from None
