"""``ironic-netboot-api``: the listener for ``/v1/boot`` alone."""

import gc
import os
import shutil
import sys
import tempfile

from ironic.common import service as ironic_service
from oslo_config import cfg

from ironic_netboot import exception
from ironic_netboot import metrics
from ironic_netboot.api import standalone
from ironic_netboot.conf import CONF

_MAX_DEFAULT_WORKERS = 4


def _serve() -> int:
    # Ironic's modules read options as they are imported.
    from ironic_netboot.api import app
    from ironic_netboot.listener import metrics_service
    from ironic_netboot.listener import service

    # Fail here, in the parent: a worker that fails is restarted for ever.
    app.check_set_up()
    if CONF.netboot.metrics_port:
        metrics_service.check_port()
    listener = service.Listener()

    cores = len(os.sched_getaffinity(0))
    workers = CONF.netboot.workers or min(cores, _MAX_DEFAULT_WORKERS)
    launcher = ironic_service.process_launcher()
    launcher.launch_service(listener, workers=workers)
    parent, counts = os.getpid(), None
    if CONF.netboot.metrics_port:
        counts = tempfile.mkdtemp(prefix='netboot-metrics-', dir=CONF.tempdir)
        launcher.launch_service(metrics_service.MetricsService(metrics.enable(counts)))
    # The collector then leaves the parent's pages alone, and workers share them.
    gc.freeze()
    try:
        return launcher.wait()
    finally:
        if counts and os.getpid() == parent:
            shutil.rmtree(counts, ignore_errors=True)


def main() -> None:
    try:
        standalone.prepare(sys.argv)
        sys.exit(_serve())
    except (exception.NetbootError, cfg.Error) as error:
        sys.exit(f'ironic-netboot: error: {error}')
