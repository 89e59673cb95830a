- name: Let services bind to the virtual IP while another host has it
  ansible.builtin.command: /sbin/sysctl --load /etc/sysctl.d/60-ironic-netboot.conf
  changed_when: not netboot_before.is_member
  when: netboot_is_site and not netboot_is_arbitrator

- name: Have each service test its files
  ansible.builtin.command:
    argv: "{{ item.argv }}"
  register: netboot_tested
  changed_when: false
  failed_when: netboot_tested.rc not in item.get('statuses', [0])
  when: item.wanted and not netboot_is_arbitrator
  loop_control:
    label: "{{ item.argv[0] }}"
  loop:
    - argv: [/usr/sbin/dnsmasq, --test]
      wanted: "{{ netboot_has_kea }}"
    - argv: [/usr/sbin/kea-dhcp4, -t, "{{ netboot_kea_conf }}"]
      wanted: "{{ netboot_runs_kea }}"
    - argv: [/usr/sbin/keepalived, --config-test]
      wanted: "{{ netboot_is_site }}"
    - argv: [/usr/sbin/nginx, -t]
      wanted: "{{ netboot_is_site }}"
    - argv: [/usr/sbin/mariadbd, --user=mysql, --help]
      wanted: "{{ netboot_plan.has_cluster }}"
    # Its findings do not count yet. It ends with 255 on options that Ironic would refuse.
    - argv: "{{ [netboot_command, 'check', '--timeout=1'] + netboot_config_args }}"
      statuses: [0, 1, 2]
      wanted: true
