"""Becoming a node's holder, when firmware asks and the holder cannot answer."""

from collections.abc import Callable
import dataclasses
import threading
import time

from ironic.common import context as ironic_context
from ironic.common import exception
from ironic.common import states
from ironic.conductor import task_manager
from ironic.conductor import utils as conductor_utils
from oslo_log import log

from ironic_netboot import holder
from ironic_netboot.common import redact
from ironic_netboot.common.exception import CannotRebuild
from ironic_netboot.conductor import boot_files
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats

LOG = log.getLogger(__name__)

MAX_WAITING = 1000
_MAX_BACK_OFF_SECONDS = 300


class TakeoverQueue:
    """Runs takeovers on a few of the conductor's workers, one at a time a node."""

    def __init__(
        self,
        take_over: Callable[[str, int], None],
        spawn: Callable[[Callable[[], None]], object],
    ) -> None:
        self._take_over = take_over
        self._spawn = spawn
        self._lock = threading.Lock()
        self._waiting: dict[str, int] = {}
        self._running: set[str] = set()
        self._workers = 0
        self._closed = False

    def is_running(self, node_uuid: str) -> bool:
        return node_uuid in self._running

    def add(self, node_uuid: str, stamp: int) -> None:
        """Raise NoFreeConductorWorker if another conductor should do it."""
        with self._lock:
            if node_uuid in self._running:
                return
            full = len(self._waiting) >= MAX_WAITING and node_uuid not in self._waiting
            if self._closed or full:
                raise exception.NoFreeConductorWorker
            jobs = len(self._running | {*self._waiting, node_uuid})
            if self._workers < min(jobs, CONF.netboot.takeover_workers):
                try:
                    self._spawn(self._work)
                except exception.NoFreeConductorWorker:
                    if not self._workers:
                        raise
                else:
                    self._workers += 1
            self._waiting[node_uuid] = stamp

    def close(self) -> None:
        """Drop what waits, so that it does not hold up the conductor's shutdown."""
        with self._lock:
            self._closed = True
            self._waiting.clear()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._workers -= 1
                    return
                node_uuid = next(iter(self._waiting))
                stamp = self._waiting.pop(node_uuid)
                self._running.add(node_uuid)
            try:
                self._take_over(node_uuid, stamp)
            except Exception:
                LOG.exception('Could not take over the boot of node %s', node_uuid)
            finally:
                with self._lock:
                    self._running.discard(node_uuid)


def take_over(files: boot_files.BootFiles, node_uuid: str, stamp: int) -> None:
    """Replace the holder that the record with ``stamp`` names, if it still does."""
    context = ironic_context.RequestContext()
    try:
        with task_manager.acquire(
            context, node_uuid, retry=False, load_driver=False, purpose='boot takeover'
        ) as task:
            record = holder.live(task.node)
            due = (
                record and record.stamp == stamp and time.time() >= record.next_takeover
            )
            if record and due and not files.holds(task.node):
                # The script carries the ID of the request that began the operation.
                context.global_request_id = record.request_id
                _rebuild(files, task, record)
    except (exception.NodeLocked, exception.NodeNotFound) as error:
        # Firmware asks again, and Ironic frees a dead conductor's locks.
        LOG.info('Not taking over the boot of node %s now: %s', node_uuid, str(error))


def _rebuild(
    files: boot_files.BootFiles, task: task_manager.TaskManager, record: holder.Record
) -> None:
    kind = holder.Kind(record.kind or '')
    # If http_root is shared, the files here are the old holder's own. Keep them, in
    # case the rebuild fails and that conductor comes back.
    keep = boot_files.is_as_recorded(task.node)
    try:
        task.load_driver()
        if not keep:
            boot_files.remove(task)
        if not formats.of_node(task.node).handler.rebuild(task, record):
            if boot_files.inputs_match(task.node, record):
                raise CannotRebuild('[pxe]enable_netboot_fallback is off here')
            boot_files.remove(task)
        files.record(task.node, kind, record.request_id)
    except Exception as error:
        if not keep:
            boot_files.remove(task)
        failures = record.failed_takeovers + 1
        pause = min(2 ** min(failures, 16), _MAX_BACK_OFF_SECONDS)
        boot_files.save(
            task.node,
            dataclasses.replace(
                record,
                failed_takeovers=failures,
                next_takeover=int(time.time()) + pause,
            ),
        )
        event = (
            f'Conductor {files.conductor} failed to take over the boot files from '
            f'{record.conductor}, next try in {pause} s: {redact.summary(error)}'
        )
        report = LOG.error
    else:
        event = (
            f'Conductor {files.conductor} took over the boot files '
            f'from {record.conductor}'
        )
        report = LOG.warning
    report('Node %s: %s', task.node.uuid, event)
    # Not as an error: that would set last_error on an operation that goes on.
    conductor_utils.node_history_record(
        task.node, event=event, event_type=states.TAKEOVER
    )
