- name: Make the folders for the role's files
  ansible.builtin.file:  # noqa: risky-file-permissions (a site's own modes stay)
    path: "{{ item }}"
    state: directory
  loop: >-
    {{ netboot_own_templates | selectattr('wanted') | map(attribute='dest') | map('dirname') | unique | list
       + [netboot_kea_conf | dirname] * netboot_runs_kea + [netboot_names_dir] * netboot_has_names }}

# Bifrost rewrites its own files, and leaves these alone.
- name: Write the role's files
  ansible.builtin.template:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
    mode: "{{ '0640' if item.is_secret | default(false) else item.mode | default('0644') }}"
    group: "{{ 'ironic' if item.is_secret | default(false) else omit }}"
  diff: "{{ ansible_diff_mode and not item.is_secret | default(false) }}"
  loop: "{{ netboot_own_templates | selectattr('wanted') | list }}"
  loop_control:
    label: "{{ item.dest }}"

- name: Configure Kea
  when: netboot_runs_kea and netboot_is_installed
  block:
    - name: Generate Kea's configuration
      ansible.builtin.command:
        # A check writes no certificates, without which Kea refuses a pair.
        argv: >-
          {{ netboot_kea_command
             + ['--no-test'] * (ansible_check_mode and netboot_is_site and not netboot_before.is_member) }}
      register: netboot_kea_generated
      changed_when: false
      check_mode: false

    - name: Show what Kea does otherwise than dnsmasq
      ansible.builtin.debug:
        msg: "{{ netboot_kea_generated.stderr_lines | select('search', 'CHANGES ANSWERS|no equivalent|option') | list }}"
      when: netboot_kea_generated.stderr is search('CHANGES ANSWERS|no equivalent|option')

    - name: Write Kea's configuration
      ansible.builtin.copy:
        # Without the filter, Ansible would parse it and write it on one line.
        content: "{{ (netboot_kea_generated.stdout ~ '\n') | string }}"
        dest: "{{ netboot_kea_conf }}"
        # It can hold the password of the host database.
        mode: "0640"
        group: "{{ netboot_platform.kea_user if netboot_live else omit }}"
        backup: true
      diff: false

- name: Say what a check cannot show
  ansible.builtin.debug:
    msg: Kea's configuration can be made only once the packages are installed.
  when: netboot_runs_kea and not netboot_is_installed
