# Merge into your Ironic resource. Change the image, the URL and the network.
apiVersion: ironic.metal3.io/v1alpha1
kind: Ironic
metadata:
  name: ironic
spec:
  images:
    ironic: registry.example/ironic-netboot:latest
  extraConfig:
    - {group: api, name: middleware, value: netboot}
    - {group: pxe, name: ipxe_use_boot_config_api, value: "true"}
    # With highAvailability, an address that fails over between the hosts.
    - {group: pxe, name: ipxe_config_api_root_url, value: "http://192.0.2.11:6386"}
    # Apache wants a password on Ironic's own port, so firmware gets another.
    - {group: netboot, name: listen_in_combined, value: "true"}
    - {group: netboot, name: port, value: "6386"}
    - {group: netboot, name: allowed_networks, value: 192.0.2.0/24}
    # The image turns on [pxe]enable_netboot_fallback, so active nodes netboot too.
    - {group: netboot, name: extra_states, value: active}
