---
features:
  - |
    ``dhcp_driver = ironic_netboot.neutron.dhcp.Kea`` has the unmodified DHCP agent of
    Neutron 29 serve IPv4, IPv6 and routed networks with Kea 2.2 or later. Install
    ``ironic-netboot[neutron]`` and the rootwrap filter in ``etc/neutron/``. An agent
    can switch from dnsmasq and back while clients keep their addresses.
issues:
  - |
    The Kea driver for Neutron serves no DNS, so ports' names do not resolve and subnets
    need ``dns_nameservers``. Each network needs more than ten times dnsmasq's memory.
    On Kea 2 every port change pauses the network's DHCP for a reload.
