features:
  - |
    UEFI nodes on the ``pxe`` and ``http`` boot interfaces get their script from
    ``/v1/boot/<MAC>/grub.cfg``, with takeover, the trail and ``explain``. Set
    ``[netboot]grub_use_boot_config_api``. This serves Secure Boot, on x86-64 and arm64.
  - |
    ``ironic-netboot loaders`` fills a folder with iPXE, shim and GRUB from the distribution's
    packages. The listener serves it with ``[netboot]loaders_dir``, and ``check`` fetches each
    loader that DHCP names.
  - |
    ``[netboot]shim_architectures`` has a static Kea name shim in place of iPXE.
  - |
    ``ironic-netboot lab`` takes ``--secure-boot`` and ``--arch aarch64``.
upgrade:
  - |
    Conductors now keep a holder record, of format 2, for nodes on ``pxe`` and ``http``.
    Older releases ignore such a record. Turn ``[netboot]grub_use_boot_config_api`` on only once
    every host runs this release. Conductors then also sweep away GRUB files that are not theirs.
  - |
    A third-party boot interface's ``grub.cfg`` is refused in a way that GRUB can read: a 404
    whose body is a comment, and a 200 in place of ``Retry-After``.
fixes:
  - |
    The listener now notes a machine's failed download in the node's trail, as the middleware does.
