"""What to tell the operator about the directives that Kea has no part in."""

from ironic_netboot.dnsmasq import debian
from ironic_netboot.dnsmasq import ranges
from ironic_netboot.dnsmasq.report import Kind

_UNKNOWN = Kind.LOST, 'no equivalent in Kea is known'
_HARMLESS = {
    (Kind.UNNEEDED, "it concerns dnsmasq's own process, sockets or log"): (
        'bind-dynamic bind-interfaces dhcp-scriptuser dumpfile dumpmask enable-dbus '
        'enable-ubus group keep-in-foreground log-async log-debug log-dhcp '
        'log-facility log-queries no-daemon pid-file quiet-dhcp quiet-dhcp6 quiet-ra '
        'quiet-tftp user'
    ),
    (Kind.UNNEEDED, 'Kea behaves so already'): (
        'dhcp-ignore-clid dhcp-sequential-ip no-ping'
    ),
    (Kind.UNNEEDED, 'Kea has a lease file of its own: see "kea import-leases"'): (
        'dhcp-leasefile leasefile-ro'
    ),
    (Kind.LOST, 'Kea serves no DNS: keep dnsmasq for that'): (
        'add-cpe-id add-mac add-subnet addn-hosts address alias all-servers auth-peer '
        'auth-sec-servers auth-soa auth-ttl auth-zone bogus-nxdomain bogus-priv '
        'caa-record cache-rr cache-size clear-on-reload cname connmark-allowlist '
        'connmark-allowlist-enable conntrack dhcp-client-update dhcp-fqdn '
        'dhcp-generate-names dhcp-ignore-names dhcp-ttl dns-forward-max '
        'dns-loop-detect dns-rr dnssec dnssec-check-unsigned dnssec-debug '
        'dnssec-limits dnssec-no-timecheck dnssec-timestamp domain-needed dynamic-host '
        'edns-packet-max expand-hosts fast-dns-retry filter-a filter-aaaa filter-rr '
        'filterwin2k host-record hostsdir ignore-address interface-name ipset local '
        'local-service local-ttl localise-queries localmx max-cache-ttl max-port '
        'max-tcp-connections max-ttl min-cache-ttl min-port mx-host mx-target '
        'naptr-record neg-ttl nftset no-hosts no-ident no-negcache no-poll no-resolv '
        'no-round-robin port-limit proxy-dnssec ptr-record query-port rebind-domain-ok '
        'rebind-localhost-ok resolv-file rev-server selfmx server servers-file '
        'srv-host stop-dns-rebind strict-order strip-mac strip-subnet synth-domain '
        'trust-anchor txt-record umbrella use-stale-cache'
    ),
    (Kind.LOST, 'Kea serves no TFTP: run a TFTP server, or keep dnsmasq for that'): (
        'enable-tftp tftp-lowercase tftp-max tftp-mtu tftp-no-blocksize tftp-no-fail '
        'tftp-port-range tftp-root tftp-secure tftp-single-port tftp-unique-root'
    ),
    (
        Kind.DIFFERS,
        'its files are converted as they are now: Kea does not watch them',
    ): ('dhcp-hostsdir dhcp-optsdir'),
    (Kind.LOST, ranges.NO_ADVERTISEMENTS): 'enable-ra ra-param',
    (Kind.LOST, "only a subnet's pools limit Kea's leases"): 'dhcp-lease-max',
    (Kind.LOST, 'Kea has no PXE menu, and so no prompt'): 'pxe-prompt',
    (Kind.LOST, "set --server-duid to the one in dnsmasq's lease file"): 'dhcp-duid',
    _UNKNOWN: (
        'dhcp-luascript dhcp-rapid-commit dhcp-reply-delay dhcp-script script-arp '
        'script-on-renewal'
    ),
}
# These may change who gets an answer, and so may a directive that is in neither table.
_SERIOUS = {
    (Kind.LOST, 'Kea is not a relay: keep dnsmasq for that'): 'dhcp-relay',
    (Kind.LOST, 'write the hosts as dhcp-host lines'): 'read-ethers',
    (Kind.LOST, 'the script is not run, so what it prints is missing'): 'conf-script',
    (Kind.LOST, 'write these flags as lines of the file'): debian.OTHER_FLAGS,
    (
        Kind.DIFFERS,
        "no line names this folder, but it is converted, as Debian's service reads it: "
        'name it with conf-dir, or move it away',
    ): 'conf-dir',
}
_VERDICTS = {
    name: (key, groups is _SERIOUS)
    for groups in (_HARMLESS, _SERIOUS)
    for key, names in groups.items()
    for name in names.split()
}


def verdict(name: str) -> tuple[Kind, str]:
    return _VERDICTS[name][0] if name in _VERDICTS else _UNKNOWN


def is_serious(name: str) -> bool:
    return name not in _VERDICTS or _VERDICTS[name][1]
