netboot_ipv4: >-
  {{ ansible_facts.get(netboot_interface | replace('-', '_'), {}).get('ipv4', {}) }}
netboot_live: "{{ netboot_root | length == 0 }}"
netboot_url: "http://{{ netboot_address }}:{{ netboot_port }}"
netboot_conf_dir: "{{ netboot_root }}/etc/ironic/ironic.conf.d"
netboot_kea_conf: "{{ netboot_root }}/etc/kea/kea-dhcp4.conf"
netboot_stamp: "{{ netboot_venv }}/ironic-netboot.source"
# Named last, the folder wins. Left to be found by default, it loses to the file.
netboot_config_args:
  - --config-file
  - "{{ netboot_root }}/etc/ironic/ironic.conf"
  - --config-dir
  - "{{ netboot_conf_dir }}"

netboot_platforms:
  Debian:
    packages: [kea-dhcp4-server, tftpd-hpa]
    kea_service: kea-dhcp4-server
    kea_group: _kea
    tftp_service: tftpd-hpa
    tftp_template: tftpd-hpa.j2
    tftp_file: /etc/default/tftpd-hpa
  RedHat:
    packages: [kea, tftp-server]
    kea_service: kea-dhcp4
    kea_group: kea
    tftp_service: tftp.socket
    tftp_template: tftp.service.conf.j2
    tftp_file: /etc/systemd/system/tftp.service.d/netboot.conf
netboot_platform: "{{ netboot_platforms[ansible_facts.os_family] }}"
