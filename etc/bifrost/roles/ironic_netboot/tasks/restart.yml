- name: Restart if its files have changed, {{ netboot_service_name | default(netboot_step.service) }}
  vars:
    netboot_spec: "{{ netboot_services[netboot_service_name | default(netboot_step.service)] }}"
  netboot_service:
    unit: "{{ netboot_spec.unit }}"
    files: "{{ netboot_spec.files }}"
    start: "{{ netboot_spec.start | default(omit) }}"
    ready: "{{ netboot_spec.ready | default(omit) }}"
    stamps: "{{ netboot_state_dir }}/started"
  when: netboot_spec.unit != 'nginx' or netboot_has_tls
