- name: Restart Ironic
  ansible.builtin.systemd:
    name: ironic
    state: restarted
    daemon_reload: true
  when: netboot_live

- name: Restart Kea
  ansible.builtin.systemd:
    name: "{{ netboot_platform.kea_service }}"
    state: restarted
  when: netboot_live

- name: Restart TFTP
  ansible.builtin.systemd:
    name: "{{ netboot_platform.tftp_service }}"
    state: restarted
    daemon_reload: true
  when: netboot_live
