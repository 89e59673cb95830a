netboot_kea_defaults:
  --root-script-url: "{{ netboot_url }}/v1/boot/boot.ipxe"
  --interface: "{{ netboot_interface }}"
  --subnet: "{{ netboot_subnet }}"
  --pool: "{{ netboot_pool }}"
  --router: >-
    {{ netboot_router if netboot_router != 'dnsmasq' else
       '' if netboot_dnsmasq.is_kept and netboot_dnsmasq.names_router else netboot_public_address }}
  --state-dir: /var/lib/kea
  --keep-dnsmasq: "{{ netboot_root ~ '/etc/dnsmasq.conf' if netboot_dnsmasq.is_kept else '' }}"
netboot_kea_site_defaults:
  --listen-address: "{{ netboot_address }}"
  --tftp-server: "{{ netboot_virtual_ip }}"
  --loader-url: "{{ netboot_web_url }}"
  # dnsmasq names its own host, which a lease may outlive.
  --dns-server: "{{ netboot_virtual_ip if netboot_dnsmasq.serves_dns and not netboot_dnsmasq.names_dns else '' }}"
  --ha-mode: hot-standby
  --ha-name: "{{ netboot_address }}"
  --tls-ca: /etc/kea/netboot/ca.crt
  --tls-cert: /etc/kea/netboot/host.crt
  --tls-key: /etc/kea/netboot/host.key
netboot_kea_peers: >-
  {{ netboot_host_addresses[:2] | map('regex_replace', '^(.+)$', '--ha-peer=\1=https://\1:8004') | list }}
# The command refuses a flag that is given twice, so the operator's replaces ours. Pools
# and routers add up.
netboot_given_flags: "{{ netboot_kea_flags | map('string') | map('split', '=') | map('first') | list }}"
netboot_kea_command: >-
  {{ [netboot_command, 'kea', 'config', '--config-file', netboot_root ~ '/etc/ironic/ironic.conf']
     + (netboot_kea_defaults | combine(netboot_kea_site_defaults if netboot_is_site else {})).items()
       | selectattr(1) | rejectattr(0, 'in', netboot_given_flags | difference(['--pool', '--router']))
       | map('list') | flatten
     + (netboot_kea_peers if netboot_is_site and '--ha-peer' not in netboot_given_flags else [])
     + ['--no-router'] * (not netboot_router and '--router' not in netboot_given_flags)
     + ['--strict'] * (netboot_dnsmasq.is_kept and 'changed-answers' not in netboot_accept)
     + netboot_kea_flags | map('string') | list }}

# Kea has the last word on where its socket may be.
netboot_kea_socket: >-
  {{ ['/run/kea', (netboot_kea_generated.stdout | default('{}', true) | from_json).Dhcp4['control-socket']['socket-name']
                  | default('')] | path_join }}
netboot_kea_status: >-
  OS_KEA__URLS={{ ('unix://' ~ netboot_kea_socket) | quote }} {{ netboot_command | quote }} kea status
