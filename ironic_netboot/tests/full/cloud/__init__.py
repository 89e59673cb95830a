"""Keystone, Neutron and Ironic together."""
