"""Kea alone: this package imports neither Ironic nor Neutron."""
