- name: Save what the run may change
  netboot_snapshot:
    state: saved
    folder: "{{ netboot_snapshot_dir }}"
    paths: "{{ netboot_own_paths + netboot_changed_paths }}"
    units: "{{ netboot_units }}"
    facts:
      is_member: "{{ netboot_host.site | length > 0 }}"
      kea_serves: "{{ netboot_host.kea_serves }}"
      dnsmasq_serves: "{{ not netboot_host.kea_serves and not netboot_host.site }}"
      survey: "{{ netboot_host }}"
  register: netboot_saved
  any_errors_fatal: true
  no_log: true

- name: Note how the host was
  ansible.builtin.set_fact:
    netboot_before: "{{ netboot_saved.facts }}"

- name: Take the steps
  ansible.builtin.include_tasks: step.yml
  loop: "{{ netboot_steps }}"
  loop_control:
    loop_var: netboot_step
    label: "{{ netboot_step.values() | select | join(' ') }}"

- name: Roll back
  when: netboot_failed_hosts | length > 0
  block:
    - name: Put all back as it was
      ansible.builtin.include_tasks: revert.yml
      when: not ansible_check_mode

    - name: Say what failed
      ansible.builtin.fail:
        msg:
          - The run failed on {{ netboot_failed_hosts | join(', ') }}, and was rolled back.
          - "{{ netboot_failure | default('No step failed on this host.') }}"

- name: Drop what was saved
  netboot_snapshot:
    state: absent
    folder: "{{ netboot_snapshot_dir }}"

- name: Say what is left to do
  ansible.builtin.debug:
    msg: "{{ netboot_plan.notes }}"
  when: netboot_is_first and netboot_plan.notes | length > 0
