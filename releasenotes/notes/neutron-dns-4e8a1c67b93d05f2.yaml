---
features:
  - |
    The Neutron driver serves DNS at the DHCP port, as Neutron's dnsmasq driver does, and
    follows the options and DNS lines of ``dnsmasq_config_file``. It runs on Neutron 26 to 29.
  - |
    On Kea 3 no change of a port makes the Neutron driver reload, whatever its tagged options.
upgrade:
  - |
    Under the Neutron driver, clients of a subnet without ``dns_nameservers`` now get the DHCP
    port as their DNS server, and it forwards to ``dnsmasq_dns_servers``. Set
    ``[kea]serve_dns = False`` to give them those servers directly, as before.
  - |
    ``dnsmasq_config_file``, ``dnsmasq_local_resolv``, ``dnsmasq_txt_record`` and
    ``dnsmasq_base_log_dir`` now take effect under the Neutron driver. Look at any that are
    left over from dnsmasq.
fixes:
  - |
    The Neutron driver serves a subnet whose CIDR has host bits.
