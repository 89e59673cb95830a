# Run after Bifrost's install.yaml, with the same inventory.
- name: Add ironic-netboot and Kea to Bifrost
  hosts: target
  become: true
  gather_subset: ["!all", network]
  roles:
    - ironic_netboot
