# For the module netboot_service. "ready" is polled after a start.
netboot_services:
  mariadb:
    unit: mariadb
    files: [/etc/mysql/mariadb.conf.d/70-ironic-netboot.cnf, /etc/mysql/netboot/*]
    start: "{{ 'galera_new_cluster' if netboot_is_first and not netboot_before.is_member else '' }}"
    ready: mariadb -e "SHOW STATUS LIKE 'wsrep_local_state_comment'" | grep -w Synced
  garb:
    unit: garb
    files: [/etc/default/garb, /etc/ironic-netboot/tls/*]
    ready: >-
      journalctl "_SYSTEMD_INVOCATION_ID=$(systemctl show --property InvocationID --value garb)"
      | grep -e '-> SYNCED'
  keepalived:
    unit: keepalived
    files: [/etc/keepalived/keepalived.conf]
    ready: sleep 2; systemctl is-active keepalived
  nginx:
    unit: nginx
    files: [/etc/nginx/conf.d/bifrost-netboot.conf, /etc/ironic-netboot/tls/*]
  ironic:
    unit: ironic
    files:
      - "{{ netboot_conf_dir }}/netboot.conf"
      - "{{ netboot_units_dir }}/ironic.service.d/netboot.conf"
      - "{{ netboot_own_dir }}/tls/*"
      - "{{ netboot_venv }}/lib/*/site-packages/ironic_netboot-*/RECORD"
    ready: curl --fail --max-time 10 --noproxy '*' {{ netboot_health_url | quote }}
  dnsmasq:
    unit: dnsmasq
    files: [/etc/dnsmasq.d/ironic-netboot.conf, /etc/dnsmasq.d/host_record_*]
    # Earlier releases of the role ran a TFTP server of their own.
    start: systemctl disable --now {{ netboot_platform.old_tftp_unit }} || true; systemctl restart dnsmasq
  kea:
    unit: "{{ netboot_platform.kea_unit }}"
    files: ["{{ netboot_kea_conf }}", /etc/kea/netboot/*]
    # A server whose partner is yet to come serves alone.
    ready: "{{ netboot_kea_status }} || {{ netboot_kea_status }} | grep partner-down"
  names:
    unit: ironic-netboot-names.timer
    files: ["{{ netboot_units_dir }}/ironic-netboot-names.*"]
  hosts:
    unit: ironic-netboot-hosts.path
    files: ["{{ netboot_units_dir }}/ironic-netboot-hosts.*"]

# Those that a run may touch, in the order in which they start.
netboot_units: >-
  {{ [] if not netboot_live else ['garb'] if netboot_is_arbitrator else
     ['mariadb'] * netboot_plan.has_cluster + ['keepalived', 'nginx'] * netboot_is_site + ['ironic']
     + ['dnsmasq', netboot_platform.old_tftp_unit, netboot_platform.kea_unit,
        'ironic-netboot-names.timer', 'ironic-netboot-hosts.path'] * netboot_has_kea }}

# The files in tasks/ that make the switch. Those with a host run on that one alone,
# while the others serve.
netboot_steps: >-
  {%- set steps = [] -%}
  {%- set hosts = netboot_plan.hosts -%}
  {%- macro add(tasks, names=[none], service=none) -%}
    {%- for name in (names if netboot_is_site else [none]) -%}
      {{- steps.append({'tasks': tasks, 'host': name, 'service': service}) or '' -}}
    {%- endfor -%}
  {%- endmacro -%}
  {{- add('package') -}}
  {%- if netboot_is_site -%}
    {{- add('identity', hosts[:1]) ~ add('identity') ~ add('share') -}}
  {%- endif -%}
  {{- add('configure') -}}
  {%- if netboot_live -%}
    {{- add('test') -}}
    {%- if netboot_plan.has_cluster -%}
      {{- add('cluster', hosts[:1] + netboot_plan.arbitrators + hosts[1:]) -}}
    {%- elif netboot_plan.copies_database -%}
      {{- add('database') -}}
    {%- endif -%}
    {%- if netboot_is_site -%}
      {{- add('restart', hosts, 'keepalived') ~ add('restart', hosts, 'nginx') -}}
    {%- endif -%}
    {{- add('restart', hosts, 'ironic') -}}
    {%- if netboot_kea | bool -%}
      {{- add('restart', hosts, 'dnsmasq') ~ add('read_leases') ~ add('start_kea', hosts[:2]) -}}
    {%- endif -%}
    {{- add('verify') -}}
  {%- endif -%}
  {{- steps -}}

netboot_peers: "{{ ansible_play_hosts_all if netboot_is_site else [inventory_hostname] }}"
# A host that can no longer be reached has failed too.
netboot_failed_hosts: >-
  {{ netboot_peers | difference(ansible_play_hosts)
     + netboot_peers | map('extract', hostvars) | selectattr('netboot_failure', 'defined')
       | map(attribute='inventory_hostname') | list }}
