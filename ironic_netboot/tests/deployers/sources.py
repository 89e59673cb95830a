"""The deployers' own source, which the tester has cloned into one folder."""

import os
import pathlib

from ironic_netboot.common import exception


def clone(name):
    folder = os.environ.get('NETBOOT_DEPLOYERS')
    if not folder or not (path := pathlib.Path(folder, name)).is_dir():
        raise exception.LabError(
            f'NETBOOT_DEPLOYERS must name a folder that has a clone called {name}'
        )
    return path.resolve()
