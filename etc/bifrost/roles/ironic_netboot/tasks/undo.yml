# Only the first host serves afterwards: two stock Bifrosts would fight over the machines.
- name: Say what would go
  ansible.builtin.debug:
    msg: "{{ netboot_own_paths }}"
  changed_when: true
  when: netboot_host.is_switched and ansible_check_mode

- name: Undo the role on a host that has it
  when: netboot_host.is_switched and not ansible_check_mode
  block:
    - name: Describe a stock host
      netboot_snapshot:
        state: bare
        folder: "{{ netboot_snapshot_dir }}"
        paths: "{{ netboot_own_paths }}"
        units: "{{ netboot_units }}"
        running: "{{ ['mariadb', 'nginx'] + ['ironic', 'dnsmasq'] * netboot_is_first }}"
        facts:
          kea_has_served: "{{ netboot_host.kea_serves }}"
          has_moved_data: >-
            {{ netboot_is_first and not netboot_plan.has_cluster and netboot_host.database != netboot_plan.stock_database }}
      any_errors_fatal: true

    - name: Note how a stock host is
      ansible.builtin.set_fact:
        netboot_before: {is_member: false, kea_serves: false}

    - name: Go back
      ansible.builtin.import_tasks: revert.yml

    - name: Drop the site's database user
      ansible.builtin.command:
        cmd: mariadb --execute 'DROP USER IF EXISTS ironic_netboot@localhost'
      changed_when: true
      when: netboot_plan.has_cluster and netboot_is_first
