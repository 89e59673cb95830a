- name: Look for Bifrost's Ironic
  ansible.builtin.stat:
    path: "{{ netboot_venv }}/bin/ironic"
  register: netboot_ironic

- name: Check the variables
  ansible.builtin.fail:
    msg: "{{ item.fault }}"
  when: not item.holds
  loop_control:
    label: "{{ item.name }}"
  loop:
    - name: netboot_source
      holds: "{{ netboot_source | length > 0 }}"
      fault: set netboot_source to a wheel, a clone or a git URL
    - name: netboot_venv
      holds: "{{ netboot_ironic.stat.exists }}"
      fault: "{{ netboot_venv }} has no Ironic: install Bifrost, or set netboot_venv"
    - name: netboot_interface
      holds: "{{ netboot_address | length > 0 and netboot_subnet | length > 0 }}"
      fault: "{{ netboot_interface }} has no IPv4 address: set netboot_interface"
    - name: netboot_pool
      holds: "{{ netboot_pool | length > 0 or not netboot_kea | bool }}"
      fault: set netboot_pool to FIRST-LAST
    - name: platform
      holds: "{{ ansible_facts.os_family in netboot_platforms or not netboot_kea | bool }}"
      fault: Kea is installed on the Debian and Red Hat families only

- name: Install the plug-in
  ansible.builtin.import_tasks: package.yml

# Before Ironic's files change, so that a mistake leaves the site as it was.
- name: Configure Kea and TFTP
  ansible.builtin.import_tasks: kea.yml
  when: netboot_kea | bool

- name: Configure Ironic
  ansible.builtin.import_tasks: ironic.yml

- name: Switch the services over
  ansible.builtin.import_tasks: services.yml
  when: netboot_live
