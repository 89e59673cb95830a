"""Goes on with an operation whose conductor was lost while it held the node's lock.

This happens at the moment when Ironic would fail the node: when that conductor's
heartbeat has timed out, or when it starts again. No lock is broken sooner.
"""

import contextlib
import dataclasses
import time
from typing import Any

from futurist import periodics
from ironic.common import exception
from ironic.common.context import RequestContext
from ironic.conductor import task_manager

from ironic_netboot.compat import step_seams
from ironic_netboot.conductor import agent_certificate
from ironic_netboot.conductor import history
from ironic_netboot.conductor import progress
from ironic_netboot.conductor import repeatable
from ironic_netboot.conf import CONF

__all__: list[str] = []

# Ironic's own minute between checks would double the wait for the lock.
CHECK_SECONDS = 5
# The work itself may be what kills conductors.
MAX_REPEATS = 3


class Resumer:
    def __init__(self, manager: Any) -> None:
        self._manager = manager
        self._last_check = 0.0
        self._watching_since = 0.0
        self._declined: dict[str, Any] = {}

    def attach(self) -> None:
        step_seams.before_failing(self._manager, self._spare)
        if (interval := CONF.conductor.check_provision_state_interval) <= 0:
            return

        @periodics.periodic(min(CHECK_SECONDS, interval))
        def check_orphan_nodes(context: RequestContext) -> None:
            self.check(context)

        step_seams.replace_orphan_check(self._manager, check_orphan_nodes)

    def check(self, context: RequestContext) -> None:
        # Ironic frees a lost conductor's lock in every state, but then fails the node
        # only in two. This also finds the nodes that it leaves stuck.
        self.resume_all(context, {'provision_state_in': list(repeatable.STATES)})
        # After an outage of the database, every conductor looks lost until its next
        # heartbeat. So judge none before the database has answered for a while.
        now = time.monotonic()
        if now - self._last_check > 3 * CHECK_SECONDS:
            self._watching_since = now
        self._last_check = now
        if now - self._watching_since >= 2 * CONF.conductor.heartbeat_interval:
            step_seams.free_orphans(self._manager, context)
            self._last_check = time.monotonic()

    def _spare(
        self, context: RequestContext, filters: dict[str, Any], states: set[str]
    ) -> bool:
        if not states <= set(repeatable.STATES):
            return False
        if 'uuid' in filters:
            return self.resume(context, filters['uuid'])
        # At start-up. Those that go on are locked, and Ironic passes them over.
        self.resume_all(context, filters)
        return False

    def resume_all(self, context: RequestContext, filters: dict[str, Any]) -> None:
        rows = self._manager.iter_nodes(
            fields=['power_interface', 'provision_updated_at'],
            filters=filters | {'reserved': False, 'maintenance': False},
        )
        declined, self._declined = self._declined, {}
        for uuid, _, _, power_interface, changed_at in rows:
            # That interface lets go of the lock while it waits for the agent.
            if power_interface == 'agent':
                continue
            if (uuid, changed_at) in declined.items() or not self.resume(context, uuid):
                self._declined[uuid] = changed_at

    def resume(self, context: RequestContext, node_uuid: str) -> bool:
        """Return False if the node's work cannot go on, so that Ironic may fail it."""
        # Another has the lock, or all workers are taken: the next check tries again.
        with (
            contextlib.suppress(
                exception.NodeLocked,
                exception.NodeNotFound,
                exception.NoFreeConductorWorker,
            ),
            task_manager.acquire(context, node_uuid, purpose='resuming') as task,
        ):
            if task.node.provision_state in repeatable.STATES:
                return self._resume(task)
        return True

    def _resume(self, task: task_manager.TaskManager) -> bool:
        node, me = task.node, f'Conductor {self._manager.host}'
        record = progress.current(node)
        try:
            if node.get_interface('power') == 'agent':
                raise repeatable.NotRepeatable('only its agent can power it')
            if record and record.repeats >= MAX_REPEATS:
                raise repeatable.NotRepeatable(f'it was repeated {MAX_REPEATS} times')
            title, work = repeatable.plan(self._manager, task)
        except repeatable.NotRepeatable as why:
            history.add(node, f'{me} does not repeat the work that was cut off: {why}')
            return False
        record = record or progress.Record(progress.Phase.STEPS, int(time.time()))
        counted = dataclasses.replace(record, repeats=record.repeats + 1)

        # In the worker, so that it does not count when no worker is free.
        def repeat(task: task_manager.TaskManager) -> None:
            progress.put(node, counted)
            agent_certificate.restore(node)
            # Ironic has just noted there that a power action was cut off.
            node.last_error = None
            node.target_power_state = None
            node.save()
            history.add(node, f'{me} repeats {title}, which was cut off')
            work(task)

        step_seams.spawn_with_lock(self._manager, task, repeat)
        return True
