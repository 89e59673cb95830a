# Debian would start both at once, on ports that dnsmasq still holds.
- name: Install the packages with apt
  ansible.builtin.apt:
    name: "{{ netboot_platform.packages }}"
    policy_rc_d: 101
  when: ansible_facts.os_family == 'Debian'

- name: Install the packages with dnf
  ansible.builtin.dnf:
    name: "{{ netboot_platform.packages }}"
  when: ansible_facts.os_family == 'RedHat'
