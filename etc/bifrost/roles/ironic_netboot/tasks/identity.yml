# The first host makes the site's authority if none has it, and so goes first.
- name: Give the host its certificate and the site's passwords
  netboot_identity:
    authority: "{{ hostvars[netboot_first].netboot_authority | default(netboot_plan.authority) }}"
    keeps_authority: "{{ not netboot_is_arbitrator }}"
    addresses: "{{ [netboot_own_address] + [netboot_virtual_ip] * (not netboot_is_arbitrator) }}"
    state_dir: "{{ netboot_state_dir }}"
    readers: "{{ netboot_readers }}"
  register: netboot_identified
  no_log: true

- name: Note the authority
  ansible.builtin.set_fact:
    netboot_authority: "{{ netboot_identified.authority }}"
  no_log: true
