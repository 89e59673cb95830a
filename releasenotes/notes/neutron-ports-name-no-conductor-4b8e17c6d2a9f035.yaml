---
features:
  - |
    With ``[dhcp]dhcp_provider = neutron``, a machine now boots while the conductor that prepared
    it is down. Its port names the root script on the API, and loaders at the new options
    ``[netboot]tftp_server``, ``tftp_server_v6`` and ``loader_url``. Kea uses these too, unless
    its own are set in ``[kea]``.
  - |
    A takeover or a drain corrects the options of a Neutron port that names the former holder.
upgrade:
  - |
    With ``[dhcp]dhcp_provider = neutron`` and ``[pxe]ipxe_use_boot_config_api``, new ports name
    the API's root script in place of the conductor's. The API host now renders that script, so it
    needs the same ``[pxe]`` and ``[netboot]`` options as the conductors, any custom
    ``[pxe]ipxe_boot_script`` file, and ``[deploy]http_url`` if ``[pxe]ipxe_fallback_script`` is
    relative. Until you set a shared address, loaders come from the conductor as before, which
    logs a warning as it starts.
