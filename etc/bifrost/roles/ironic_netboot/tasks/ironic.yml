- name: Make the folders for drop-in files
  ansible.builtin.file:  # noqa: risky-file-permissions (a site's own modes stay)
    path: "{{ item }}"
    state: directory
  loop:
    - "{{ netboot_conf_dir }}"
    - "{{ netboot_root }}/etc/systemd/system/ironic.service.d"

# Bifrost rewrites ironic.conf and ironic.service, and leaves drop-ins alone.
- name: Write the plug-in's options
  ansible.builtin.template:
    src: netboot.conf.j2
    dest: "{{ netboot_conf_dir }}/netboot.conf"
    mode: "0644"
  notify: Restart Ironic

- name: Swap the service's command
  ansible.builtin.template:
    src: ironic.service.conf.j2
    dest: "{{ netboot_root }}/etc/systemd/system/ironic.service.d/netboot.conf"
    mode: "0644"
  notify: Restart Ironic
