"""Benchmarks against real services. Run them with `make bench`."""
