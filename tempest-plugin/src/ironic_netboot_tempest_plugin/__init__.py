"""Tempest tests for a cloud whose Ironic has ironic-netboot."""
