# Goes back to the snapshot, of a host as netboot_before describes it.
- name: Read how far the switch has come
  netboot_snapshot:
    state: noted
    folder: "{{ netboot_snapshot_dir }}"
  register: netboot_done

- name: Give the first host its data back
  when: netboot_done.facts.has_moved_data | default(false)
  any_errors_fatal: true
  block:
    - name: Stop Ironic on all hosts, so that no change is left behind
      ansible.builtin.systemd:
        name: ironic
        state: stopped
      delegate_to: "{{ item }}"
      loop: "{{ netboot_plan.hosts | intersect(ansible_play_hosts) }}"

    - name: Copy the data from the site's database
      netboot_database:
        source: "{{ netboot_host.database if 'undo' in ansible_run_tags else netboot_database_url }}"
        target: "{{ netboot_plan.stock_database }}"
        dump: "{{ netboot_state_dir }}/ironic-after.sql"
      register: netboot_copied_back
      ignore_errors: "{{ 'undo' not in ansible_run_tags }}"

- name: Stop the services that did not run
  netboot_snapshot:
    state: stopped
    folder: "{{ netboot_snapshot_dir }}"

# Kea's files would go stale, and at a later switch win over dnsmasq's.
- name: Give Kea's leases back to dnsmasq
  ansible.builtin.shell:
    cmd: |
      set -e
      systemctl stop dnsmasq
      {{ netboot_command | quote }} kea export-leases --kea-config {{ netboot_kea_conf | quote }} >dnsmasq.leases
      cp dnsmasq.leases {{ netboot_dnsmasq.leases | quote }}
      mv /var/lib/kea/kea-leases4.csv* .
    chdir: "{{ netboot_state_dir }}"
    removes: /var/lib/kea/kea-leases4.csv
  # The site must serve again, with or without them.
  register: netboot_exported
  ignore_errors: true
  when:
    - netboot_live and netboot_runs_kea and not netboot_before.kea_serves
    - netboot_done.facts.kea_has_served | default(false)

- name: Put away leases that Kea never served
  ansible.builtin.shell:
    cmd: mv /var/lib/kea/kea-leases4.csv* .
    chdir: "{{ netboot_state_dir }}"
    removes: /var/lib/kea/kea-leases4.csv
  when: netboot_done.facts.has_imported | default(false) and not netboot_before.kea_serves

- name: Leave the site's database as empty as it was
  netboot_database:
    target: "{{ netboot_database_url }}"
  register: netboot_emptied
  ignore_errors: true
  when: netboot_done.facts.fills_database | default(false) and netboot_copied_back is not failed

- name: Give a server that joined the cluster its own data back
  ansible.builtin.shell:
    cmd: |
      set -e
      systemctl stop ironic mariadb
      rm -rf mysql-replica
      mkdir mysql-replica
      find {{ netboot_mysql_dir | quote }}/ -mindepth 1 -maxdepth 1 -exec mv -t mysql-replica {} +
      cp -a mysql-before/. {{ netboot_mysql_dir | quote }}
      rm -r mysql-before
    chdir: "{{ netboot_state_dir }}"
    removes: "{{ netboot_state_dir }}/mysql-before"
  when: netboot_plan.has_cluster and not netboot_before.is_member and not netboot_is_first

# If the first host was lost, this one has the site's data in its place.
- name: Put away the data that the first host had before it joined
  ansible.builtin.shell:
    cmd: mv mysql-before "mysql-before-$(date +%s)"
    chdir: "{{ netboot_state_dir }}"
    removes: "{{ netboot_state_dir }}/mysql-before"
  when: netboot_is_first and not netboot_before.is_member

- name: Put the files back
  netboot_snapshot:
    state: restored
    folder: "{{ netboot_snapshot_dir }}"

- name: Restart the services that were touched, one host at a time
  netboot_snapshot:
    state: started
    folder: "{{ netboot_snapshot_dir }}"
    # A cluster that has lost a server may not survive the restart of another.
    running: "{{ [netboot_cluster_unit] if netboot_before.is_member else [] }}"
  throttle: 1

- name: Drop the snapshot
  netboot_snapshot:
    state: absent
    folder: "{{ netboot_snapshot_dir }}"

- name: Say that leases were lost
  ansible.builtin.fail:
    msg: >-
      The host is as it was, but dnsmasq lacks the leases in /var/lib/kea: {{ netboot_exported.stderr | default('') }}
  when: netboot_exported is failed
