"""Stops a task whose lock on its node was taken away.

Ironic frees the locks of a conductor that has missed its heartbeats, and never tells
that conductor. If it was only frozen, it wakes up and goes on: it saves its old view of
the node over a successor's work, and switches the machine off or on. So three doors
are guarded here:

* Each write of the node's row compares the lock, in the transaction that writes.
* ``task.shared`` and ``task.driver`` look the lock up again, unless it was just seen.
  Ironic reads one of them before it touches power, boot device, networks or volumes.
* So does each command to the agent, and each change of DHCP options.
"""

from collections.abc import Callable
import contextlib
import time
from typing import Any
import weakref

from ironic.common import exception
from ironic.db import api as dbapi
from oslo_log import log
import sqlalchemy as sa

from ironic_netboot.compat import patching
from ironic_netboot.conf import CONF

LOG = log.getLogger(__name__)

_TASK = 'ironic.conductor.task_manager:TaskManager'
_NODE_MODEL = 'ironic.db.sqlalchemy.models:Node'
_RESERVE = 'ironic.db.sqlalchemy.api:Connection.reserve_node'
# Ironic calls this for each try, and after a freeze a command's time-out leads to one.
_AGENT_COMMAND = 'ironic.drivers.modules.agent_client:AgentClient._get_command_url'
_DHCP = tuple(
    f'ironic.common.dhcp_factory:DHCPFactory.{name}'
    for name in ('update_dhcp', 'clean_dhcp')
)
_TASK_METHODS = ('_lock', 'release_resources', 'downgrade_lock', '_write_exception')
SEAMS = (
    *(f'{_TASK}.{name}' for name in _TASK_METHODS),
    _NODE_MODEL,
    _RESERVE,
    _AGENT_COMMAND,
    *_DHCP,
)

# Far less than any heartbeat time-out, after which a lock may be taken away.
_TRUST_SECONDS = 2


class LockLost(BaseException):
    """Not an Exception: Ironic's error handlers would tear the deployment down."""


class _Hold:
    """One task's lock. It lasts as long as the task believes in it."""

    def __init__(self, node_uuid: str) -> None:
        self.node_uuid = node_uuid
        self.is_lost = False
        # Not the monotonic clock, which stands still while a VM is suspended.
        self._seen_at = time.time()

    def check(self) -> None:
        if not self.is_lost and abs(time.time() - self._seen_at) > _TRUST_SECONDS:
            now = time.time()
            # Ironic's own connections, which outwait a database that stalls.
            for (reservation,) in dbapi.get_instance().get_nodeinfo_list(
                ['reservation'], {'uuid': self.node_uuid}
            ):
                self.compare(reservation)
            self._seen_at = now
        if self.is_lost:
            raise LockLost(self.node_uuid)

    def compare(self, reservation: str | None) -> None:
        if not self.is_lost and (reservation or '').lower() != CONF.host.lower():
            self.is_lost = True
            LOG.warning(
                'Dropping the work on node %s: its lock was taken from this conductor',
                self.node_uuid,
            )
        if self.is_lost:
            raise LockLost(self.node_uuid)


_HOLDS: weakref.WeakValueDictionary[str, _Hold] = weakref.WeakValueDictionary()


def _hold_of(task: Any) -> _Hold | None:
    return vars(task).get('_netboot_hold')


def check_held(task: Any) -> None:
    """Raise LockLost if the task had the lock, and no longer has."""
    if hold := _hold_of(task):
        hold.check()


def _forget(task: Any) -> None:
    if hold := vars(task).pop('_netboot_hold', None):
        _HOLDS.pop(hold.node_uuid, None)


def _checked_attribute(name: str) -> property:
    def get(task: Any) -> Any:
        check_held(task)
        return vars(task).get(name)

    def set_(task: Any, value: Any) -> None:
        vars(task)[name] = value

    return property(get, set_)


def _dhcp(
    original: Callable[..., Any], factory: Any, task: Any, *args: Any, **kwargs: Any
) -> Any:
    check_held(task)
    return original(factory, task, *args, **kwargs)


def _lock(original: Callable[[Any], None], task: Any) -> None:
    original(task)
    vars(task)['_netboot_hold'] = _HOLDS[task.node.uuid] = _Hold(task.node.uuid)


def _release(original: Callable[[Any], None], task: Any) -> None:
    hold = _hold_of(task)
    _forget(task)
    if hold is None:
        original(task)
        return
    try:
        if not hold.is_lost:
            original(task)
            return
    except (exception.NodeLocked, exception.NodeNotLocked):
        pass
    # The lock is another's by now, so let go of all else without it.
    task.shared = True
    original(task)


def _downgrade(original: Callable[[Any], None], task: Any) -> None:
    check_held(task)
    _forget(task)
    original(task)


def _write_exception(original: Callable[..., None], task: Any, future: Any) -> None:
    with contextlib.suppress(LockLost):
        original(task, future)


def _exit(original: Callable[..., Any], task: Any, kind: Any, *rest: Any) -> Any:
    result = original(task, kind, *rest)
    if kind is LockLost:
        # The threads of an RPC server survive only an Exception.
        raise exception.NodeLocked(node=task.node_id, host='another conductor')
    return result


def _command(
    original: Callable[..., Any], client: Any, node: Any, *args: Any, **kwargs: Any
) -> Any:
    if hold := _HOLDS.get(node.uuid):
        hold.check()
    return original(client, node, *args, **kwargs)


def _before_update(mapper: Any, connection: Any, row: Any) -> None:
    # Ironic has read this row FOR UPDATE, so the lock cannot change before the commit.
    if hold := _HOLDS.get(row.uuid):
        hold.compare(row.reservation)


def _reserve(original: Callable[..., Any], dbapi: Any, tag: str, node_id: Any) -> Any:
    # A lock has only the host's name. Were this host to take it again, a task that has
    # lost it could not tell.
    if isinstance(node_id, str) and node_id in _HOLDS:
        raise exception.NodeLocked(node=node_id, host=tag)
    return original(dbapi, tag, node_id)


def fence() -> None:
    for name in ('shared', 'driver'):
        setattr(patching.get(_TASK), name, _checked_attribute(name))
    for seam in _DHCP:
        patching.wrap(seam, _dhcp)
    patching.wrap(f'{_TASK}._lock', _lock)
    patching.wrap(f'{_TASK}.release_resources', _release)
    patching.wrap(f'{_TASK}.downgrade_lock', _downgrade)
    patching.wrap(f'{_TASK}._write_exception', _write_exception)
    patching.wrap(f'{_TASK}.__exit__', _exit)
    patching.wrap(_RESERVE, _reserve)
    patching.wrap(_AGENT_COMMAND, _command)
    if not sa.event.contains(
        patching.get(_NODE_MODEL), 'before_update', _before_update
    ):
        sa.event.listen(patching.get(_NODE_MODEL), 'before_update', _before_update)
