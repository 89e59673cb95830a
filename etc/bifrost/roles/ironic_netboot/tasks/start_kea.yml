- name: Move the leases of each host that is new
  vars:
    netboot_lease_files: >-
      {{ netboot_plan.hosts | map('extract', hostvars, 'netboot_leases') | selectattr('content', 'defined')
         | map(attribute='content') | select | list }}
  when: netboot_lease_files | length > 0 and not ansible_check_mode
  block:
    - name: Stop Kea, which reads its leases as it starts
      ansible.builtin.systemd:
        name: "{{ netboot_platform.kea_unit }}"
        state: stopped

    - name: Make the folder of Kea's leases
      ansible.builtin.file:
        path: /var/lib/kea
        state: directory
        owner: "{{ netboot_platform.kea_user }}"
        group: "{{ netboot_platform.kea_user }}"
        mode: "0750"

    - name: Note that Kea's files have dnsmasq's leases
      netboot_snapshot:
        state: noted
        folder: "{{ netboot_snapshot_dir }}"
        facts: {has_imported: true}

    - name: Import the leases, or put lost-leases in netboot_accept
      ansible.builtin.command:
        argv: ["{{ netboot_command }}", kea, import-leases, /dev/stdin, --kea-config, "{{ netboot_kea_conf }}"]
        stdin: "{{ netboot_lease_files | map('b64decode') | join('\n') }}"
      register: netboot_imported
      changed_when: true
      failed_when: netboot_imported.rc != 0 and 'lost-leases' not in netboot_accept

- name: Start Kea, and what follows its leases and the fixed addresses
  ansible.builtin.include_tasks: restart.yml
  loop: "{{ ['kea'] + ['names'] * netboot_has_names + ['hosts'] * netboot_has_hosts }}"
  loop_control:
    loop_var: netboot_service_name

- name: Note that Kea has leases of its own
  netboot_snapshot:
    state: noted
    folder: "{{ netboot_snapshot_dir }}"
    facts: {kea_has_served: true}
