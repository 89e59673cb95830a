"""Squares the boot files on this conductor's disk with the holder records."""

from collections.abc import Callable
from collections.abc import Iterator
import contextlib
import os
import pathlib
import shutil
import types
from typing import Any

from ironic.common import exception
from ironic.common.context import RequestContext
from ironic.conductor import task_manager
from ironic.db import api as dbapi
from ironic.drivers.modules import deploy_utils
from oslo_log import log
from oslo_utils import uuidutils

from ironic_netboot import holder
from ironic_netboot.conductor import boot_files
from ironic_netboot.conductor.boot_files import Standing
from ironic_netboot.conf import CONF

LOG = log.getLogger(__name__)

_COLUMNS = [
    *('uuid', 'driver', 'conductor_group', 'provision_state', 'boot_interface'),
    *('driver_internal_info', 'inspection_started_at', 'inspection_finished_at'),
]
_NODES_PER_QUERY = 200

Action = Callable[[task_manager.TaskManager], None]


def _nodes_with_a_script() -> Iterator[tuple[str, Any]]:
    """Yield each UUID with its node's row, or with None if it was deleted."""
    root = CONF.deploy.http_root
    uuids = [
        name
        for name in (os.listdir(root) if os.path.isdir(root) else [])
        if uuidutils.is_uuid_like(name) and boot_files.script_stamp(name) is not None
    ]
    for start in range(0, len(uuids), _NODES_PER_QUERY):
        batch = uuids[start : start + _NODES_PER_QUERY]
        rows = dbapi.get_instance().get_nodeinfo_list(_COLUMNS, {'uuid_in': batch})
        found = {
            row[0]: types.SimpleNamespace(**dict(zip(_COLUMNS, row, strict=True)))
            for row in rows
        }
        yield from ((uuid, found.get(uuid)) for uuid in batch)


def _has_settled(stamp: int) -> bool:
    # A machine that got the old script a moment ago may still fetch its kernel.
    return boot_files.now_ms() - stamp >= CONF.netboot.sweep_interval * 1000


def _remove_deleted_node(uuid: str) -> None:
    folder = pathlib.Path(boot_files.folder_of(uuid))
    links = folder.parent / CONF.pxe.pxe_config_subdir
    for link in [*links.glob('*'), *folder.parent.glob('*')]:
        if link.is_symlink() and link.readlink().parent.name == uuid:
            link.unlink()
    shutil.rmtree(folder)
    LOG.info('Removed the boot files of the deleted node %s', uuid)


class Sweeper:
    def __init__(
        self, files: boot_files.BootFiles, owns: Callable[[Any], bool]
    ) -> None:
        self._files = files
        self._owns = owns

    def sweep(self, context: RequestContext) -> None:
        for uuid, row in _nodes_with_a_script():
            try:
                if row is None:
                    if _has_settled(boot_files.script_stamp(uuid) or 0):
                        _remove_deleted_node(uuid)
                elif self._choose_action(row):
                    self._act_under_lock(context, uuid)
            except OSError as error:
                LOG.warning(
                    'Cannot sweep the boot files of node %s: %s', uuid, str(error)
                )

    def _act_under_lock(self, context: RequestContext, uuid: str) -> None:
        with (
            contextlib.suppress(exception.NodeLocked, exception.NodeNotFound),
            task_manager.acquire(
                context, uuid, retry=False, load_driver=False, purpose='boot file sweep'
            ) as task,
        ):
            if action := self._choose_action(task.node):
                action(task)

    def _choose_action(self, node: Any) -> Action | None:
        record = holder.stored(node)
        ours = node.boot_interface in holder.STOCK_INTERFACES or (
            record and record.interface == node.boot_interface
        )
        if not ours or holder.is_unreadable(node):
            return None
        standing = self._files.standing(node)
        if standing is Standing.UNRECORDED:
            # Only the ring's owner can have prepared the operation under way.
            return self._adopt if self._owns(node) else None
        if standing is not Standing.LEFT_OVER:
            return None
        if record is None:
            return self._remove
        # After a failed service, say, the instance will need its script again.
        dormant = (
            record.kind == holder.Kind.INSTANCE
            and record.conductor
            and record.stamp == boot_files.script_stamp(node.uuid)
            and holder.operation_of(node)
        )
        return self._remove if _has_settled(record.stamp) and not dormant else None

    def _adopt(self, task: task_manager.TaskManager) -> None:
        node, operation = task.node, holder.operation_of(task.node)
        boots_instance = (
            operation is holder.Operation.RUN
            or (
                operation is holder.Operation.DEPLOY
                and deploy_utils.get_boot_option(node) != 'local'
            )
            or (
                operation is holder.Operation.SERVICE
                and node.driver_internal_info.get('service_disable_ramdisk')
            )
        )
        kind = holder.Kind.INSTANCE if boots_instance else holder.Kind.RAMDISK
        self._files.record(node, kind, stamp=boot_files.script_stamp(node.uuid))
        LOG.info('Recorded this conductor as the holder of node %s', node.uuid)

    def _remove(self, task: task_manager.TaskManager) -> None:
        boot_files.remove(task)
        LOG.info('Removed the left-over boot files of node %s', task.node.uuid)
