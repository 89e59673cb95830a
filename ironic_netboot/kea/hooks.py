"""Kea's hook libraries on this host."""

import pathlib

LEASE_COMMANDS = 'libdhcp_lease_cmds.so'
# Open source from Kea 3.0. The same jobs get done without them, less directly.
HOST_COMMANDS = 'libdhcp_host_cmds.so'
SUBNET_COMMANDS = 'libdhcp_subnet_cmds.so'

# Debian's, Red Hat's and Alpine's, and that of a build from source.
_PLACES = ('lib/*/kea/hooks', 'lib*/kea/hooks', 'local/lib/kea/hooks')


def installed() -> pathlib.Path | None:
    found = (folder for each in _PLACES for folder in pathlib.Path('/usr').glob(each))
    return next(found, None)
