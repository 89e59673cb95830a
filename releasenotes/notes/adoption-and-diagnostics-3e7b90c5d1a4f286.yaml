---
features:
  - |
    ``ironic-netboot check`` is a pre-flight for a site. It covers the middleware,
    root URLs, conductors, state gate, fallback script, loaders and Kea, and gives
    the fix for each problem. Its exit codes and ``--json`` are those of
    oslo.upgradecheck.
  - |
    ``ironic-netboot explain <MAC or node>`` walks one machine's boot, and stops at
    the first broken step with its fix. System readers get the same report from
    ``GET /v1/netboot_status/<MAC>``, behind Ironic's authentication.
  - |
    ``ironic-netboot kea config --from-dnsmasq`` converts a dnsmasq configuration,
    and reports each line that has no equivalent in Kea.
  - |
    ``etc/`` has recipes for Bifrost, Metal3, kolla-ansible, systemd, nginx and
    Apache, and ``devstack/`` has a DevStack plug-in. Each recipe's page in the
    manual says what has not been run.
