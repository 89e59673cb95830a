- name: Move Ironic's data
  when: netboot_is_first and 'has_moved_data' not in netboot_before and not ansible_check_mode
  block:
    - name: Stop Ironic, so that no change is left behind
      ansible.builtin.systemd:
        name: ironic
        state: stopped

    - name: Note that the site's database is being filled
      netboot_snapshot:
        state: noted
        folder: "{{ netboot_snapshot_dir }}"
        facts: {fills_database: true}

    - name: Copy the data to the site's database
      netboot_database:
        source: "{{ netboot_plan.stock_database }}"
        target: "{{ netboot_database_url }}"
        dump: "{{ netboot_state_dir }}/ironic-before.sql"

    - name: Note that the site's database has the data
      netboot_snapshot:
        state: noted
        folder: "{{ netboot_snapshot_dir }}"
        facts: {has_moved_data: true}
