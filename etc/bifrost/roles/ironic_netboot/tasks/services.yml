- name: Stop dnsmasq, which holds the ports of DHCP and TFTP
  ansible.builtin.systemd:
    name: dnsmasq
    state: stopped
    enabled: false
  when: netboot_kea | bool

- name: Restart what changed
  ansible.builtin.meta: flush_handlers

- name: Start Kea and TFTP
  ansible.builtin.systemd:
    name: "{{ item }}"
    state: started
    enabled: true
  loop: >-
    {{ [netboot_platform.kea_service, netboot_platform.tftp_service]
       if netboot_kea | bool else [] }}

- name: Wait for the boot configuration API
  ansible.builtin.uri:
    url: "{{ netboot_url }}/v1/boot/health"
    use_proxy: false
  register: netboot_health
  until: netboot_health.status == 200
  retries: 30
  delay: 2
