---
features:
  - |
    ``ironic-netboot-api`` serves ``/v1/boot`` and nothing else of Ironic, in plain
    HTTP on port 6386, with a health route and optional Prometheus metrics. With
    ``rpc_transport = none``, set ``[netboot]listen_in_combined = True`` instead.
    ``ironic_netboot.wsgi:application`` is the same application for other servers.
