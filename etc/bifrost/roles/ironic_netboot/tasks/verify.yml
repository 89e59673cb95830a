- name: Wait until Kea is in its normal state  # noqa: command-instead-of-shell (it sets a variable)
  ansible.builtin.shell: "{{ netboot_kea_status }}"
  register: netboot_kea_state
  changed_when: false
  until: netboot_kea_state.rc == 0
  retries: 20
  delay: 3
  when: netboot_runs_kea and not ansible_check_mode

- name: Check the site with ironic-netboot check
  when: not netboot_is_arbitrator and not ansible_check_mode
  block:
    - name: Run ironic-netboot check, or put failed-check in netboot_accept
      ansible.builtin.command:
        argv: "{{ [netboot_command, 'check'] + netboot_config_args }}"
      register: netboot_checked
      changed_when: false
      # The virtual IP may be on its way to a healthier host.
      until: netboot_checked.rc < 2 or 'failed-check' in netboot_accept
      retries: 2
      delay: 5
      failed_when: netboot_checked.rc > 1 and 'failed-check' not in netboot_accept

    - name: Show what it found
      ansible.builtin.debug:
        msg: "{{ netboot_checked.stdout_lines if netboot_checked.rc else netboot_checked.stdout_lines[-1] }}"

- name: Reach the API at the virtual IP, with the site's certificate
  ansible.builtin.uri:
    url: https://{{ netboot_virtual_ip }}:6385/
    ca_path: "{{ netboot_own_dir }}/tls/ca.crt"
    use_proxy: false
  when: netboot_is_site and netboot_has_tls

- name: Record the site's members
  ansible.builtin.copy:
    content: >-
      {{ {'hosts': netboot_plan.addresses.values() | list, 'virtual_ip': netboot_virtual_ip,
          'has_cluster': netboot_plan.has_cluster} | to_json(sort_keys=true) }}
    dest: "{{ netboot_state_dir }}/site.json"
    mode: "0644"
  when: netboot_is_site
