"""The paths to which Debian's and ISC's packages confine Kea."""

import pathlib

from ironic_netboot.kea import program

__all__: list[str] = []

STATE_DIR = pathlib.PurePath('/var/lib/kea')


def control_socket(version: int) -> pathlib.PurePath:
    """Kea's AppArmor profile allows no other name."""
    return pathlib.PurePath(f'/run/kea/kea{version}-ctrl-socket')


def confines_paths(release: program.Release) -> bool:
    """Does this Kea refuse sockets and lease files outside its own folders?"""
    return release >= (2, 6, 3) or (2, 4, 2) <= release < (2, 5)
