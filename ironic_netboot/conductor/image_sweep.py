"""Removes the instance images of deployments that another conductor has finished.

Ironic removes an image only on the conductor that runs that step, and an image is a
tenant's data.
"""

import contextlib
import os
import types
from typing import Any

from ironic.common import exception
from ironic.common import states
from ironic.common.context import RequestContext
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils
from oslo_log import log
from oslo_utils import uuidutils

from ironic_netboot.compat import image_seams
from ironic_netboot.compat import site_queries

__all__: list[str] = []

LOG = log.getLogger(__name__)

_IN_USE = (states.DEPLOYING, states.DEPLOYWAIT, states.DEPLOYHOLD)


def _remove(node: Any) -> None:
    deploy_utils.destroy_http_instance_images(node)
    LOG.info('Removed the left-over instance image of node %s', node.uuid)


def sweep(context: RequestContext) -> None:
    folder = image_seams.served_folder()
    names = os.listdir(folder) if os.path.isdir(folder) else []
    uuids = [
        name
        for name in names
        if uuidutils.is_uuid_like(name) and os.path.islink(os.path.join(folder, name))
    ]
    for uuid, row in site_queries.nodes_by_uuid(uuids, ['provision_state']):
        if row is None:
            _remove(types.SimpleNamespace(uuid=uuid))
        elif row.provision_state not in _IN_USE:
            with (
                contextlib.suppress(exception.NodeLocked, exception.NodeNotFound),
                task_manager.acquire(
                    context, uuid, retry=False, load_driver=False, purpose='image sweep'
                ) as task,
            ):
                if task.node.provision_state not in _IN_USE:
                    _remove(task.node)
