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
from ironic_netboot.drivers.modules import script_file

LOG = log.getLogger(__name__)

_COLUMNS = [
    *('driver', 'conductor_group', 'provision_state', 'boot_interface'),
    *('driver_internal_info', 'inspection_started_at', 'inspection_finished_at'),
]
_ABANDONED_SECONDS = 24 * 3600

Action = Callable[[task_manager.TaskManager], None]


def _scripts_on_disk() -> dict[str, list[Script]]:
    """By node. One whose boot interface was changed may have several."""
    found: dict[str, list[Script]] = {}
    for boot_format in formats.FORMATS:
        root = boot_format.handler.roots()[0]
        for name in os.listdir(root) if os.path.isdir(root) else []:
            script = Script(name, boot_format)
            if uuidutils.is_uuid_like(name) and script.stamp() is not None:
                found.setdefault(name, []).append(script)
    return found


def _has_settled(stamp: int) -> bool:
    # A machine that got the old script a moment ago may still fetch its kernel.
    return boot_files.now_ms() - stamp >= CONF.netboot.sweep_interval * 1000


def _may_remove(boot_format: formats.BootFormat) -> bool:
    """GRUB that does not ask the API needs its files wherever DHCP sends it."""
    return boot_format is not formats.GRUB or CONF.netboot.grub_use_boot_config_api


def _is_orphan(script: Script, node: Any) -> bool:
    if node is None:
        return _may_remove(script.boot_format)
    # In an operation, the other format may be using a folder that both share.
    own_format = formats.of_interface(node.boot_interface)
    return (
        own_format not in (None, script.boot_format)
        and _may_remove(formats.GRUB)
        and holder.operation_of(node) is None
    )


def _remove_orphans(scripts: list[Script]) -> None:
    """Remove the files of deleted nodes, and those of a node's former interface."""
    # A link is named after a MAC, so only a look at every link finds a node's.
    uuids = {script.node_uuid for script in scripts}
    for root in {pathlib.Path(script.folder).parent for script in scripts}:
        for link in [*(root / CONF.pxe.pxe_config_subdir).glob('*'), *root.glob('*')]:
            with contextlib.suppress(OSError):
                if os.path.basename(os.path.dirname(os.readlink(link))) in uuids:
                    link.unlink()
    for script in scripts:
        with _going_on_after_errors(script.node_uuid):
            script_file.remove_folders(script.folders)
            script.boot_format.handler.publish(script.node_uuid)
            LOG.info('Removed %s, which no node boots from', script.folder)


def _remove_abandoned_downloads() -> None:
    """A conductor that was killed in a takeover leaves its staging folder behind."""
    for root in {root for each in formats.FORMATS for root in each.handler.roots()}:
        for folder in pathlib.Path(root).glob(f'{downloads.STAGING_PREFIX}*'):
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
        scripts, orphans = _scripts_on_disk(), []
        for uuid, row in site_queries.nodes_by_uuid(list(scripts), _COLUMNS):
            with _going_on_after_errors(uuid):
                orphans += [
                    each
                    for each in scripts[uuid]
                    if _is_orphan(each, row) and _has_settled(each.stamp() or 0)
                ]
                if row and self._choose_action(row):
                    self._act_under_lock(context, uuid)
        _remove_orphans(orphans)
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
        if standing is not Standing.LEFT_OVER or not _may_remove(formats.of_node(node)):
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
