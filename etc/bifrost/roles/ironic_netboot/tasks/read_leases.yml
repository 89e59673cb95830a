# dnsmasq leases no more by now, so the file is complete.
- name: Read dnsmasq's leases, or put lost-leases in netboot_accept
  ansible.builtin.slurp:
    src: "{{ netboot_dnsmasq.leases }}"
  register: netboot_leases
  failed_when: >-
    netboot_leases.content is not defined and netboot_dnsmasq.has_range and 'lost-leases' not in netboot_accept
  when: netboot_before.dnsmasq_serves and not netboot_is_arbitrator
