"""Our options in tempest.conf. The rest are ironic-tempest-plugin's."""

from typing import Any

from oslo_config import cfg

_SERVICE_AVAILABLE = [
    cfg.BoolOpt(
        'ironic_netboot',
        default=True,
        help='Whether Ironic is expected to have ironic-netboot.',
    )
]

_NETBOOT = [
    cfg.URIOpt(
        'boot_url',
        schemes=['http', 'https'],
        help='Where machines reach the boot API, without /v1/boot. By default, '
        "Ironic's endpoint in the catalog.",
    ),
    cfg.StrOpt(
        'node',
        help='The name or UUID of a manageable node, which the scenario inspects '
        'with the agent. Without one the scenario is skipped.',
    ),
    cfg.StrOpt(
        'dhcp_server',
        default='neutron-kea',
        choices=[
            ('neutron-kea', "Neutron's DHCP agent, with the Kea driver"),
            ('kea', "A Kea that Ironic's [kea]urls names"),
            ('other', 'Any other. The scenario then does not look at the lease.'),
        ],
        help='What gives that node its lease.',
    ),
    cfg.BoolOpt(
        'enforce_new_defaults',
        default=True,
        help="The value of Ironic's [oslo_policy]enforce_new_defaults. If false, "
        "a project's admin is expected to get the reports.",
    ),
]

GROUPS: dict[str, list[Any]] = {
    'service_available': _SERVICE_AVAILABLE,
    'netboot': _NETBOOT,
}
