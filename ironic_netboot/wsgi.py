"""``ironic_netboot.wsgi:application``: the boot API for any WSGI server.

It reads the file in ``IRONIC_CONFIG_FILE``, the folder in ``IRONIC_CONFIG_DIR``,
or else Ironic's usual places.
"""

# First of all: without it oslo.service asks for eventlet.
import ironic.command  # noqa: F401

from ironic_netboot.api import standalone

# The command line belongs to the WSGI server.
standalone.prepare(['ironic-netboot-api'])

from ironic_netboot.api import app  # noqa: E402

application = app.BootApplication()
