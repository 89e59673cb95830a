# Merge into your Ironic resource. Change the version, the image and the network.
apiVersion: ironic.metal3.io/v1alpha1
kind: Ironic
metadata:
  name: ironic
spec:
  # The release of the image's base.
  version: "38.0"
  images:
    ironic: registry.example/ironic-netboot:38.0-1
  extraConfig:
    - {group: api, name: middleware, value: netboot}
    - {group: pxe, name: ipxe_use_boot_config_api, value: "true"}
    # Ironic puts the pod's address in place of $my_ip. For IPv6, write [$my_ip].
    - {group: pxe, name: ipxe_config_api_root_url, value: "http://$my_ip:6386"}
    # The image's names for its loaders, which "ironic-netboot check" fetches.
    - group: pxe
      name: ipxe_bootfile_name_by_arch
      value: x86_64-uefi:snponly-x86_64.efi,aarch64:snponly-arm64.efi
    # Apache wants a password on Ironic's own port, so firmware gets another.
    - {group: netboot, name: listen_in_combined, value: "true"}
    - {group: netboot, name: port, value: "6386"}
    - {group: netboot, name: allowed_networks, value: 192.0.2.0/24}
    # The image turns on [pxe]enable_netboot_fallback, so active nodes netboot too.
    - {group: netboot, name: extra_states, value: active}
