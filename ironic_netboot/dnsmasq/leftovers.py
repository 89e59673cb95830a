"""What to tell the operator about the directives that Kea has no part in."""

from ironic_netboot.dnsmasq import ranges
from ironic_netboot.dnsmasq.report import Kind

_GROUPS = {
    (Kind.UNNEEDED, "it concerns dnsmasq's own process, sockets or log"): (
        'bind-dynamic bind-interfaces dumpfile dumpmask group keep-in-foreground '
        'log-async log-debug log-dhcp log-facility log-queries no-daemon pid-file '
        'quiet-dhcp quiet-dhcp6 quiet-ra quiet-tftp user'
    ),
    (Kind.UNNEEDED, 'Kea behaves so already'): (
        'dhcp-ignore-clid dhcp-sequential-ip no-ping'
    ),
    (Kind.LOST, 'Kea serves no DNS: keep dnsmasq for that'): (
        'addn-hosts address all-servers bogus-priv cache-size cname dnssec '
        'domain-needed expand-hosts filterwin2k host-record hostsdir local '
        'local-service localise-queries mx-host no-hosts no-negcache no-poll '
        'no-resolv ptr-record resolv-file rev-server server srv-host strict-order '
        'txt-record'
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
    (Kind.LOST, 'Kea starts with no leases, in a file of its own'): (
        'dhcp-leasefile leasefile-ro'
    ),
    (Kind.LOST, 'Kea is not a relay: keep dnsmasq for that'): 'dhcp-relay',
    (Kind.LOST, "only a subnet's pools limit Kea's leases"): 'dhcp-lease-max',
    (Kind.LOST, 'Kea has no PXE menu: use dhcp-boot'): 'pxe-prompt pxe-service',
    (Kind.LOST, 'write the hosts as dhcp-host lines'): 'read-ethers',
    (Kind.LOST, 'the script is not run, so what it prints is missing'): 'conf-script',
}
_VERDICTS = {name: key for key, names in _GROUPS.items() for name in names.split()}


def verdict(name: str) -> tuple[Kind, str]:
    return _VERDICTS.get(name, (Kind.LOST, 'no equivalent in Kea is known'))
