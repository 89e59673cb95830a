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
    A boot survives a conductor joining, leaving, hanging or dying. Each node's
    ``driver_internal_info`` records the conductor that holds its boot files. If
    that one cannot answer, another rebuilds them without calling the BMC, and
    ``Retry-After`` keeps the machine waiting. ``[netboot]enable_takeover = False``
    turns the rebuilding off.
  - |
    ``[netboot]extra_root_urls`` names further API hosts for the root script to
    try. ``[netboot]max_requests`` and ``[netboot]rpc_timeout`` keep a hanging
    conductor from blocking the API.
  - |
    ``ironic-netboot kea config`` prints a static configuration for Kea's
    DHCPv4 or DHCPv6 server.
  - |
    ``ironic-netboot lab`` boots virtual machines on a throw-away Ironic. With
    ``--conductors 2 --kill-holder`` it shows a takeover.
upgrade:
  - |
    Start every conductor with the plug-in before you switch the root script and
    DHCP to the API. Keep the clocks of conductors and API hosts in step with NTP.
  - |
    Conductors remove left-over boot files, and those of deleted nodes, from
    ``[deploy]http_root`` every ``[netboot]sweep_interval`` seconds.
security:
  - |
    ``/v1/boot`` takes no credentials, and a script can hold secrets. Let only
    the provisioning network reach it, with a firewall and
    ``[netboot]allowed_networks``.
