"""Where the plug-in attaches to Ironic's running of steps, and to its giving up."""

from collections.abc import Callable
from collections.abc import Sequence
import functools
import inspect
from typing import Any

from ironic_netboot.compat import patching

_MANAGER = 'ironic.conductor.manager:ConductorManager'
_RUN_STEPS = (
    'ironic.conductor.deployments:do_next_deploy_step',
    'ironic.conductor.cleaning:do_next_clean_step',
)
_CLEAN = 'ironic.conductor.cleaning:do_node_clean'
_STORE_CONFIG_DRIVE = 'ironic.conductor.deployments:_store_configdrive'
_STORE_CERTIFICATE = 'ironic.conductor.utils:store_agent_certificate'
_FREE_ORPHANS = f'{_MANAGER}._check_orphan_nodes'
_FAIL_IF_IN_STATE = f'{_MANAGER}._fail_if_in_state'
_RESCUE = f'{_MANAGER}._do_node_rescue'
_TEAR_DOWN = f'{_MANAGER}._do_node_tear_down'
SEAMS = (
    *_RUN_STEPS,
    *(_STORE_CONFIG_DRIVE, _STORE_CERTIFICATE),
    *(_FREE_ORPHANS, _FAIL_IF_IN_STATE, _RESCUE, _TEAR_DOWN, _CLEAN),
)

#: The functions with which Ironic's workers begin an operation, by name.
STARTS = {
    'do_node_deploy': 'deploy',
    'do_node_clean': 'clean',
    'inspect_hardware': 'inspect',
    '_do_node_rescue': 'rescue',
    '_do_node_tear_down': 'undeploy',
}


def _call_first(seam: str, first: Callable[[Any], None]) -> None:
    def call(
        original: Callable[..., Any], subject: Any, *args: Any, **kwargs: Any
    ) -> Any:
        first(subject)
        return original(subject, *args, **kwargs)

    patching.wrap(seam, call)


def before_steps(of_task: Callable[[Any], None]) -> None:
    """What the function sets on the node is saved before the next step runs."""
    for seam in _RUN_STEPS:
        _call_first(seam, of_task)


def before_config_drive_is_stored(of_node: Callable[[Any], None]) -> None:
    """What the function sets on the node is saved together with the config drive."""
    _call_first(_STORE_CONFIG_DRIVE, of_node)


def before_certificate_is_checked(first: Callable[[Any, str], None]) -> None:
    """The function gets the node, and the certificate in the agent's heartbeat."""

    def store(original: Callable[..., str], node: Any, agent_verify_ca: str) -> str:
        first(node, agent_verify_ca)
        return original(node, agent_verify_ca)

    patching.wrap(_STORE_CERTIFICATE, store)


def before_cleaning(first: Callable[[Any, Sequence[Any]], None]) -> None:
    """The function gets the task, and the further arguments of ``do_node_clean``."""

    def clean(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        call = inspect.signature(original).bind(*args, **kwargs)
        call.apply_defaults()
        first(call.args[0], call.args[1:])
        original(*args, **kwargs)

    patching.wrap(_CLEAN, clean)


def before_failing(
    manager: Any, spare: Callable[[Any, dict[str, Any], set[str]], bool]
) -> None:
    """Call ``spare(context, filters, states)`` where Ironic is about to fail nodes.

    Ironic goes on unless it returns True.
    """
    original = functools.partial(patching.get(_FAIL_IF_IN_STATE), manager)

    def fail(
        context: Any, filters: Any, states: Any, *args: Any, **kwargs: Any
    ) -> None:
        if not spare(context, filters, {states} if isinstance(states, str) else states):
            original(context, filters, states, *args, **kwargs)

    manager._fail_if_in_state = fail


def replace_orphan_check(manager: Any, periodic_task: Callable[[Any], None]) -> None:
    manager._check_orphan_nodes = periodic_task


def free_orphans(manager: Any, context: Any) -> None:
    """Run Ironic's own check, which frees the locks of conductors that are offline."""
    patching.get(_FREE_ORPHANS)(manager, context)


def rescue(manager: Any, task: Any) -> None:
    manager._do_node_rescue(task)


def tear_down(manager: Any, task: Any, initial_state: str) -> None:
    manager._do_node_tear_down(task, initial_state)


def spawn_with_lock(manager: Any, task: Any, work: Callable[[Any], None]) -> None:
    """Start the work when the task's ``with`` block ends, and keep the lock for it."""
    task.spawn_after(manager._spawn_worker, work, task)


def is_ironics_own(code: Any) -> bool:
    """Does a method, or an interface's class, come from Ironic itself?"""
    origin = inspect.unwrap(code) if inspect.isroutine(code) else type(code)
    return origin.__module__.startswith('ironic.')
