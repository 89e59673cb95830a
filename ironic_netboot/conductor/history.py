"""What the plug-in tells the operator about a node, in its history and in the log."""

import logging

from ironic import objects
from ironic.common import states
from ironic.conductor import utils as conductor_utils
from oslo_log import log

__all__: list[str] = []

LOG = log.getLogger(__name__)


def add(node: objects.Node, event: str, level: int = logging.WARNING) -> None:
    LOG.log(level, 'Node %s: %s', node.uuid, event)
    # Not as an error: that would set last_error on an operation that goes on.
    conductor_utils.node_history_record(node, event=event, event_type=states.TAKEOVER)
