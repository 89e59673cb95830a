"""The policy rule that guards a node's boot configuration."""

from ironic.common import policy as ironic_policy
from oslo_policy import policy

GET_CONFIG = 'baremetal:boot:get_config'

# Nobody is authenticated here, so no header may become a credential.
_FIRMWARE = {'is_public_api': True, 'roles': []}


def list_rules() -> list[policy.RuleDefault]:
    return [
        policy.DocumentedRuleDefault(
            name=GET_CONFIG,
            check_str='is_public_api:True',
            description="Fetch a node's boot configuration. Firmware has no "
            'credentials, so the rule can only test the target: node.uuid, '
            'node.owner, node.lessee, node.driver, node.conductor_group, '
            'node.provision_state, mac and name.',
            operations=[
                {'path': '/v1/boot/{mac}/{name}', 'method': 'GET'},
                {'path': '/v1/boot/{mac}/{name}', 'method': 'HEAD'},
            ],
        )
    ]


def register() -> None:
    """Add our rule to Ironic's enforcer, so that Ironic's policy file applies."""
    enforcer = ironic_policy.get_enforcer()
    if GET_CONFIG not in enforcer.registered_rules:
        enforcer.register_defaults(list_rules())


def allows(target: dict[str, object]) -> bool:
    # Not authorize(): that allows everything unless Keystone is in use.
    return bool(ironic_policy.check(GET_CONFIG, target, dict(_FIRMWARE)))
