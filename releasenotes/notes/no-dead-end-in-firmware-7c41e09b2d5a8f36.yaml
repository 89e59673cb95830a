---
features:
  - |
    A kernel or ramdisk download that fails, or makes no progress for
    ``[netboot]stall_timeout`` seconds, now brings the machine back to the API,
    which can send it to another conductor. This holds for Ironic's template and
    for your own. Optional downloads and mirrors keep their meaning.
upgrade:
  - |
    A served ``boot.ipxe`` now differs from the file on the conductor, and each of
    its downloads has a time-out of 10 seconds without progress. Give a command its
    own ``--timeout`` if its server can be silent for longer, or set
    ``[netboot]stall_timeout = 0`` to serve scripts as before.
  - |
    An API host with ``[api]enable_ramdisk_endpoints = False`` no longer serves
    scripts through the middleware. ``ironic-netboot-api`` still does.
fixes:
  - |
    Relative URLs are now resolved for ``shim``, ``fdt``, ``certstore``, ``imgset``,
    ``console --picture=URL`` and the digest commands, and for a name that only a
    skipped branch of the script loads.
  - |
    After ``SIGHUP`` with a certificate and key that cannot be loaded, the listener
    keeps the last pair that worked and logs why. Its workers used to crash in a
    loop.
