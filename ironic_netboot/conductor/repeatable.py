"""Which work may run again after its conductor was lost in the middle of it."""

from collections.abc import Callable
import functools
from typing import Any

from ironic.common import states
from ironic.conductor import cleaning
from ironic.conductor import deployments
from ironic.conductor import inspection
from ironic.conductor import utils as conductor_utils
from ironic.conductor.task_manager import TaskManager
from ironic.drivers.modules import agent
from ironic.drivers.modules import deploy_utils

from ironic_netboot.compat import step_seams
from ironic_netboot.conductor import progress
from ironic_netboot.conductor.progress import Phase

__all__: list[str] = []

# Steps of the deploy interface. Each sets a state, whatever the state was before.
DEPLOY_STEPS = (
    'deploy',
    'write_image',
    'prepare_instance_boot',
    'tear_down_agent',
    'switch_to_tenant_network',
    'boot_instance',
)
CLEAN_STEPS = ('erase_devices', 'erase_devices_express', 'erase_devices_metadata')
#: The states in which there may be such work.
STATES = (
    states.DEPLOYING,
    states.CLEANING,
    states.INSPECTING,
    states.RESCUING,
    states.DELETING,
)

#: What the node's history calls the work, and the function that does it.
Plan = tuple[str, Callable[[TaskManager], None]]


class NotRepeatable(Exception):
    pass


def plan(manager: Any, task: TaskManager) -> Plan:
    """Return how the node's operation can go on, or raise NotRepeatable."""
    state, record = task.node.provision_state, progress.current(task.node)
    if state == states.INSPECTING:
        _require_own(task.driver.inspect, 'its inspect interface')
        return 'the inspection', inspection.inspect_hardware
    _require_own(task.driver.deploy, 'its deploy interface')
    if state == states.DEPLOYING:
        return _deployment(manager, task, record)
    if state == states.CLEANING:
        return _cleaning(task, record)
    if state == states.RESCUING and record and record.operation == 'rescue':
        _require_own(task.driver.rescue, 'its rescue interface')
        return 'the start of the rescue', functools.partial(step_seams.rescue, manager)
    if state == states.DELETING and record and record.operation == 'undeploy':
        return 'the undeploy', lambda task: step_seams.tear_down(
            manager, task, *record.arguments
        )
    raise NotRepeatable(f'this part of "{state}" is not known to be safe to repeat')


def _require_own(code: Any, what: str) -> None:
    if not step_seams.is_ironics_own(code):
        raise NotRepeatable(f"{what} is not Ironic's own")


def _listed(step: dict[str, Any], names: tuple[str, ...]) -> str:
    title = f'the step {step.get("interface")}.{step.get("step")}'
    if (
        step.get('interface') != 'deploy'
        or step.get('step') not in names
        or step.get('execute_on_child_nodes')
    ):
        raise NotRepeatable(f'{title} is not known to be safe to repeat')
    return title


def _phase(record: progress.Record | None, step: dict[str, Any] | None) -> str:
    if record:
        return record.phase
    if not step:
        raise NotRepeatable('there is no record of how far it had come')
    return Phase.STEPS


def _deployment(
    manager: Any, task: TaskManager, record: progress.Record | None
) -> Plan:
    node = task.node
    phase = _phase(record, node.deploy_step)
    if record and record.operation == 'deploy':
        if record.lacks_config_drive:
            raise NotRepeatable('its config drive had not been saved yet')
        [steps] = record.arguments
        return 'the start of the deployment', lambda task: deployments.do_node_deploy(
            task, manager.conductor.id, None, steps
        )
    if phase == Phase.BETWEEN_STEPS and node.deploy_step:
        return 'the choice of the next step', deployments.continue_node_deploy
    if phase != Phase.STEPS:
        raise NotRepeatable('there is no record of how far it had come')
    if not node.deploy_step:
        return (
            'the end of the deployment',
            lambda task: deployments.do_next_deploy_step(task, None),
        )
    title = _listed(node.deploy_step, DEPLOY_STEPS)
    # The agent has steps too, under any name that the ramdisk's maker likes.
    if not hasattr(task.driver.deploy, node.deploy_step['step']):
        raise NotRepeatable(f"{title} is not Ironic's own")
    return title, _repeat_deploy_step


def boots_agent(task: TaskManager) -> bool:
    """Does Ironic's own code start the agent for this node's operation?"""
    deploy = task.driver.deploy
    return (
        isinstance(deploy, agent.CustomAgentDeploy)
        and step_seams.is_ironics_own(deploy)
        and deploy.should_manage_boot(task)
        and task.driver.storage.should_write_image(task)
    )


@conductor_utils.fail_on_error(
    conductor_utils.deploying_error_handler, 'Failed to repeat the deploy step'
)
def _repeat_deploy_step(task: TaskManager) -> None:
    index = task.node.driver_internal_info['deploy_step_index']
    # Ironic chose the network for one boot only, and the first run may have used it.
    if task.node.deploy_step['step'] == 'deploy' and boots_agent(task):
        deploy_utils.prepare_agent_boot(task)
    # If the machine is off, that step is done, and would only wait for its agent.
    if task.node.deploy_step['step'] == 'tear_down_agent' and _is_off(task):
        index += 1
    deployments.do_next_deploy_step(task, index)


def _is_off(task: TaskManager) -> bool:
    try:
        state = task.driver.power.get_power_state(task)
    except Exception:
        # The step asks again, and fails the node in Ironic's way.
        return False
    task.node.power_state = state
    return state == states.POWER_OFF


def _cleaning(task: TaskManager, record: progress.Record | None) -> Plan:
    node = task.node
    phase = _phase(record, node.clean_step)
    if record and record.operation == 'clean':
        return 'the start of the cleaning', lambda task: cleaning.do_node_clean(
            task, *record.arguments
        )
    if phase == Phase.BETWEEN_STEPS:
        work = cleaning.continue_node_clean if node.clean_step else _wait_for_agent
        return 'the choice of the next step', work
    if phase != Phase.STEPS:
        raise NotRepeatable('there is no record of how far it had come')
    if not node.clean_step:
        return 'the end of the cleaning', lambda task: cleaning.do_next_clean_step(
            task, None
        )
    index = node.driver_internal_info['clean_step_index']
    return _listed(
        node.clean_step, CLEAN_STEPS
    ), lambda task: cleaning.do_next_clean_step(task, index)


def _wait_for_agent(task: TaskManager) -> None:
    """The agent's next heartbeat fetches the list of steps again."""
    is_manual = task.node.target_provision_state == states.MANAGEABLE
    task.process_event('wait', target_state=states.MANAGEABLE if is_manual else None)
