"""From a MAC to the node's script: find, gate, fetch."""

import functools

from ironic.common import exception
from ironic.common.context import RequestContext
from oslo_db import exception as db_exception
import sqlalchemy as sa

from ironic_netboot.api import gate
from ironic_netboot.api import nodes
from ironic_netboot.api.refusal import Reason
from ironic_netboot.api.refusal import Refusal
from ironic_netboot.api.refusal import summary
from ironic_netboot.conductor import rpcapi
from ironic_netboot.mac import MAC


class NodeScripts:
    @functools.cached_property
    def _rpcapi(self) -> rpcapi.BootConductorAPI:
        # Made at first use, so after the server has forked.
        return rpcapi.BootConductorAPI()

    def get(self, context: RequestContext, mac: MAC, name: str) -> str:
        try:
            node = nodes.find(context, mac)
        except (db_exception.DBError, sa.exc.SQLAlchemyError) as error:
            raise Refusal(Reason.DATABASE, summary(error)) from None
        if node is None:
            raise Refusal(Reason.UNKNOWN_MAC, f'no port has the address {mac}')
        gate.check_policy(node, mac, name)
        gate.check_state(node)
        return self._fetch(context, node, name)

    def _fetch(self, context: RequestContext, node: nodes.Node, name: str) -> str:
        conductor = None
        try:
            conductor = self._rpcapi.get_conductor_for(node)
            topic = self._rpcapi.topic_of(conductor)
            return self._rpcapi.get_boot_config(context, node.uuid, name, topic)
        except Exception as error:
            reason = Reason.CONDUCTOR
            if conductor and isinstance(
                error, exception.NotFound | exception.UnsupportedDriverExtension
            ):
                reason = Reason.NO_SCRIPT
            elif isinstance(error, exception.Invalid):
                reason = Reason.INVALID_SCRIPT
            raise Refusal(
                reason, f'node {node.uuid}, conductor {conductor}: {summary(error)}'
            ) from None
