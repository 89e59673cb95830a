"""A static Kea on this host. With no control channel, only its process shows."""

import contextlib
import os
import pathlib

import psutil

from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls

__all__: list[str] = []


def survey() -> dict[str, bool]:
    """Return whether a Kea runs, by each of its files that names the boot API."""
    # With /proc mounted hidepid, the processes of other users do not show.
    if 1 not in psutil.pids():
        return {}
    ours = []
    for path in CONF.kea.config_files:
        with contextlib.suppress(OSError):
            if urls.BOOT_PATH.encode() in pathlib.Path(path).read_bytes():
                ours.append(path)
    in_use = {
        os.path.realpath(argument)
        if os.path.isabs(argument)
        else os.path.basename(argument)
        for each in (psutil.process_iter(['name', 'cmdline']) if ours else ())
        if (each.info['name'] or '').startswith('kea-dhcp')
        for argument in each.info['cmdline'] or ()
    }
    return {
        path: bool({os.path.realpath(path), os.path.basename(path)} & in_use)
        for path in ours
    }


def is_socket_elsewhere(url: str) -> bool:
    folder = os.path.dirname(url.removeprefix('unix://'))
    return url.startswith('unix://') and not os.access(folder, os.X_OK)
