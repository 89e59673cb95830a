import os

# Selects oslo.service's threading back end, as Ironic's own commands do.
import ironic.command  # noqa: F401

from ironic_netboot.tests import work_queue


def load_tests(loader, tests, pattern):
    return work_queue.share(loader.discover(os.path.dirname(__file__), pattern))
