---
features:
  - |
    ``[dhcp]dhcp_provider = kea`` keeps each node's boot options in the host
    database of ISC Kea 2.2, 2.6 or 3.0, on MariaDB or PostgreSQL. It serves the
    ``pxe``, ``ipxe``, ``http`` and ``http-ipxe`` boot interfaces on IPv4 and IPv6,
    and several conductors can write at once. They restore lost rows, and remove
    those of deleted ports.
  - |
    ``[kea]inspection_filter`` does for Kea what ``ironic-pxe-filter`` does for
    dnsmasq. Shutting out unknown machines needs Kea 3.0, and on DHCPv6 withholds
    only their boot file.
  - |
    ``ironic-netboot kea`` has the commands ``status``, ``leases``,
    ``reservations``, ``subnet add`` and ``init-db``. ``kea config`` can write a
    hot-standby or load-balancing pair, and takes the loaders' addresses from
    ``[kea]tftp_server``, ``tftp_server_v6`` and ``loader_url``. With
    ``--fixed-addresses`` it spares Kea the queries for rows that a site does not have.
  - |
    ``ironic-netboot lab --kea-provider`` boots VMs through the provider.
issues:
  - |
    On DHCPv6 without a relay, Kea cannot recognise firmware whose MAC is locally
    administered. Such a machine gets what an unknown one does.
