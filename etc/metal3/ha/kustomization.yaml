# Metal3's highly available Ironic, with DHCP, TFTP and a virtual IP.
# Change the values here and in ironic.yaml, then: kubectl apply -k etc/metal3/ha
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [ironic.yaml, gateway.yaml, kea.yaml]
images:
  - {name: ironic-netboot, newName: registry.example/ironic-netboot, newTag: 38.0-1}
  - {name: ironic-netboot-dhcp, newName: registry.example/ironic-netboot-dhcp, newTag: 38.0-1}
configMapGenerator:
  - name: netboot
    literals:
      - PROVISIONING_INTERFACE=eth1
      - SUBNET=192.0.2.0/24
      - POOL=192.0.2.100-192.0.2.200
      # A free address outside the pool, and a number that no other VRRP there uses.
      - VIRTUAL_IP=192.0.2.5
      - VRRP_ID=86
      # Further flags of "ironic-netboot kea config", such as --router.
      - KEA_FLAGS=
