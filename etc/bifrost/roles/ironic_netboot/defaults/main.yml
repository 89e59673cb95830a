# Required: what pip installs. A wheel or a clone on the host, or a git URL.
netboot_source: ""
# The role installs again only when netboot_source changes, or if this is true.
netboot_reinstall: false
netboot_pip_args: []
netboot_venv: "{{ bifrost_venv_dir | default(netboot_root ~ '/opt/stack/bifrost') }}"
# OpenStack's upper constraints, as a path on the host or a URL. Empty means none.
netboot_constraints: >-
  {{ upper_constraints_file | default(netboot_stock_constraints.stat.path) | default('') }}

# The provisioning network.
netboot_interface: "{{ network_interface | default('virbr0') }}"
netboot_address: "{{ internal_ip | default(netboot_ipv4.address) | default('') }}"
netboot_subnet: >-
  {{ netboot_ipv4.network ~ '/' ~ netboot_ipv4.prefix if netboot_ipv4 else '' }}

# A free address on that network. It makes all the hosts one site.
netboot_virtual_ip: ""
# It must differ from that of any other VRRP router on the network.
netboot_router_id: "{{ netboot_virtual_ip.split('.')[-1] | int or 1 }}"
# An empty database for the site. Without one, the hosts' MariaDB servers form a cluster.
netboot_database_url: ""
netboot_mysql_dir: /var/lib/mysql

netboot_port: 6386
netboot_allowed_networks: ["{{ netboot_subnet }}"]
# Bifrost turns on [pxe]enable_netboot_fallback, so active nodes netboot too.
netboot_extra_states: [active]

# If false, dnsmasq and Ironic's DHCP provider stay as they are.
netboot_kea: true
# If false, Kea gets none of dnsmasq's ranges, hosts and options.
netboot_keep_dnsmasq: true
# FIRST-LAST, in place of dnsmasq's range. Required if it has none.
netboot_pool: >-
  {{ dhcp_pool_start ~ '-' ~ dhcp_pool_end
     if dhcp_pool_start is defined and dhcp_pool_end is defined
     and ('--pool' in netboot_given_flags or not netboot_dnsmasq.is_kept | default(false)) else '' }}
# Empty means none. If dnsmasq names none, it is this host or the virtual IP.
netboot_router: dnsmasq
# Further flags of `ironic-netboot kea config`.
netboot_kea_flags: []
netboot_tftp_root: "{{ tftp_boot_folder | default('/var/lib/tftpboot') }}"

# What the role may lose or risk. Each refusal names its word.
netboot_accept: []

# A folder to write under, for a trial. No package or service is then touched.
netboot_root: ""
