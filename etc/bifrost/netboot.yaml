# Run after Bifrost's install.yaml, with the same inventory. "--tags undo" goes back.
- name: Add ironic-netboot and Kea to Bifrost
  hosts: "{{ ['target'] + groups.get('arbitrator', []) }}"
  become: true
  gather_subset: ["!all", network]
  roles:
    - ironic_netboot
