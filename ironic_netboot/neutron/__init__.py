"""Kea for Neutron's DHCP agent. Only ``dhcp`` and ``seams`` import Neutron."""
