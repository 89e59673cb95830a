# pip would rebuild a clone or a git URL on every run.
- name: Read what was installed last
  ansible.builtin.stat:
    path: "{{ netboot_stamp }}"
  register: netboot_installed

- name: Install from a new source
  when: >-
    netboot_reinstall | bool
    or netboot_installed.stat.checksum | default('') != netboot_wanted | hash('sha1')
  vars:
    # A git URL may hold a password.
    netboot_wanted: "{{ netboot_source | hash('sha256') }}"
  block:
    - name: Read Ironic's version
      ansible.builtin.command:
        argv:
          - "{{ netboot_venv }}/bin/python"
          - -c
          - import importlib.metadata as m; print(m.version('ironic'))
      register: netboot_ironic_version
      changed_when: false

    # Without the constraint, pip would upgrade an Ironic that is too old.
    - name: Run pip
      ansible.builtin.command:
        argv: >-
          {{ [netboot_venv ~ '/bin/python', '-m', 'pip', 'install',
              '--constraint', '/dev/stdin'] + netboot_pip_args + [netboot_source] }}
        stdin: ironic=={{ netboot_ironic_version.stdout }}
      no_log: "{{ netboot_source is search('://[^/]*@') }}"
      changed_when: true
      notify: Restart Ironic

    - name: Note the source
      ansible.builtin.copy:
        content: "{{ netboot_wanted }}"
        dest: "{{ netboot_stamp }}"
        mode: "0600"
