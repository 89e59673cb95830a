"""Errors, MAC addresses, masking and metrics. Nothing here knows Ironic or Kea."""

# Internal: programs may rely on no name in here.
__all__: list[str] = []
