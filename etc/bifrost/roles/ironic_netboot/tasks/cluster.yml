- name: Prepare a server that is new to the cluster
  when: not netboot_before.is_member and not netboot_is_arbitrator and not ansible_check_mode
  block:
    - name: Make the site's database user
      ansible.builtin.command:
        cmd: mariadb
        stdin: |
          CREATE OR REPLACE USER ironic_netboot@localhost IDENTIFIED BY '{{ netboot_authority.database_password }}';
          GRANT ALL ON `{{ netboot_plan.database_name }}`.* TO ironic_netboot@localhost;
      changed_when: true
      no_log: true
      when: netboot_is_first

    # What an earlier cluster left would keep a new one from starting.
    - name: Forget an earlier cluster
      ansible.builtin.file:
        path: "{{ netboot_mysql_dir }}/{{ item }}"
        state: absent
      loop: [grastate.dat, gvwstate.dat]
      when: netboot_is_first

    - name: Save the data that the cluster's will replace
      ansible.builtin.shell:
        cmd: |
          set -e
          systemctl stop ironic mariadb
          rm -rf mysql-draft
          cp -a {{ netboot_mysql_dir | quote }} mysql-draft
          mv mysql-draft mysql-before
        chdir: "{{ netboot_state_dir }}"
        creates: "{{ netboot_state_dir }}/mysql-before"
      when: not netboot_is_first

- name: Start the server in the cluster
  ansible.builtin.import_tasks: restart.yml
  vars:
    netboot_service_name: "{{ netboot_cluster_unit }}"
