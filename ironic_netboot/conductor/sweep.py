"""Squares the boot files on this conductor's disk with the holder records."""

from collections.abc import Callable
from collections.abc import Iterator
import contextlib
import os
import pathlib
import shutil
import time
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
from ironic_netboot.conductor import downloads
from ironic_netboot.conductor.boot_files import Script
from ironic_netboot.conductor.boot_files import Standing
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats

LOG = log.getLogger(__name__)

_COLUMNS = [
    *('driver', 'conductor_group', 'provision_state', 'boot_interface'),
    *('driver_internal_info', 'inspection_started_at', 'inspection_finished_at'),
]
_ABANDONED_SECONDS = 24 * 3600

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


def _remove_deleted_nodes(scripts: list[Script]) -> None:
    # A link is named after a MAC, so only a look at every link finds a node's.
    uuids = {script.node_uuid for script in scripts}
    for root in {pathlib.Path(script.folder).parent for script in scripts}:
        for link in [*(root / CONF.pxe.pxe_config_subdir).glob('*'), *root.glob('*')]:
            with contextlib.suppress(OSError):
                if os.path.basename(os.path.dirname(os.readlink(link))) in uuids:
                    link.unlink()
    for script in scripts:
        with _going_on_after_errors(script.node_uuid):
            shutil.rmtree(script.folder)
            LOG.info('Removed the boot files of the deleted node %s', script.node_uuid)


def _remove_abandoned_downloads() -> None:
    """A conductor that was killed in a takeover leaves its staging folder behind."""
    for boot_format in formats.FORMATS:
        root = pathlib.Path(boot_format.handler.files_root())
        for folder in root.glob(f'{downloads.STAGING_PREFIX}*'):
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder)


@contextlib.contextmanager
def _going_on_after_errors(uuid: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        LOG.warning('Cannot sweep the boot files of node %s: %s', uuid, str(error))


class Sweeper:
    """Removes left-over files, and records those made without the plug-in."""

    def __init__(
        self, files: boot_files.BootFiles, owns: Callable[[Any], bool]
    ) -> None:
        self._files = files
        self._owns = owns

    def sweep(self, context: RequestContext) -> None:
        scripts, deleted = _scripts_on_disk(), []
        for uuid, row in site_queries.nodes_by_uuid(list(scripts), _COLUMNS):
            with _going_on_after_errors(uuid):
                if row is None:
                    if _has_settled(scripts[uuid].stamp() or 0):
                        deleted.append(scripts[uuid])
                elif self._choose_action(row):
                    self._act_under_lock(context, uuid)
        _remove_deleted_nodes(deleted)
        _remove_abandoned_downloads()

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
        ours = formats.of_interface(holder.boot_interface_of(node)) or (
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
