apiVersion: ironic.metal3.io/v1alpha1
kind: Ironic
metadata:
  name: ironic
spec:
  # The release of the image's base.
  version: "38.0"
  highAvailability: true
  nodeSelector: {ironic-netboot: "true"}
  images:
    ironic: registry.example/ironic-netboot:38.0-1
  database: {host: mariadb.example, name: ironic, credentialsName: ironic-database}
  tls: {certificateName: ironic-tls}
  networking:
    interface: eth1
    # On any other port, Ironic never frees the locks of a lost conductor.
    rpcPort: 8089
  extraConfig:
    # These three name the virtual IP.
    - {group: pxe, name: ipxe_config_api_root_url, value: "http://192.0.2.5:6386"}
    - {group: pxe, name: ipxe_fallback_script, value: "http://192.0.2.5:6180/inspector.ipxe"}
    - {group: service_catalog, name: endpoint_override, value: "https://192.0.2.5:6385"}
    - {group: netboot, name: allowed_networks, value: 192.0.2.0/24}
    - {group: api, name: middleware, value: netboot}
    - {group: pxe, name: ipxe_use_boot_config_api, value: "true"}
    - group: pxe
      name: ipxe_bootfile_name_by_arch
      value: x86_64-uefi:snponly-x86_64.efi,aarch64:snponly-arm64.efi
    - {group: netboot, name: listen_in_combined, value: "true"}
    - {group: netboot, name: extra_states, value: active}
