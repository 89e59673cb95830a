"""The programs that firmware starts first, from the distribution's packages."""

__all__: list[str] = []
