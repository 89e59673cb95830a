"""All that knows Ironic's insides: patches, queries of its tables, the RPC client.

When a new release of Ironic breaks the plug-in, the fix belongs here.
"""

# Internal: programs may rely on no name in here.
__all__: list[str] = []
