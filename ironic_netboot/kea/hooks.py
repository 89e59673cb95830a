"""Kea's hook libraries on this host."""

import os
import pathlib

from ironic_netboot.common import exception

LEASE_COMMANDS = 'libdhcp_lease_cmds.so'
FLEX_OPTION = 'libdhcp_flex_option.so'
# Open source from Kea 3.0. The same jobs get done without them, less directly.
CLASS_COMMANDS = 'libdhcp_class_cmds.so'
HOST_COMMANDS = 'libdhcp_host_cmds.so'
SUBNET_COMMANDS = 'libdhcp_subnet_cmds.so'

# Debian's, Red Hat's and Alpine's, and that of a build from source.
_PLACES = ('lib/*/kea/hooks', 'lib*/kea/hooks', 'local/lib/kea/hooks')


def installed() -> pathlib.Path | None:
    found = (folder for each in _PLACES for folder in pathlib.Path('/usr').glob(each))
    return next(found, None)


def choose(given: pathlib.Path | None, *needed: str) -> pathlib.Path:
    """Return the given folder or the installed one, if it has the needed hooks.

    The lease commands are always needed.
    """
    folder = given or installed()
    if folder is None:
        raise exception.InvalidConfiguration(
            "Kea's hooks are not installed here: run this on Kea's host, "
            'or set --hooks-dir'
        )
    for name in (LEASE_COMMANDS, *needed):
        if not os.path.isfile(folder / name):
            raise exception.InvalidConfiguration(
                f"{folder} has no {name}: set --hooks-dir to Kea's hook libraries"
            )
    return folder
