---
features:
  - |
    ``kubectl apply -k etc/metal3/ha`` runs Metal3's highly available Ironic with a Kea
    pair, TFTP and a virtual IP, and names no pod's address. ``etc/metal3/ha-tls`` does the
    same with iPXE over TLS.
  - |
    ``etc/metal3/ironic.yaml`` no longer needs the pod's address, and names the image's own
    loaders. A copy with a fixed root URL still works.
fixes:
  - |
    ``etc/metal3/Containerfile`` no longer lets pip replace a package of Metal3's image, and
    applies OpenStack's upper constraints to those that it adds. The build argument
    ``UPPER_CONSTRAINTS`` takes their URL.
