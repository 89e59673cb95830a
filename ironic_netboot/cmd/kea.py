"""``ironic-netboot kea``."""

import argparse

from ironic_netboot.cmd import kea_config
from ironic_netboot.cmd import kea_database
from ironic_netboot.cmd import kea_leases
from ironic_netboot.cmd import kea_servers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    for module in (kea_config, kea_servers, kea_database, kea_leases):
        module.add_commands(commands)
