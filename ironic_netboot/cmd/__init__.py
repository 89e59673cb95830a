"""Entry points: they parse arguments and assemble processes."""

import warnings

with warnings.catch_warnings():
    # Wherever eventlet is installed, as beside Neutron, it loads here and warns.
    warnings.simplefilter('ignore')
    # First of all: without it oslo.service asks for eventlet.
    import ironic.command  # noqa: F401
