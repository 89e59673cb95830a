"""Squares the boot files on this conductor's disk with the holder records."""

from collections.abc import Callable
import contextlib
import os
import pathlib
import shutil
from typing import Any

from ironic.common import exception
from ironic.common.context import RequestContext
from ironic.conductor import task_manager
from ironic.drivers.modules import deploy_utils
from oslo_log import log
from oslo_utils import uuidutils

from ironic_netboot import holder
from ironic_netboot.compat import site_queries
from ironic_netboot.conductor import boot_files
from ironic_netboot.conductor.boot_files import Script
from ironic_netboot.conductor.boot_files import Standing
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats

LOG = log.getLogger(__name__)

_COLUMNS = [
    *('driver', 'conductor_group', 'provision_state', 'boot_interface'),
    *('driver_internal_info', 'inspection_started_at', 'inspection_finished_at'),
]

Action = Callable[[task_manager.TaskManager], None]


def _scripts_on_disk() -> dict[str, Script]:
    found = {}
    for boot_format in formats.FORMATS:
        root = boot_format.handler.files_root()
        for name in os.listdir(root) if os.path.isdir(root) else []:
            script = Script(name, boot_format)
            if uuidutils.is_uuid_like(name) and script.stamp() is not None:
                found[name] = script
    return found


def _has_settled(stamp: int) -> bool:
    # A machine that got the old script a moment ago may still fetch its kernel.
    return boot_files.now_ms() - stamp >= CONF.netboot.sweep_interval * 1000


def _remove_deleted_node(script: Script) -> None:
    uuid, folder = script.node_uuid, pathlib.Path(script.folder)
    links = folder.parent / CONF.pxe.pxe_config_subdir
    for link in [*links.glob('*'), *folder.parent.glob('*')]:
        if link.is_symlink() and link.readlink().parent.name == uuid:
            link.unlink()
    shutil.rmtree(folder)
    LOG.info('Removed the boot files of the deleted node %s', uuid)


class Sweeper:
    """Removes left-over files, and records those made without the plug-in."""

    def __init__(
        self, files: boot_files.BootFiles, owns: Callable[[Any], bool]
    ) -> None:
        self._files = files
        self._owns = owns

    def sweep(self, context: RequestContext) -> None:
        scripts = _scripts_on_disk()
        for uuid, row in site_queries.nodes_by_uuid(list(scripts), _COLUMNS):
            try:
                if row is None:
                    if _has_settled(scripts[uuid].stamp() or 0):
                        _remove_deleted_node(scripts[uuid])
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
        ours = formats.of_interface(node.boot_interface) or (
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
        # An instance's script is unused while, say, a failed service is looked
        # into, but is needed again once the node is active.
        dormant = (
            record.kind == holder.Kind.INSTANCE
            and record.conductor
            and record.stamp == Script.of(node).stamp()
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
        self._files.record(node, kind, stamp=Script.of(node).stamp())
        LOG.info('Recorded this conductor as the holder of node %s', node.uuid)

    def _remove(self, task: task_manager.TaskManager) -> None:
        boot_files.remove(task)
        LOG.info('Removed the left-over boot files of node %s', task.node.uuid)
