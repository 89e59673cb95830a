galaxy_info:
  author: ironic-netboot
  description: Add the boot configuration API and Kea to a Bifrost host
  license: Apache-2.0
  min_ansible_version: "2.14"
  platforms:
    - name: Debian
      versions: [all]
dependencies: []
