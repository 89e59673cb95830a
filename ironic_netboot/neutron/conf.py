"""The options in ``[kea]`` of Neutron's DHCP agent."""

from oslo_config import cfg

GROUP = 'kea'

OPTS: list[cfg.Opt] = [
    cfg.StrOpt(
        'program_dir',
        help='The folder that holds kea-dhcp4 and kea-dhcp6. By default they are '
        'looked for on PATH, then in /usr/local/sbin and /usr/sbin.',
    ),
    cfg.StrOpt(
        'hooks_dir',
        help='The folder that holds the hook libraries of that Kea. By default '
        'it is looked for under /usr.',
    ),
    cfg.BoolOpt(
        'serve_dns',
        default=True,
        help="Answer DNS queries at each DHCP port, as Neutron's dnsmasq driver "
        'does. Without that, subnets that have no dns_nameservers are given '
        'dnsmasq_dns_servers themselves.',
    ),
]


def register(conf: cfg.ConfigOpts) -> None:
    conf.register_opts(OPTS, GROUP)


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    return [(GROUP, OPTS)]
