"""Whether a node's script may be handed out at all."""

from ironic.common import states

from ironic_netboot import holder
from ironic_netboot import urls
from ironic_netboot.api import nodes
from ironic_netboot.api import policy
from ironic_netboot.api.refusal import Reason
from ironic_netboot.api.refusal import Refusal
from ironic_netboot.conf import CONF
from ironic_netboot.mac import MAC

WAIT_STATES = frozenset(
    {
        states.INSPECTWAIT,
        states.CLEANWAIT,
        states.DEPLOYWAIT,
        states.RESCUEWAIT,
        states.SERVICEWAIT,
    }
)
# Ironic powers a machine on just before it moves the node to the wait state.
BEFORE_WAIT_STATES = frozenset(
    {
        states.INSPECTING,
        states.CLEANING,
        states.DEPLOYING,
        states.RESCUING,
        states.SERVICING,
    }
)
_POLICY_FIELDS = (
    'uuid',
    'owner',
    'lessee',
    'driver',
    'conductor_group',
    'provision_state',
)


def check_policy(rule: policy.Rule, node: nodes.Node, mac: MAC, name: str) -> None:
    target = {f'node.{field}': getattr(node, field) for field in _POLICY_FIELDS}
    if not rule.allows(target | {'mac': mac, 'name': name}):
        raise Refusal(
            Reason.POLICY, f'the rule {policy.GET_CONFIG} denies node {node.uuid}'
        )


def check_state(node: nodes.Node) -> None:
    state = node.provision_state
    if (
        state not in WAIT_STATES
        and CONF.api.restrict_boot_config
        and state not in CONF.netboot.extra_states
    ):
        raise Refusal(
            Reason.STATE,
            f'node {node.uuid} is in state "{state}", which is neither a wait '
            'state nor in [netboot]extra_states',
        )


def check_script_expected(node: nodes.Node, name: str) -> None:
    """Having no script is often right, and then no conductor need be alive."""
    if node.boot_interface not in holder.STOCK_INTERFACES:
        return
    record = holder.current(node)
    if name != urls.SCRIPT_NAME:
        why = f'its boot interface has no file named {name!r}'
    elif holder.operation_of(node) is None:
        why = f'Ironic does not manage its boot in state "{node.provision_state}"'
    elif record and not record.conductor:
        why = f'Ironic prepared no script for it in state "{node.provision_state}"'
    else:
        return
    raise Refusal(Reason.NO_SCRIPT, f'node {node.uuid}: {why}')
