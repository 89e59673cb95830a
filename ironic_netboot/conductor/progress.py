"""The progress record: how far the work under a node's lock has come.

Ironic saves which step runs, but not what a conductor does before the first step or
between two. A successor needs that to go on. The record is in the node's
``driver_internal_info`` only while a conductor works on the node, and is mostly saved
with something that Ironic saves anyway.
"""

from collections.abc import Sequence
import dataclasses
import datetime
import enum
import time
from typing import Any

from ironic import objects
from ironic.common import async_steps
from ironic.common import states
from ironic.conductor.task_manager import TaskManager

from ironic_netboot.compat import step_seams

__all__: list[str] = []

KEY = 'netboot_progress'
FORMAT = 1
# The record is made a moment before the change of state that it is saved with.
_SAVE_SECONDS = 5
_INSPECTION = (states.INSPECTING, states.INSPECTWAIT)
_SKIP_FLAGS = (
    async_steps.SKIP_CURRENT_DEPLOY_STEP,
    async_steps.SKIP_CURRENT_CLEAN_STEP,
)


class Phase(enum.StrEnum):
    #: The operation is being prepared, and no step has begun.
    START = 'start'
    #: The node's step, if it has one, has ended well. The next has not begun.
    BETWEEN_STEPS = 'between steps'
    #: The node's step is running. If it has none, the last one has ended.
    STEPS = 'steps'


@dataclasses.dataclass(frozen=True)
class Record:
    phase: str
    #: Seconds since 1970. A later change of state was made without the plug-in.
    at: int
    #: With START: the operation, and the arguments that only the request had.
    operation: str | None = None
    arguments: Sequence[Any] = ()
    #: The request has a config drive that is not in the database yet.
    lacks_config_drive: bool = False
    repeats: int = 0


def _now() -> int:
    return int(time.time())


def current(node: objects.Node) -> Record | None:
    value = node.driver_internal_info.get(KEY)
    if not isinstance(value, dict) or value.get('format') != FORMAT:
        return None
    names = {field.name for field in dataclasses.fields(Record)}
    record = Record(**{name: value[name] for name in names & value.keys()})
    changed = node.provision_updated_at
    if (
        changed
        and changed.replace(tzinfo=datetime.UTC).timestamp() > record.at + _SAVE_SECONDS
    ):
        return None
    return record


def put(node: objects.Node, record: Record) -> None:
    fields = dataclasses.asdict(record)
    fields |= {'phase': str(record.phase), 'arguments': list(record.arguments)}
    node.set_driver_internal_info(KEY, {'format': FORMAT} | fields)


def note_event(task: TaskManager, event: str, work: Sequence[Any]) -> None:
    node = task.node
    operation = work and step_seams.STARTS.get(getattr(work[0], '__name__', ''))
    # An inspection is repeated from its start, so its count must outlast the wait.
    repeats = node.driver_internal_info.get(KEY, {}).get('repeats', 0)
    if repeats and node.provision_state in _INSPECTION and event in ('wait', 'resume'):
        put(node, Record(Phase.BETWEEN_STEPS, _now(), repeats=repeats))
    elif event == 'resume':
        again = any(
            node.driver_internal_info.get(flag) is False for flag in _SKIP_FLAGS
        )
        again = again and bool(node.deploy_step or node.clean_step)
        put(node, Record(Phase.STEPS if again else Phase.BETWEEN_STEPS, _now()))
    elif operation == 'deploy':
        _, _, _, config_drive, steps = work
        put(node, Record(Phase.START, _now(), 'deploy', [steps], bool(config_drive)))
    elif operation:
        put(node, Record(Phase.START, _now(), str(operation), work[2:]))
    elif KEY in node.driver_internal_info:
        node.del_driver_internal_info(KEY)


def note_cleaning(task: TaskManager, arguments: Sequence[Any]) -> None:
    """The cleaning after an undeploy has no event of its own that carries these."""
    if current(task.node) is None:
        put(task.node, Record(Phase.START, _now(), 'clean', arguments))
        task.node.save()


def note_config_drive(node: objects.Node) -> None:
    if record := current(node):
        put(node, dataclasses.replace(record, lacks_config_drive=False))


def note_steps(task: TaskManager) -> None:
    record = current(task.node)
    put(task.node, Record(Phase.STEPS, _now(), repeats=record.repeats if record else 0))
