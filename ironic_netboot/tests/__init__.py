# Selects oslo.service's threading back end, as Ironic's own commands do.
import ironic.command  # noqa: F401
