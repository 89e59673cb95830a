# Required: what pip installs. A wheel or a clone on the host, or a git URL.
netboot_source: ""
# The role installs again only when netboot_source changes, or if this is true.
netboot_reinstall: false
netboot_pip_args: []
netboot_venv: "{{ bifrost_venv_dir | default(netboot_root ~ '/opt/stack/bifrost') }}"

# The provisioning network.
netboot_interface: "{{ network_interface | default('virbr0') }}"
netboot_address: "{{ internal_ip | default(netboot_ipv4.address) | default('') }}"
netboot_subnet: >-
  {{ netboot_ipv4.network ~ '/' ~ netboot_ipv4.prefix if netboot_ipv4 else '' }}

netboot_port: 6386
netboot_allowed_networks: ["{{ netboot_subnet }}"]
# Bifrost turns on [pxe]enable_netboot_fallback, so active nodes netboot too.
netboot_extra_states: [active]

# If false, dnsmasq and Ironic's DHCP provider stay as they are.
netboot_kea: true
# Required with Kea: FIRST-LAST.
netboot_pool: >-
  {{ dhcp_pool_start ~ '-' ~ dhcp_pool_end
     if dhcp_pool_start is defined and dhcp_pool_end is defined else '' }}
# dnsmasq names its own host as the router. Empty means none.
netboot_router: "{{ netboot_address }}"
# Further flags of `ironic-netboot kea config`.
netboot_kea_flags: []
netboot_tftp_root: "{{ tftp_boot_folder | default('/var/lib/tftpboot') }}"

# A folder to write under, for a trial. No package or service is then touched.
netboot_root: ""
