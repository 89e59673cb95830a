---
features:
  - |
    With ``netboot_virtual_ip``, one run of the Bifrost playbook makes several hosts one site, with a
    shared database, keepalived and a Kea pair. ``--tags undo`` goes back.
  - |
    ``kea config --keep-dnsmasq`` adds the ranges, hosts and options in dnsmasq's files to a
    configuration from flags.
  - |
    ``etc/discovery`` has a recipe for auto-discovery on several conductors.
upgrade:
  - |
    The Bifrost role now keeps dnsmasq for TFTP and DNS, and disables the TFTP server that it used to
    install. Drop ``enable_dhcp=false`` from later runs of Bifrost, which would stop dnsmasq.
  - |
    Kea now gets what ``/etc/dnsmasq.conf`` says, where the role's variables are silent. So a site
    with ``inventory_dhcp`` again answers only its known machines. ``netboot_keep_dnsmasq: false``
    turns that off, as a load-balancing pair needs.
fixes:
  - |
    The Bifrost role keeps dnsmasq's fixed addresses, options and leases, or says what it cannot keep.
    It checks first, and rolls back when a step fails. Without discovery, active and unknown machines
    reach their disks, and not the agent. pip keeps to OpenStack's upper constraints.
