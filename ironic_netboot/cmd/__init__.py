"""Thin entry points."""

# First of all: without it oslo.service asks for eventlet.
import ironic.command  # noqa: F401
