---
features:
  - |
    With ``[dhcp]dhcp_provider = neutron``, ``check``, ``explain`` and ``status`` look at a
    node's Neutron port, its binding, its options and its network's DHCP agents. ``check``
    names a conductor that the options depend on, and fetches the loaders that they name.
  - |
    The metrics ``ironic_netboot_neutron_up`` and ``ironic_netboot_neutron_dhcp_up``, with
    the alerts ``NetbootNeutronDown`` and ``NetbootNetworkWithoutDhcp``.
upgrade:
  - |
    In such a cloud, API hosts and listeners read Neutron with the credentials in
    ``[neutron]``, for each report and each scrape. A host without a usable ``[neutron]``
    section does not look at Neutron and reports as before, even if it leaves
    ``[dhcp]dhcp_provider`` at Ironic's default, ``neutron``.
  - |
    ``check`` has two more checks, ``explain`` has the steps ``vif``, ``binding``,
    ``options`` and ``dhcp-agent``, and the JSON of ``status`` has ``neutron``.
