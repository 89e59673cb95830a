- name: Install the system's packages
  when: netboot_live and netboot_packages | length > 0
  block:
    # Debian would start them at once, on ports that dnsmasq still holds.
    - name: Install the packages with apt
      ansible.builtin.apt:
        name: "{{ netboot_packages }}"
        policy_rc_d: 101
        install_recommends: false
      register: netboot_apt
      when: ansible_facts.os_family == 'Debian'

    - name: Install the packages with dnf
      ansible.builtin.dnf:
        name: "{{ netboot_packages }}"
      register: netboot_dnf
      when: ansible_facts.os_family == 'RedHat'

# pip would rebuild a clone or a git URL on every run.
- name: Read what was installed last
  ansible.builtin.stat:
    path: "{{ netboot_stamp }}"
  register: netboot_installed

- name: Install from a new source
  when:
    - not netboot_is_arbitrator
    - netboot_reinstall | bool or netboot_installed.stat.checksum | default('') != netboot_wanted | hash('sha1')
  vars:
    # A git URL may hold a password. Raise the number when the role needs a newer plug-in.
    netboot_wanted: "{{ (netboot_source ~ ' 2') | hash('sha256') }}"
  block:
    # Without the constraint on Ironic, pip would upgrade one that is too old.
    - name: Run pip
      ansible.builtin.command:
        argv: >-
          {{ [netboot_venv ~ '/bin/python', '-m', 'pip', 'install', '--constraint', '/dev/stdin']
             + (['--constraint', netboot_constraints] if netboot_constraints else [])
             + netboot_pip_args + [netboot_source] }}
        stdin: ironic=={{ netboot_ironic_version.stdout }}
      no_log: "{{ netboot_source is search('://[^/]*@') }}"
      changed_when: true

    - name: Note the source
      ansible.builtin.copy:
        content: "{{ netboot_wanted }}"
        dest: "{{ netboot_stamp }}"
        mode: "0600"
      register: netboot_noted

- name: Note whether the programs are there
  ansible.builtin.set_fact:
    netboot_is_installed: >-
      {{ not ansible_check_mode or [netboot_apt, netboot_dnf, netboot_noted] | select('changed') | list == [] }}
