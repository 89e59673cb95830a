---
fixes:
  - |
    The DevStack plug-in installs. DevStack's ``setup_develop`` died for want of a
    ``setup.cfg``.
  - |
    In DevStack, Kea starts with the conductor, so the first cleaning of nodes has DHCP and
    ``IRONIC_AUTOMATED_CLEAN_ENABLED=False`` is no longer needed. ``stack.sh`` fails if Kea
    does not listen.
  - |
    The DevStack plug-in extends AppArmor profiles that read no local rules, and that of
    ``kea-lfc``. It no longer needs a kernel with AppArmor, and ``clean.sh`` removes its rules.
  - |
    A DevStack subnode no longer empties Kea's host database.
upgrade:
  - |
    When it runs Kea, the DevStack plug-in stops libvirt's network ``default`` and turns its
    autostart off, because that network's dnsmasq holds the DHCP port.
  - |
    ``stack.sh`` stops early if ``local.conf`` enables ``ironic-netboot`` before ``ironic``.
