---
features:
  - |
    The boot configuration API, ``GET /v1/boot/<MAC>/<NAME>``, serves a node's
    iPXE script from any API host, so a site with static DHCP can run many
    conductors. Set ``[api]middleware = netboot``, and start conductors with
    ``ironic-netboot-conductor`` or ``ironic-netboot-combined``.
  - |
    Every API host serves a root script at ``/v1/boot/boot.ipxe``. With
    ``[pxe]ipxe_use_boot_config_api = True``, the root script in
    ``[deploy]http_root`` uses the API too.
  - |
    ``ironic-netboot kea config`` prints a static configuration for Kea's
    DHCPv4 or DHCPv6 server.
  - |
    ``ironic-netboot lab`` boots virtual machines on a throw-away Ironic.
security:
  - |
    ``/v1/boot`` takes no credentials, and a script can hold secrets. Let only
    the provisioning network reach it, with a firewall and
    ``[netboot]allowed_networks``.
