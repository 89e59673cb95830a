"""A site that deploys for real: ironic-python-agent in a VM with a Redfish BMC."""

__all__: list[str] = []
