- name: Generate Kea's configuration
  vars:
    netboot_own_flags:
      --root-script-url: "{{ netboot_url }}/v1/boot/boot.ipxe"
      --interface: "{{ netboot_interface }}"
      --subnet: "{{ netboot_subnet }}"
      --pool: "{{ netboot_pool }}"
      --router: "{{ netboot_router }}"
    # The command refuses a flag that is given twice, so the operator's replaces ours.
    netboot_given_flags: "{{ netboot_kea_flags | map('string') | map('split', '=') | map('first') }}"
  ansible.builtin.command:
    argv: >-
      {{ [netboot_venv ~ '/bin/ironic-netboot', 'kea', 'config',
          '--config-file', netboot_root ~ '/etc/ironic/ironic.conf']
         + netboot_own_flags.items() | selectattr(1) | rejectattr(0, 'in', netboot_given_flags)
           | map('list') | flatten
         + netboot_kea_flags }}
  register: netboot_kea_generated
  changed_when: false
  check_mode: false

- name: Install Kea and a TFTP server
  ansible.builtin.import_tasks: system_packages.yml
  when: netboot_live

- name: Make the folders of Kea and TFTP
  ansible.builtin.file:  # noqa: risky-file-permissions (the packages' modes stay)
    path: "{{ item | dirname }}"
    state: directory
  loop:
    - "{{ netboot_kea_conf }}"
    - "{{ netboot_root }}{{ netboot_platform.tftp_file }}"

- name: Write Kea's configuration
  ansible.builtin.copy:
    content: "{{ netboot_kea_generated.stdout ~ '\n' }}"
    dest: "{{ netboot_kea_conf }}"
    # It can hold the password of the host database.
    mode: "0640"
    group: "{{ netboot_platform.kea_group if netboot_live else omit }}"
    backup: true
  register: netboot_kea_written
  notify: Restart Kea

# Not `validate`: AppArmor lets Kea read no temporary file.
- name: Keep it only if Kea accepts it
  block:
    - name: Have Kea test it
      ansible.builtin.command:
        argv: [/usr/sbin/kea-dhcp4, -t, "{{ netboot_kea_conf }}"]
      register: netboot_kea_test
      changed_when: false
  rescue:
    - name: Put the former configuration back
      ansible.builtin.copy:
        src: "{{ netboot_kea_written.backup_file }}"
        dest: "{{ netboot_kea_conf }}"
        remote_src: true
        mode: preserve
      when: netboot_kea_written.backup_file is defined

    - name: Say why Kea refused it
      ansible.builtin.fail:
        msg: "Kea refuses the configuration: {{ netboot_kea_test.stderr | default('') }}"

- name: Serve Bifrost's loaders over TFTP
  ansible.builtin.template:
    src: "{{ netboot_platform.tftp_template }}"
    dest: "{{ netboot_root }}{{ netboot_platform.tftp_file }}"
    mode: "0644"
  notify: Restart TFTP
