"""Entry points: they parse arguments and assemble processes."""
