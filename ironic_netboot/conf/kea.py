"""The options in ``[kea]``."""

from oslo_config import cfg

OPTS: list[cfg.Opt] = [
    cfg.ListOpt(
        'urls',
        default=[],
        secret=True,
        help="Kea's control channels: http://HOST:PORT, https://HOST:PORT or "
        'unix:///PATH. List every server of a pair, and both daemons if each '
        'has a channel of its own.',
    ),
    cfg.ListOpt(
        'config_files',
        default=['/etc/kea/kea-dhcp4.conf', '/etc/kea/kea-dhcp6.conf'],
        help='Where a Kea on this host has its configuration. While [kea]urls is not '
        'set, the reports look for a running Kea with each of these files that names '
        'the boot API.',
    ),
    cfg.StrOpt('username', help="The user for basic authentication on Kea's channels."),
    cfg.StrOpt('password', secret=True, help='The password of that user.'),
    cfg.StrOpt('cafile', help="The authority that signed Kea's certificate, in PEM."),
    cfg.StrOpt('certfile', help='A client certificate to show to Kea, in PEM.'),
    cfg.StrOpt('keyfile', help='The private key of that certificate, in PEM.'),
    cfg.FloatOpt(
        'timeout',
        default=5.0,
        min=0.1,
        max=600,
        help='Seconds to wait for one answer from Kea or from its database.',
    ),
    cfg.IntOpt(
        'retries',
        default=2,
        min=0,
        max=10,
        help='How often a command is tried again when no server answers.',
    ),
    cfg.StrOpt(
        'hosts_connection',
        secret=True,
        help="The SQLAlchemy URL with which conductors write Kea's host database, "
        'on MariaDB, MySQL or PostgreSQL.',
    ),
    cfg.StrOpt(
        'readonly_hosts_connection',
        secret=True,
        help='The URL with which Kea itself reads that database, for '
        '"ironic-netboot kea config". Defaults to hosts_connection.',
    ),
    cfg.StrOpt(
        'tftp_server',
        help='The site-wide IPv4 address that serves loaders by TFTP. '
        'Defaults to [netboot]tftp_server, then to [pxe]tftp_server.',
    ),
    cfg.StrOpt(
        'tftp_server_v6',
        help='The site-wide IPv6 address that serves loaders by TFTP. '
        'Defaults to [netboot]tftp_server_v6, then to [pxe]tftp_server if that is '
        'IPv6, else to [DEFAULT]my_ipv6.',
    ),
    cfg.StrOpt(
        'loader_url',
        help='The site-wide URL of the folder that holds loaders for UEFI HTTP '
        'boot. Defaults to [netboot]loader_url, then to [deploy]http_url.',
    ),
    cfg.IntOpt(
        'sync_interval',
        default=15,
        min=1,
        help="Seconds between the passes that square Kea's host database with "
        "Ironic's nodes and ports.",
    ),
    cfg.BoolOpt(
        'inspection_filter',
        default=False,
        help='Give DHCP only to machines that Ironic has a use for, as '
        'ironic-pxe-filter does for dnsmasq.',
    ),
]
