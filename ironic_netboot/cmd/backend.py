"""Import this before any of Ironic: without it oslo.service asks for eventlet.

It takes half a second, so the commands that only convert files do without.
"""

import warnings

__all__: list[str] = []

with warnings.catch_warnings():
    # Wherever eventlet is installed, as beside Neutron, it loads here and warns.
    warnings.simplefilter('ignore')
    import ironic.command  # noqa: F401
