"""Everything that clients receive on two typical networks, whatever the driver."""

import dataclasses

from ironic_netboot.tests.functional.neutron import neutron_client
from ironic_netboot.tests.functional.neutron.neutron_kea import extra
from ironic_netboot.tests.functional.neutron.neutron_kea import packed

_ALL4 = {'asked_for': tuple(range(1, 255))}
_ALL6 = {'asked_for': tuple(range(1, 150))}
_ROOMY = {57: (1400).to_bytes(2)}
_OWN_NAME4 = {12: b'mine', 81: b'\x01\0\0mine'}
_OWN_NAME6 = {39: b'\x01\x04mine'}

_PORTS = {
    'plain': {},
    'named': {'dns_name': 'web'},
    'booting': {
        'extra_dhcp_opts': [
            *extra(**{'tag:!ipxe,67': 'undionly.kpxe', 'tag:ipxe,67': 'http://b/s'}),
            *extra(**{'66': '10.0.0.9', '150': '10.0.0.9', '255': '10.0.0.9'}),
            *extra(6, **{'tag:!ipxe6,59': 'tftp://b/e', 'tag:ipxe6,59': 'http://b/s'}),
        ]
    },
    'custom': {
        'extra_dhcp_opts': [
            *extra(**{'ntp-server': '192.0.2.123', 'dns-server': '192.0.2.1'}),
            *extra(**{'domain-search': 'a.example,b.example', 'mtu': '1300'}),
            *extra(**{'router': '', 'domain-name': 'own.example', '224': 'text'}),
            *extra(6, **{'dns-server': '[2001:db8::1]', 'domain-search': 'a.example'}),
            *extra(6, **{'ntp-server': '[2001:db8::7b]'}),
        ]
    },
}


def create(cloud):
    """Return ports by name: each kind on a routed network and on an isolated one."""
    routed = cloud.create_network(mtu=1400)
    cloud.create_subnet(
        routed,
        '10.0.0.0/24',
        dns_nameservers=['192.0.2.53', '192.0.2.54'],
        host_routes=[{'destination': '198.51.100.0/24', 'nexthop': '10.0.0.7'}],
    )
    cloud.create_subnet(routed, '2001:db8::/64', dns_nameservers=['2001:db8:53::1'])
    router = {'device_owner': 'network:router_interface'}
    cloud.create_port(routed, fixed_ips=[{'ip_address': '10.0.0.1'}], **router)

    isolated = cloud.create_network()
    first = cloud.create_subnet(isolated, '10.0.0.0/24', gateway_ip=None)
    cloud.create_subnet(isolated, '10.0.1.0/24')
    cloud.create_subnet(isolated, '2001:db8::/64', ipv6_address_mode='dhcpv6-stateless')

    ports = {}
    for name, network, fields in (
        ('routed', routed, {}),
        ('isolated', isolated, {'fixed_ips': [{'subnet_id': first['id']}]}),
    ):
        made = cloud.create_ports(network, [fields | each for each in _PORTS.values()])
        ports |= {
            f'{name} {kind}': port for kind, port in zip(_PORTS, made, strict=True)
        }
    return ports


def _exchanges4(client):
    yield 'discover', (offer := client.discover(options=_ROOMY, **_ALL4))
    yield 'request', (lease := client.request(offer, _ROOMY, **_ALL4))
    yield 'iPXE', client.lease(options=_ROOMY | neutron_client.IPXE4, **_ALL4)
    yield 'reboot', client.init_reboot(lease.address, _ROOMY, **_ALL4)
    yield 'wrong address', client.init_reboot('10.0.0.254')
    yield 'few options', client.lease(asked_for=(1,))
    for name in ('renew', 'rebind', 'inform'):
        yield name, getattr(client, name)(lease, options=_ROOMY, **_ALL4)
    yield 'own name', client.lease(options=_ROOMY | _OWN_NAME4, **_ALL4)
    yield 'client id', client.lease(options={61: b'\x00any'})


def _exchanges6(client, stateful):
    yield 'inform', client.inform(**_ALL6)
    yield 'iPXE inform', client.inform(options=neutron_client.IPXE6, **_ALL6)
    if not stateful:
        return
    yield 'solicit', (advertise := client.solicit(**_ALL6))
    yield 'request', (lease := client.request(advertise, **_ALL6))
    yield 'iPXE', client.lease(options=neutron_client.IPXE6, **_ALL6)
    yield 'few options', client.lease(asked_for=())
    yield 'rapid commit', client.solicit(options={14: b''})
    yield 'renew', client.renew(lease, **_ALL6)
    yield 'confirm', client.ask('confirm', held=lease)
    yield 'own name', client.lease(options=_OWN_NAME6, **_ALL6)
    yield 'release', client.release(lease)


def _fields(answer):
    fields = dataclasses.asdict(answer)
    return {
        f'option {code}': data for code, data in fields.pop('options').items()
    } | fields


def take(hosts, strangers):
    """Return values by (IP version, field, client, exchange)."""
    seen = {}
    for name, host in hosts.items():
        for version, exchanges in (
            (4, _exchanges4(host.v4)),
            (6, _exchanges6(host.v6, name.startswith('routed'))),
        ):
            for exchange, answer in exchanges:
                for field, value in _fields(answer).items():
                    seen[version, field, name, exchange] = value
        if name.endswith('plain'):
            seen[4, 'answers', name, 'discover'] = len(host.v4.collect())
    for name, host in strangers.items():
        for version, client, kind, fields in (
            (4, host.v4, 'discover', {}),
            (4, host.v4, 'request', {'options': {50: packed('10.0.0.254')}}),
            (6, host.v6, 'solicit', {}),
            (6, host.v6, 'information-request', {'iaids': ()}),
        ):
            answers = client.collect(kind, **fields)
            seen[version, 'stranger', name, kind] = [each.kind for each in answers]
    return seen
