"""What the Bifrost role makes of its hosts, before it changes any."""

import pathlib
import runpy
import unittest

import ddt

import ironic_netboot

ROLE = (
    pathlib.Path(ironic_netboot.__file__).parents[1]
    / 'etc/bifrost/roles/ironic_netboot'
)
netboot_plan = runpy.run_path(ROLE / 'filter_plugins/netboot_plan.py')['netboot_plan']
LOCAL = 'mysql+pymysql://ironic:x@localhost/ironic'
SHARED = 'mysql+pymysql://site:x@192.0.2.9/site'
NODE = ['1be26c0b', 'available', 'ipxe']
SITE = {
    'hosts': ['192.0.2.12', '192.0.2.11', '192.0.2.20'],
    'virtual_ip': '192.0.2.5',
    'has_cluster': True,
}


def host(number, lines=(), machines=(), **changes):
    address = f'192.0.2.{number}'
    stock = [
        ['listen-address', address],
        ['dhcp-range', '192.0.2.100,192.0.2.150,12h'],
        ['dhcp-option', '3,192.0.2.11'],
    ]
    return {
        'address': address,
        'addresses': [address],
        'authority': {},
        'database': LOCAL,
        'dnsmasq': {'lines': [*stock, *lines], 'machines': dict(machines)},
        'family': 'Debian',
        'given_database': {},
        'has_our_dhcp': False,
        'interface': f'eth{number}',
        'is_arbitrator': number == 20,
        'kea_serves': False,
        'keepalived': '',
        'logins': {},
        'options': {'database.connection': LOCAL, 'dhcp.dhcp_provider': 'dnsmasq'},
        'server': {
            'folder': '/var/lib/mysql',
            'is_clustered': False,
            'other_databases': [],
        },
        'site': {},
        'subnet': '192.0.2.0/24',
        'tftp_files': {},
        'version': '39.0.0',
        'virtual_ip_answers': False,
        'web_files': {},
    } | changes


def plan(a=(), b=(), names='abc', **wanted):
    surveys = {'a': host(11, **dict(a)), 'b': host(12, **dict(b)), 'c': host(20)}
    wanted = {
        'accept': [],
        'database_url': '',
        'has_pool': False,
        'kea': True,
        'keep_dnsmasq': True,
        'undo': False,
        'mysql_dir': '/var/lib/mysql',
        'virtual_ip': '192.0.2.5',
    } | wanted
    return netboot_plan({each: surveys[each] for each in names}, names[0], wanted)


@ddt.ddt
class PlanTest(unittest.TestCase):
    def test_the_host_with_the_nodes_is_first(self):
        found = plan(b={'nodes': [NODE]})
        self.assertEqual(([], ['b', 'a']), (found['faults'], found['hosts']))

    def test_members_keep_their_order(self):
        member = {'site': SITE, 'nodes': [NODE], 'virtual_ip_answers': True}
        found = plan(member, member)
        self.assertEqual(([], ['b', 'a']), (found['faults'], found['hosts']))

    @ddt.data(
        ('stops when either does', {'names': 'ab'}),
        ('not in 192.0.2.0/24', {'virtual_ip': '198.51.100.5'}),
        ('one IPv4 address', {'virtual_ip': '192.0.2.5/24'}),
        ('192.0.2.12 is in use', {'virtual_ip': '192.0.2.12'}),
        ('192.0.2.5 is in use', {'b': {'virtual_ip_answers': True}}),
        ('b: its nodes cannot', {'a': {'nodes': [NODE]}, 'b': {'nodes': [NODE]}}),
        ("dnsmasq's domain differs", {'b': {'lines': [['domain', 'b.example']]}}),
        ('version differs', {'b': {'version': '38.0.0'}}),
        ('keepalived has a configuration', {'a': {'keepalived': 'vrrp_instance web'}}),
        ('only the Debian family', {'b': {'family': 'RedHat'}}),
        (
            'leave netboot_kea on',
            {'a': {'has_our_dhcp': True}, 'kea': False, 'undo': True},
        ),
        ('cut short', {'b': {'was_cut_short': True}, 'undo': True}),
        (
            'bring the data back: down',
            {'a': {'database': SHARED, 'database_error': 'down'}, 'undo': True},
        ),
        ('set netboot_pool', {'keep_dnsmasq': False}),
        ('serves one host only', {'kea': False}),
        ('busy-nodes', {'a': {'nodes': [['1', 'wait call-back', 'ipxe']]}}),
        ('pxe-nodes', {'a': {'nodes': [['1', 'available', 'pxe']]}}),
        ('192.0.2.12, which this run lacks', {'a': {'site': SITE}, 'names': 'ac'}),
        (
            'set netboot_virtual_ip',
            {'a': {'site': SITE}, 'names': 'a', 'virtual_ip': ''},
        ),
        ('has another database', {'a': {'site': SITE}, 'database_url': SHARED}),
        ('that all hosts reach', {'names': 'ab', 'database_url': LOCAL}),
        (
            'must be empty',
            {
                'names': 'ab',
                'database_url': SHARED,
                'a': {'given_database': {'is_empty': False}},
            },
        ),
    )
    @ddt.unpack
    def test_it_refuses(self, cause, arguments):
        self.assertIn(cause, '\n'.join(plan(**arguments)['faults']))

    def test_a_database_that_the_cluster_would_replace(self):
        server = host(12)['server'] | {'other_databases': ['wiki']}
        self.assertEqual([], plan(a={'server': server})['faults'])
        self.assertEqual(
            ['b: the cluster would replace wiki'], plan(b={'server': server})['faults']
        )

    def test_an_active_node_on_pxe_is_only_named(self):
        found = plan({'nodes': [['1be26c0b', 'active', 'pxe']]})
        self.assertEqual([], found['faults'])
        self.assertIn('1be26c0b', found['notes'][0])

    def test_undo_goes_by_what_was_built(self):
        found = plan({'site': SITE}, database_url=SHARED, undo=True)
        self.assertEqual(([], True), (found['faults'], found['has_cluster']))

    def test_a_password_with_signs_that_urls_use(self):
        url = 'mysql+pymysql://ironic:a/b#c?d@localhost/ironic?charset=utf8'
        found = plan({'options': {'database.connection': url}})
        self.assertEqual(
            ('ironic', True), (found['database_name'], found['has_cluster'])
        )

    def test_the_lease_file_of_the_red_hat_family(self):
        found = plan({'family': 'RedHat'})['dnsmasq']['leases']
        self.assertEqual('/var/lib/dnsmasq/dnsmasq.leases', found)

    def test_a_risk_can_be_accepted(self):
        busy = {'nodes': [['1', 'cleaning', 'ipxe']]}
        self.assertEqual([], plan(busy, accept=['busy-nodes'])['faults'])

    def test_the_newest_fixed_address_wins(self):
        old, new = ({'time': n, 'base64': str(n)} for n in (1, 2))
        found = plan({'machines': {'x': old, 'y': old}}, {'machines': {'x': new}})
        self.assertEqual({'x': '2', 'y': '1'}, found['lacks']['files'])
