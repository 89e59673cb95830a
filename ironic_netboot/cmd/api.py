"""``ironic-netboot-api``: the listener for ``/v1/boot`` alone."""

from ironic_netboot.cmd import backend  # noqa: F401

# isort: split
import gc
import os
import shutil
import sys
import tempfile

from ironic.common import service as ironic_service
from oslo_config import cfg

from ironic_netboot.api import standalone
from ironic_netboot.common import exception
from ironic_netboot.common import metrics
from ironic_netboot.conf import CONF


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

    launcher = ironic_service.process_launcher()
    launcher.launch_service(listener, workers=service.worker_count())
    parent, counts = os.getpid(), None
    if CONF.netboot.metrics_port:
        counts = tempfile.mkdtemp(prefix='netboot-metrics-', dir=CONF.tempdir)
        launcher.launch_service(metrics_service.MetricsService(metrics.enable(counts)))
    # Keep the garbage collector from writing to the parent's memory pages, so that
    # the forked workers go on sharing them.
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
