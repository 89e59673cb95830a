"""The Kea driver beside Neutron's own: what differs, and changing between them."""

import dataclasses
import re

from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import process
from ironic_netboot.lab.neutron.agent import DNSMASQ
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron import neutron_survey
from ironic_netboot.tests.functional.neutron.neutron_base import addresses

MANUAL = neutron_kea.ROOT / 'doc/source/reference/neutron-differences.rst'
NO_BINDING = 3
DOMAIN = b'\x03lab\x07example\0'


@dataclasses.dataclass(frozen=True)
class Difference:
    version: int
    field: str
    client: str
    exchange: str
    #: None if it was not sent.
    dnsmasq: object
    kea: object

    def at(self, version, *fields):
        """Options go by their codes."""
        names = [f'option {f}' if isinstance(f, int) else f for f in fields]
        return self.version == version and self.field in names


def without_timers(associations):
    return {iaid: each | {'t1': 0, 't2': 0} for iaid, each in associations.items()}


def uncompressed(names):
    return names.replace(b'\xc0\x02', b'\x07example\0')


# The rows of the manual's table, and exactly what each of them accounts for.
ROWS = {
    'Unknown MACs on DHCPv6': lambda d: d.at(6, 'stranger') and d.kea == [],
    'An empty router option': lambda d: (
        d.at(4, 3) and 'custom' in d.client and d.kea is None
    ),
    'Next server': lambda d: (
        d.at(4, 'siaddr') and 'booting' not in d.client and d.kea == '0.0.0.0'
    ),
    'Boot file and TFTP server': lambda d: (
        (d.at(4, 'file', 'sname') and 'booting' in d.client and not d.dnsmasq)
        or (d.at(4, 66, 67) and d.dnsmasq == d.kea + b'\0')
    ),
    'Search list': lambda d: d.at(4, 119) and uncompressed(d.dnsmasq) == d.kea,
    'Renewal times': lambda d: (
        d.exchange in ('renew', 'rebind')
        and (
            (d.at(4, 58, 59) and d.dnsmasq < d.kea)
            or (
                d.at(6, 'associations')
                and without_timers(d.dnsmasq) == without_timers(d.kea)
            )
        )
    ),
    'A client that sends its full name': lambda d: (
        d.exchange == 'own name'
        and (
            (d.at(4, 81) and d.dnsmasq[3:] == d.kea[3:] + b'lab.example')
            or (d.at(6, 39) and d.dnsmasq[1:] == d.kea[1:])
        )
    ),
    'Full names on DHCPv6': lambda d: (
        d.at(6, 39)
        and (d.kea or b'').endswith(DOMAIN)
        and d.dnsmasq in (None, d.kea.removesuffix(DOMAIN))
    ),
    'Options that were not asked for': lambda d: (
        d.exchange == 'few options'
        and (
            (d.at(4, 3, 6, 12, 15, 26) and d.dnsmasq is None)
            or (d.at(6, 24, 39, 56, 59) and d.kea is None)
        )
    ),
    'Several IPv4 subnets': lambda d: (
        'isolated' in d.client
        and (
            (d.at(4, 'answers') and (d.dnsmasq, d.kea) == (1, 2))
            or (d.at(4, 54) and d.exchange == 'wrong address')
        )
    ),
    'DHCPINFORM': lambda d: d.at(4, 1, 51) and (d.exchange, d.kea) == ('inform', None),
    'Client identifier': lambda d: d.at(4, 61) and d.dnsmasq is None,
    'Status texts and preference': lambda d: (
        (d.at(4, 56) and d.kea is None)
        or (d.at(6, 7) and (d.dnsmasq, d.kea) == (b'\0', None))
        or (d.at(6, 13) and d.dnsmasq[:2] == (d.kea or b'\0\0')[:2])
        or (d.at(6, 'associations') and d.exchange == 'release' and not d.dnsmasq)
    ),
    'More in DHCPv6 replies': lambda d: (
        d.dnsmasq is None
        and (d.at(6, 32) or (d.at(6, 23, 24, 56, 59) and d.exchange == 'confirm'))
    ),
}


class ComparisonTest_matrix(neutron_kea.KeaTestCase):
    maxDiff = None

    def test_each_difference_is_in_the_manual(self):
        settings = {'DEFAULT': {'enable_isolated_metadata': True}}
        agent = self.cloud.add_agent('node', DNSMASQ, settings)
        ports = neutron_survey.create(self.cloud)
        hosts = {name: self.plug_in(port) for name, port in ports.items()}
        strangers = {
            name: self.plug_in(port, mac='fa:16:3e:00:00:ff')
            for name, port in ports.items()
            if name.endswith('plain')
        }
        theirs = neutron_survey.take(hosts, strangers)
        for network in ('routed', 'isolated'):
            routes = theirs[4, 'option 121', f'{network} plain', 'request']
            self.assertIn(b'\x20' + neutron_kea.packed('169.254.169.254'), routes)

        table = MANUAL.read_text().partition('.. list-table:: Answers')[2]
        rows = re.findall(r'(?m)^   \* - (.+)', re.split(r'\n\n(?=\S)', table)[0])
        # The survey has no such client: kea/test_clients.py has.
        self.assertCountEqual([*ROWS, 'A ROM with a small iPXE'], rows[1:])
        for release in (kea_releases.V3_0, kea_releases.INSTALLED):
            agent.kill()
            agent.start(neutron_kea.DRIVER, neutron_kea.settings(release))
            ours = neutron_survey.take(hosts, strangers)
            found = [
                Difference(*key, theirs.get(key), ours.get(key))
                for key in sorted(theirs | ours)
                if theirs.get(key) != ours.get(key)
            ]
            with self.subTest(release=release.version):
                self.assertEqual(
                    [], [d for d in found if not any(row(d) for row in ROWS.values())]
                )
                self.assertEqual(
                    [], [name for name, row in ROWS.items() if not any(map(row, found))]
                )


class SwitchTest_matrix(neutron_kea.KeaTestCase):
    """Under rootwrap, which limits what each driver may kill."""

    def switch_to_kea(self, release):
        self.agent.kill()
        self.agent.start(neutron_kea.DRIVER, neutron_kea.settings(release))

    def server_names(self):
        lines = [' '.join(each.cmdline()) for each in self.agent.processes()]
        return sorted(
            re.search(r'\b(dnsmasq|kea-dhcp.|sh) ', line)[1]
            for line in lines
            if str(self.agent.dhcp_confs) in line
        )

    def assert_renew(self, held, dhcpv6_binding=True):
        for host, (lease4, lease6) in held.items():
            for again in (host.v4.renew(lease4), host.v4.init_reboot(lease4.address)):
                self.assertEqual(('ack', lease4.address), (again.kind, again.address))
            again = host.v6.renew(lease6)
            if not dhcpv6_binding:
                # RFC 8415 has the client send a Request then.
                self.assertEqual(NO_BINDING, again.associations[1].status)
                again = host.v6.request(lease6)
            self.assertEqual(lease6.addresses, again.addresses)

    def lease(self, network, **fields):
        port = self.cloud.create_port(network, **fields)
        host = self.plug_in(port, duid_kind='uuid')
        leases = host.v4.lease(), host.v6.lease()
        self.assertEqual(addresses(port, 4), [leases[0].address])
        self.assertIn(*leases[1].addresses, addresses(port, 6))
        return {host: leases}

    def test_to_kea_and_back(self):
        self.agent = self.cloud.add_agent(
            'node',
            DNSMASQ,
            user='neutron',
            filters=[neutron_kea.FILTERS],
        )
        network = self.create_network('10.0.0.0/24', '2001:db8::/64')
        doomed = self.create_network('10.0.0.0/24')

        def several(tens):
            wanted = [f'10.0.0.{tens}0'] + [f'2001:db8::{tens}:{n}' for n in range(4)]
            return {'fixed_ips': [{'ip_address': each} for each in wanted]}

        held = self.lease(network, **several(24)) | self.lease(network)
        self.assertEqual(['dnsmasq'] * 2, self.server_names())
        stock = self.agent.processes('dnsmasq')

        self.switch_to_kea(kea_releases.V3_0)
        self.assertEqual(
            [*['dnsmasq'] * 3, 'kea-dhcp4', 'kea-dhcp4', 'kea-dhcp6', 'sh', 'sh'],
            self.server_names(),
        )
        self.assertFalse({*stock} & {*self.agent.processes()})
        self.assert_renew(held)
        held |= self.lease(network, **several(25)) | self.lease(network)

        self.agent.kill()
        self.cloud.delete_network(doomed)
        self.agent.start(DNSMASQ)
        process.wait_for(lambda: self.server_names() == ['dnsmasq'], "Kea's end")
        self.assert_renew(held, dhcpv6_binding=False)

        self.switch_to_kea(kea_releases.INSTALLED)
        self.assert_renew(held)
        self.cloud.delete_network(network)
        self.assertEqual([], self.server_names())
        self.assert_no_errors(self.agent)
