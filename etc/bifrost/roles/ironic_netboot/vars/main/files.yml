# The role's templates, where they go, and on which hosts.
netboot_templates:
  - src: netboot.conf.j2
    dest: "{{ netboot_conf_dir }}/netboot.conf"
    is_secret: "{{ netboot_is_site }}"
    wanted: "{{ not netboot_is_arbitrator }}"
  - src: ironic.service.conf.j2
    dest: "{{ netboot_units_dir }}/ironic.service.d/netboot.conf"
    wanted: "{{ not netboot_is_arbitrator }}"
  - src: dnsmasq.conf.j2
    dest: "{{ netboot_root }}/etc/dnsmasq.d/ironic-netboot.conf"
    wanted: "{{ netboot_has_kea }}"
  - src: update-names.j2
    dest: "{{ netboot_own_dir }}/update-names"
    mode: "0755"
    wanted: "{{ netboot_has_names }}"
  - src: names.timer.j2
    dest: "{{ netboot_units_dir }}/ironic-netboot-names.timer"
    wanted: "{{ netboot_has_names }}"
  - src: update.service.j2
    dest: "{{ netboot_units_dir }}/ironic-netboot-names.service"
    script: update-names
    wanted: "{{ netboot_has_names }}"
  - src: update-hosts.j2
    dest: "{{ netboot_own_dir }}/update-hosts"
    mode: "0755"
    wanted: "{{ netboot_has_hosts }}"
  - src: hosts.path.j2
    dest: "{{ netboot_units_dir }}/ironic-netboot-hosts.path"
    wanted: "{{ netboot_has_hosts }}"
  - src: update.service.j2
    dest: "{{ netboot_units_dir }}/ironic-netboot-hosts.service"
    script: update-hosts
    wanted: "{{ netboot_has_hosts }}"
netboot_site_templates:
  - src: keepalived.conf.j2
    dest: /etc/keepalived/keepalived.conf
    wanted: "{{ not netboot_is_arbitrator }}"
  - src: is-healthy.j2
    dest: "{{ netboot_own_dir }}/is-healthy"
    mode: "0755"
    wanted: "{{ not netboot_is_arbitrator }}"
  - src: sysctl.conf.j2
    dest: /etc/sysctl.d/60-ironic-netboot.conf
    wanted: "{{ not netboot_is_arbitrator }}"
  # Bifrost's nginx reads no file of another name.
  - src: nginx.conf.j2
    dest: /etc/nginx/conf.d/bifrost-netboot.conf
    wanted: "{{ netboot_has_tls }}"
  - src: fallback.ipxe.j2
    dest: "{{ netboot_fallback_path }}"
    wanted: "{{ netboot_has_fallback and not netboot_is_arbitrator }}"
  - src: galera.cnf.j2
    dest: /etc/mysql/mariadb.conf.d/70-ironic-netboot.cnf
    wanted: "{{ netboot_plan.has_cluster and not netboot_is_arbitrator }}"
  - src: garb.j2
    dest: /etc/default/garb
    wanted: "{{ netboot_is_arbitrator }}"
  - src: cluster.service.conf.j2
    dest: "{{ netboot_units_dir }}/{{ netboot_cluster_unit }}.service.d/netboot.conf"
    wanted: "{{ netboot_plan.has_cluster }}"
netboot_own_templates: "{{ netboot_templates + (netboot_site_templates if netboot_is_site else []) }}"
netboot_cluster_unit: "{{ 'garb' if netboot_is_arbitrator else 'mariadb' }}"
netboot_has_fallback: "{{ netboot_dnsmasq.boots_all or not netboot_kea | bool }}"
netboot_fallback_path: "{{ netboot_options.get('deploy.http_root', netboot_own_dir) }}/netboot-fallback.ipxe"

# The folders of certificates, and the user who reads each.
netboot_readers: >-
  {{ {'/etc/ironic-netboot/tls': '_galera'} if netboot_is_arbitrator else
     {'/etc/ironic-netboot/tls': 'ironic'}
     | combine({'/etc/kea/netboot': netboot_platform.kea_user} if netboot_runs_kea else {})
     | combine({'/etc/mysql/netboot': 'mysql'} if netboot_plan.has_cluster else {}) }}

# All that the role adds to a host, and the undo tag removes.
netboot_own_paths: >-
  {{ netboot_own_templates | selectattr('wanted') | map(attribute='dest') | list
     + [netboot_own_dir, netboot_names_dir, netboot_stamp, netboot_command ~ '*']
     + [netboot_venv ~ '/lib/*/site-packages/ironic_netboot*']
     + [netboot_units_dir ~ '/ironic-netboot-names.*', netboot_units_dir ~ '/ironic-netboot-hosts.*']
     + [netboot_state_dir ~ '/started', netboot_state_dir ~ '/*.json']
     + (netboot_readers | list + ['/var/lib/ironic-netboot-garb/*'] if netboot_is_site else []) }}
# And what it changes of others'.
netboot_changed_paths: >-
  {{ [netboot_kea_conf] + netboot_host.get('logins', {}) | list
     + netboot_own_templates | rejectattr('wanted') | map(attribute='dest') | list }}
