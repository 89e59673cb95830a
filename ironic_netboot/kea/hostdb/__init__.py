"""Kea's SQL host database."""

# Internal: programs may rely on no name in here.
__all__: list[str] = []
