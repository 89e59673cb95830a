# What follows from the operator's variables, and from the plan that survey.yml makes.
netboot_ipv4: >-
  {{ ansible_facts.get(netboot_interface | replace('-', '_'), {}).get('ipv4', {}) }}
netboot_live: "{{ netboot_root | length == 0 }}"
netboot_is_site: "{{ netboot_virtual_ip | length > 0 }}"
netboot_is_arbitrator: "{{ 'arbitrator' in group_names and 'target' not in group_names }}"
netboot_is_first: "{{ inventory_hostname == netboot_first }}"
netboot_first: "{{ netboot_plan.hosts[0] }}"
netboot_has_kea: "{{ netboot_kea | bool and not netboot_is_arbitrator }}"
netboot_runs_kea: "{{ netboot_has_kea and inventory_hostname in netboot_plan.hosts[:2] }}"
netboot_has_names: "{{ netboot_runs_kea and netboot_dnsmasq.serves_dns }}"
netboot_has_hosts: "{{ netboot_runs_kea and netboot_dnsmasq.hosts_dirs | length > 0 }}"
netboot_has_tls: "{{ netboot_options.get('service_catalog.endpoint_override', '') is match('https') }}"

# An arbitrator need not be on the provisioning network.
netboot_own_address: >-
  {{ netboot_address or (ansible_facts.default_ipv4.address | default('') if netboot_is_arbitrator else '') }}
netboot_host_addresses: "{{ netboot_plan.hosts | map('extract', netboot_plan.addresses) | list }}"
netboot_public_address: "{{ netboot_virtual_ip or netboot_address }}"
netboot_url: "http://{{ netboot_public_address }}:{{ netboot_port }}"
netboot_health_url: "http://{{ netboot_address }}:{{ netboot_port }}/v1/boot/health"
netboot_web_port: "{{ netboot_options['deploy.http_url'] | urlsplit('port') or 80 }}"
netboot_web_url: "http://{{ netboot_virtual_ip }}:{{ netboot_web_port }}"
netboot_database: >-
  {{ netboot_database_url or (
       'mysql+pymysql://ironic_netboot:%s@localhost/%s?charset=utf8'
       | format(netboot_authority.database_password, netboot_plan.database_name)
       if netboot_plan.has_cluster else netboot_plan.stock_database) }}

netboot_conf_dir: "{{ netboot_root }}/etc/ironic/ironic.conf.d"
netboot_kea_conf: "{{ netboot_root }}/etc/kea/kea-dhcp4.conf"
netboot_own_dir: "{{ netboot_root }}/etc/ironic-netboot"
netboot_state_dir: "{{ netboot_root }}/var/lib/ironic-netboot"
netboot_snapshot_dir: "{{ netboot_state_dir }}/{{ 'undo' if 'undo' in ansible_run_tags else 'rollback' }}"
netboot_units_dir: "{{ netboot_root }}/etc/systemd/system"
netboot_names_dir: "{{ netboot_root }}/var/lib/misc/ironic-netboot-names"
netboot_stamp: "{{ netboot_venv }}/ironic-netboot.source"
netboot_command: "{{ netboot_venv }}/bin/ironic-netboot"
# Named last, the folder wins. Left to be found by default, it loses to the file.
netboot_config_args:
  - --config-file
  - "{{ netboot_root }}/etc/ironic/ironic.conf"
  - --config-dir
  - "{{ netboot_conf_dir }}"

netboot_platforms:
  Debian:
    kea_package: kea-dhcp4-server
    kea_unit: kea-dhcp4-server
    kea_user: _kea
    old_tftp_unit: tftpd-hpa
  RedHat:
    kea_package: kea
    kea_unit: kea-dhcp4
    kea_user: kea
    old_tftp_unit: tftp.socket
netboot_platform: "{{ netboot_platforms.get(ansible_facts.os_family, netboot_platforms.Debian) }}"
netboot_packages: >-
  {{ ['galera-arbitrator-4', 'openssl'] if netboot_is_arbitrator else
     [netboot_platform.kea_package] * netboot_runs_kea
     + ['keepalived', 'openssl'] * netboot_is_site
     + ['mariadb-backup'] * netboot_plan.has_cluster }}
