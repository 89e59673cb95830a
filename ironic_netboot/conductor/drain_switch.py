"""A conductor's own part in a drain: it runs on, outside every hash ring.

Ironic then sends it no new work, and its periodic tasks touch no node. A file on its
disk keeps it so across the restarts that maintenance brings.
"""

import os
import pathlib
import threading
from typing import Any
from urllib import parse

from ironic.common import exception
from oslo_log import log

from ironic_netboot.compat import seams
from ironic_netboot.conf import CONF

__all__: list[str] = []

LOG = log.getLogger(__name__)


class DrainSwitch:
    def __init__(self, manager: Any) -> None:
        self._manager = manager
        self._lock = threading.Lock()
        # Unlike state_path, a conductor must be able to write there. It may be shared.
        name = f'netboot-drained-{parse.quote(manager.host, safe="")}'
        self._marker = pathlib.Path(CONF.pxe.images_path, name)
        self.is_on = os.path.exists(self._marker)
        seams.keep_out_of_rings(manager, lambda: self.is_on)
        if self.is_on:
            LOG.warning('This conductor is still drained, and takes no work')

    def set(self, is_on: bool) -> None:
        with self._lock:
            try:
                if is_on:
                    self._marker.parent.mkdir(parents=True, exist_ok=True)
                    self._marker.touch()
                else:
                    self._marker.unlink(missing_ok=True)
            except OSError as error:
                raise exception.TemporaryFailure(
                    f'cannot write {self._marker}: {error.strerror}'
                ) from None
            was_on, self.is_on = self.is_on, is_on
            # Registering takes it out of the rings for a moment, so not for nothing.
            if is_on or was_on:
                seams.register_again(self._manager)
                LOG.warning(
                    'This conductor is %sdrained', '' if is_on else 'no longer '
                )
