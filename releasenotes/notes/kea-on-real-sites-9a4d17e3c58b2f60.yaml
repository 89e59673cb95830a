---
features:
  - |
    Kea 2.4 and 3.2 are supported, and the host databases of 2.6.0 and 2.6.1. Kea 3.2 takes
    its password from ``kea config --http-login-file``.
  - |
    ``kea import-leases`` moves dnsmasq's leases to Kea, and ``kea export-leases`` moves them
    back.
  - |
    ``kea config`` has the installed Kea test its output. It has flags for NTP servers, the
    domain, the search list, the lease time, the MTU, known machines and the DHCPv6 server's
    DUID.
  - |
    The converter takes ``shared-network``, ``pxe-service``, ``constructor:``, IPv6 prefixes
    of hosts, encapsulated options and Debian's ``dnsmasq.d``. Remarks that change who gets an
    answer are marked, and ``--strict`` fails on them.
  - |
    InfiniBand clients get their leases and fixed addresses, in every kind of configuration.
  - |
    The provider takes nearly every option that dnsmasq has a name for, and options 43 and
    249 in dnsmasq's spelling.
upgrade:
  - |
    Existing Kea configurations keep working. Write them again for the fixes below, for
    InfiniBand, and for the provider's option 43 on Kea 3. Each IPv4 subnet then has a twin in
    ``subnet4``, and your own rows for the options inside option 43 are no longer sent.
  - |
    With ``--state-dir /var/lib/kea`` the control socket is now ``/run/kea/kea4-ctrl-socket``.
    A site keeps ``/var/lib/kea/kea4.sock`` if that exists, or if ``[kea]urls`` names it.
  - |
    A flag that takes one value is refused with two, and the ``kea`` commands refuse a file
    that sets one of their options to two values. The last used to win in silence.
  - |
    ``kea config`` fails if the installed Kea refuses the result. Give ``--no-test`` if it is
    for another Kea.
  - |
    The Neutron driver needs Kea's hook ``flex_option``, which comes with ``lease_cmds``.
  - |
    Upgrade all conductors before you give a port one of the provider's new options. An older
    conductor cannot read that port's reservation.
fixes:
  - |
    The smallest dnsmasq file converts to one that Kea takes, and ``interface=lo`` no longer
    makes Kea listen on other links. Long chains of ``tag-if`` convert, and input past the
    manual's limits is refused at once.
  - |
    A ROM that reads option 67 up to a zero gets its loader's name, and a ROM with a small iPXE
    gets the full loader.
  - |
    Kea waits for a link's carrier however long it takes, and makes one offer on an interface
    with several addresses.
  - |
    ``kea subnet add`` no longer makes a pair on Kea 3.0.0 to 3.0.3 fall apart at its next
    reload.
  - |
    ``kea init-db`` names the setting that MariaDB needs when it keeps a binary log.
  - |
    While Ironic's database does not answer, the provider's passes log one warning.
