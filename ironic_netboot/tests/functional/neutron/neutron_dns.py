"""A port's resolver, and a forwarder for the DHCP port to ask."""

import contextlib
import ipaddress

import dns.exception
import dns.message
import dns.query
import dns.rcode
import dns.reversename

from ironic_netboot.lab import process
from ironic_netboot.lab.neutron import wire

FORWARDER, OUTSIDE_NAME, OUTSIDE_ADDRESS = (
    '10.0.0.250',
    'www.outside.test',
    '192.0.2.80',
)


def configure(host, port):
    """Give a host its port's addresses, with a route to all on the link."""
    for each in port['fixed_ips']:
        length = '64 nodad' if ':' in each['ip_address'] else '24'
        host.ip(f'address replace {each["ip_address"]}/{length} dev eth0')


def ask(host, server, name, kind='A', tcp=False, timeout=10):
    """Return the status and the records. An address asks for its name."""
    with contextlib.suppress(ValueError):
        name, kind = (
            dns.reversename.from_address(str(ipaddress.ip_address(name))),
            'PTR',
        )
    send = dns.query.tcp if tcp else dns.query.udp
    with host.entered():
        answer = send(dns.message.make_query(name, kind), server, timeout)
    records = sorted(str(record) for each in answer.answer for record in each)
    return dns.rcode.to_text(answer.rcode()), records


def answers(host, server):
    with contextlib.suppress(dns.exception.Timeout):
        return bool(ask(host, server, 'any.test', timeout=0.5))
    return False


@contextlib.contextmanager
def forwarder(cloud, network):
    """A DNS server on a network's wire, which knows one name."""
    command = [
        process.require_program('dnsmasq', 'dnsmasq-base'),
        *('--keep-in-foreground', '--conf-file=/dev/null', '--pid-file='),
        *('--user=root', '--log-facility=-', '--no-resolv', '--no-hosts'),
        f'--address=/{OUTSIDE_NAME}/{OUTSIDE_ADDRESS}',
        '--local=/#/',
    ]
    with (
        wire.Station(cloud.wire(network), '02:00:00:00:00:53') as station,
        contextlib.ExitStack() as stack,
    ):
        station.ip(f'address add {FORWARDER}/24 dev eth0')
        with station.entered():
            server = process.Process(
                f'forwarder-{network["id"]}', command, cloud.folder
            )
            stack.enter_context(server)
        server.wait_until(lambda: 'started' in server.log(), 'it listened')
        yield
