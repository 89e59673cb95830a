"""Makes each Python process of a test run start and end sooner.

``tools/run-tests`` puts this folder on PYTHONPATH. A run starts Ironic and Neutron
hundreds of times, and each would spend a quarter of its start-up looking for
garbage among the modules that it has just imported.
"""

import atexit
import gc

gc.set_threshold(200_000)
atexit.register(gc.freeze)
