"""Takes over an instance image that a conductor serves to the agent.

The agent always gets the image from Ironic's own URL on one conductor, behind whatever
access control that has. If the conductor is gone, or the agent's download fails, the
one that gets the next heartbeat makes the image itself and gives the agent its URL.
"""

from collections.abc import Callable
import contextlib
import dataclasses
import logging
import os
import pathlib
from typing import Any

from ironic import objects
from ironic.common import async_steps
from ironic.common import exception
from ironic.common import states
from ironic.conductor import deployments
from ironic.conductor import task_manager
from ironic.conductor.task_manager import TaskManager
from ironic.drivers import utils as driver_utils
from ironic.drivers.modules import agent_client
from ironic.drivers.modules import deploy_utils

from ironic_netboot.common import redact
from ironic_netboot.common.exception import CannotRebuild
from ironic_netboot.compat import image_seams
from ironic_netboot.conductor import downloads
from ironic_netboot.conductor import history
from ironic_netboot.conductor import image_record
from ironic_netboot.conductor import verdicts
from ironic_netboot.conductor.image_record import CONTENT_FIELDS
from ironic_netboot.conf import CONF

__all__: list[str] = []

MAX_FAILURES = 5
# A drain must leave some of those for when the agent needs the image.
_MAX_FAILURES_AHEAD = 2
# The agent reports a refused connection as the last of these.
_DOWNLOAD_ERRORS = (
    'ImageDownloadError',
    'ImageDownloadFatalError',
    'ImageChecksumError',
    'CommandExecutionError',
)
_HASH = 'image_os_hash_value'


def _served_size(node_uuid: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.path.getsize(os.path.join(image_seams.served_folder(), node_uuid))
    return None


def _download_error(task: TaskManager) -> str | None:
    """Return the kind of error with which the agent's last command has failed."""
    commands = agent_client.get_client(task).get_commands_status(task.node)
    error = commands[-1].get('command_error') if commands else None
    kind = error.get('type') if isinstance(error, dict) else None
    return kind if kind in _DOWNLOAD_ERRORS else None


def agent_options(node: objects.Node) -> dict[str, Any]:
    """Left alone, the agent would try a lost conductor for up to 12 minutes."""
    if not (
        CONF.netboot.enable_takeover
        and CONF.netboot.stall_timeout
        and CONF.rpc_transport != 'none'
        and node.provision_state in (states.DEPLOYING, states.DEPLOYWAIT)
        and image_record.current(node)
    ):
        return {}
    ours = {
        'ipa-image-download-connection-timeout': CONF.netboot.stall_timeout,
        'ipa-image-download-connection-retries': 0,
    }
    # The time-out would also cut short Swift, and nothing repeats that download.
    if str(node.instance_info.get('configdrive')).startswith(('http://', 'https://')):
        del ours['ipa-image-download-connection-timeout']
    operators = driver_utils.get_kernel_append_params(
        node, default=CONF.pxe.kernel_append_params
    )
    return {name: str(value) for name, value in ours.items() if name not in operators}


class InstanceImages:
    def __init__(self, conductor: str) -> None:
        self._conductor = conductor
        self._making: set[str] = set()

    def around_preparation(
        self, task: TaskManager, prepare: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """Record the image if Ironic serves it from here. Ironic saves the node."""
        node = task.node
        if earlier := image_record.current(node):
            kept = {
                k: v for k, v in node.instance_info.items() if k not in CONTENT_FIELDS
            }
            node.instance_info = kept | earlier.source
        source = {k: v for k, v in node.instance_info.items() if k in CONTENT_FIELDS}
        info = prepare()
        size = _served_size(node.uuid)
        if size is None or info.get('image_url') != image_seams.served_url(node.uuid):
            image_record.drop(node)
        else:
            made_for = image_record.digest(info)
            image_record.put(
                node, image_record.Record(self._conductor, made_for, source, size)
            )
        return info

    def before_next_step(self, task: TaskManager) -> bool:
        """On a heartbeat. Return False if Ironic must not act on it."""
        node, record = task.node, image_record.current(task.node)
        if node.uuid in self._making:
            return False
        if not (record and CONF.netboot.enable_takeover):
            return True
        remaining = image_record.steps_until_write(node)
        if remaining < 0 or record.failures >= MAX_FAILURES:
            return True
        error = _download_error(task) if remaining == 0 else None
        if not error and (remaining == 0 or self._is_served(node, record)):
            return True
        if not self._take_over(task, record, bool(error)):
            return False
        if not error:
            return True
        history.add(
            task.node,
            f'Conductor {self._conductor} has the agent write the image again, '
            f'after its {error}',
        )
        task.node.set_driver_internal_info(async_steps.SKIP_CURRENT_DEPLOY_STEP, False)
        task.process_event('resume')
        deployments.continue_node_deploy(task)
        return False

    def take_over_ahead(self, node_uuid: str) -> None:
        """Take over an image that no agent is fetching yet, from a live conductor."""
        with (
            contextlib.suppress(exception.NodeLocked, exception.NodeNotFound),
            task_manager.acquire(
                downloads.TakeoverContext(), node_uuid, purpose='image takeover'
            ) as task,
        ):
            node, record = task.node, image_record.current(task.node)
            if (
                record
                and node.uuid not in self._making
                and record.conductor != self._conductor
                and record.failures < _MAX_FAILURES_AHEAD
                and node.provision_state == states.DEPLOYWAIT
                and image_record.steps_until_write(node) > 0
            ):
                self._take_over(task, record, agent_failed=False)

    def _is_served(self, node: objects.Node, record: image_record.Record) -> bool:
        if record.conductor == self._conductor:
            return _served_size(node.uuid) == record.size
        return verdicts.settled(record.conductor).takes_work

    def _take_over(
        self, task: TaskManager, record: image_record.Record, agent_failed: bool
    ) -> bool:
        """Make the image with no lock. Return True if the node now has its URL."""
        step, made, failure = task.node.deploy_step, None, None
        self._making.add(uuid := task.node.uuid)
        try:
            task.downgrade_lock()
            try:
                made = self._make(task, record)
            except Exception as error:
                failure = redact.summary(error)
            task.upgrade_lock(retry=True)
        except exception.NodeLocked:
            return False
        finally:
            self._making.discard(uuid)
        node = task.node
        if (
            node.provision_state != states.DEPLOYWAIT
            or node.deploy_step != step
            or image_record.current(node) != record
        ):
            return False
        failures = record.failures + (agent_failed or not made)
        what = f'the instance image from {record.conductor}'
        if made:
            info, new = made
            node.instance_info = node.instance_info | {
                name: info[name]
                for name in ('image_url', *CONTENT_FIELDS)
                if name in info
            }
            made_for = image_record.digest(node.instance_info)
            image_record.put(
                node, dataclasses.replace(new, made_for=made_for, failures=failures)
            )
            if record.conductor != self._conductor:
                history.add(node, f'Conductor {self._conductor} took over {what}')
        else:
            image_record.put(node, dataclasses.replace(record, failures=failures))
            event = f'Conductor {self._conductor} failed to take over {what}: {failure}'
            history.add(node, event, logging.ERROR)
        node.save()
        return bool(made)

    def _make(
        self, task: TaskManager, record: image_record.Record
    ) -> tuple[dict[str, Any], image_record.Record]:
        """Have Ironic fetch, verify, convert and link the image, as it first did."""
        before, heartbeats_context = dict(task.node.instance_info), task.context
        # A heartbeat has nobody's credentials. The record shows that the deployment's
        # own request was allowed this very image, be it private in Glance.
        task.context = downloads.TakeoverContext(roles=['admin'])
        try:
            # A second time if the first found a damaged file in the cache.
            for _ in range(2):
                task.node.instance_info = dict(before)
                image_record.put(task.node, record)
                info = deploy_utils.build_instance_info_for_deploy(task)
                task.node.instance_info = info
                if not (new := image_record.current(task.node)):
                    raise CannotRebuild('this conductor is not set to serve the image')
                if (new.size, info.get(_HASH)) == (record.size, before.get(_HASH)):
                    return info, new
                _evict(task.node)
        finally:
            task.context = heartbeats_context
        raise CannotRebuild(
            'the image has changed since the deployment began, or this conductor '
            'converts it in another way'
        )


def _evict(node: objects.Node) -> None:
    served = pathlib.Path(image_seams.served_folder(), node.uuid)
    if folder := CONF.pxe.instance_master_path:
        for cached in pathlib.Path(folder).iterdir():
            with contextlib.suppress(FileNotFoundError):
                if cached.samefile(served):
                    cached.unlink()
    deploy_utils.destroy_http_instance_images(node)
