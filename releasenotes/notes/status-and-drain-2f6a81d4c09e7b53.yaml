---
features:
  - |
    ``ironic-netboot status`` and ``GET /v1/netboot_status`` show each conductor, each Kea,
    and the phase of each node in an operation, with the likely cause if it is stuck.
  - |
    A boot leaves a few events in the node's history. ``explain`` prints them, and follows
    the operation through the loader, the kernel, the agent, the image and the lock.
  - |
    ``ironic-netboot drain`` empties a conductor ahead of maintenance.
  - |
    The listener exports metrics of the whole site. ``etc/prometheus`` has alert rules, and
    ``etc/grafana`` a dashboard.
  - |
    ``check`` tests the agent's endpoint, names addresses that fail with one conductor's
    host, and notices a static Kea on its own host that is stopped.
upgrade:
  - |
    ``check`` may now warn or fail on a site that it passed, for those reasons. What it could
    not look at is ``Not checked`` in its table, and leaves the exit status as it was.
  - |
    API hosts and listeners now write to Ironic's table ``node_history``. Give a listener's
    database user the rights to insert and update there.
  - |
    A report of ``explain`` has further steps, and the status ``waiting``.
fixes:
  - |
    ``explain`` no longer calls a healthy node broken while its agent runs, while a conductor
    works on it, or because its boot interface is ``pxe``.
