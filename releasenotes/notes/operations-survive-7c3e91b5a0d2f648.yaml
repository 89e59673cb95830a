---
features:
  - |
    An inspection, cleaning or deployment now ends well when its conductor's host is
    lost. The API sends the agent's calls, and the operator's, to a live conductor. An
    instance image that the lost conductor served is taken over. A step that was cut off
    under the node's lock runs again if it is safe to repeat, and a conductor that was
    only frozen stops its work when it wakes. See the manual's page "How an operation
    survives a lost host".
  - |
    ``ironic-netboot lab --deploy`` deploys a VM with the real agent, and ``--kill-at``
    loses its host at a chosen moment.
upgrade:
  - |
    These change what Ironic itself does, and are on by default. Turn them off with
    ``[netboot]enable_routing``, ``enable_resume``, ``enable_fencing`` and
    ``enable_takeover``. Conductors of the earlier release may stay in the cluster, but
    do not stop their work after a freeze.
  - |
    Each conductor sends a ``HEAD`` to its own ``[deploy]http_url``, at most once a
    second and only while it gets calls. The file server's access log shows them.
fixes:
  - |
    A conductor that is only busy no longer loses its nodes, and one whose file server is
    dead does.
  - |
    A takeover downloads with no lock and beside the old files, and uses the image cache
    if the source is gone. Files that are empty, cut short or from an earlier operation
    are made again.
  - |
    A disk or a Kea database that hangs no longer takes all of a conductor's RPC threads.
  - |
    The sweep no longer reads every link again for each deleted node.
  - |
    A ``boot_interface`` in a node's ``instance_info`` is respected everywhere. Kea's
    reservation for such a node named one conductor.
