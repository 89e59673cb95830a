import copy
import pathlib
import unittest

import ddt

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import classes
from ironic_netboot.kea.config import host_config
from ironic_netboot.kea.hostdb import admin
from ironic_netboot.kea.hostdb import hosts

URL = 'mysql://kea:s3cret@db/kea'
PLAN = boot.Plan(
    'http://h/boot.ipxe',
    addresses.parse_address('192.0.2.5'),
    {boot.Firmware.X64: 'a.efi'},
    'http://h',
)


def add_to(url=URL, version=4, **arguments):
    daemon = {
        'client-classes': classes.build(PLAN, version),
        'hooks-libraries': [{'library': '/hooks/libdhcp_ha.so'}],
    }
    config = {f'Dhcp{version}': daemon}
    before = copy.deepcopy(config)
    result = host_config.add_to(config, url, pathlib.PurePath('/hooks'), **arguments)
    assert config == before
    return result[f'Dhcp{version}']


@ddt.ddt
class TestAddTo(unittest.TestCase):
    @ddt.data(
        (4, {}, ['hw-address', 'duid'], ['flex_option', 'ha']),
        (6, {}, ['hw-address'], ['flex_option', 'ha']),
        (6, {'by_duid': True}, ['duid', 'hw-address'], ['flex_option', 'ha']),
        (4, {'inspection_filter': True}, ['hw-address', 'duid'], ['flex_option', 'ha']),
        (4, {'kea3': True}, ['hw-address', 'duid'], ['mysql', 'flex_option', 'ha']),
        (
            *(4, {'kea3': True, 'inspection_filter': True}),
            *(
                ['hw-address', 'duid', 'flex-id'],
                ['mysql', 'flex_option', 'flex_id', 'ha'],
            ),
        ),
    )
    @ddt.unpack
    def test_only_what_is_needed(self, version, arguments, identifiers, hooks):
        daemon = add_to(version=version, **{'kea3': False} | arguments)
        self.assertEqual(identifiers, daemon['host-reservation-identifiers'])
        self.assertEqual(
            [f'/hooks/libdhcp_{name}.so' for name in hooks],
            [hook['library'] for hook in daemon['hooks-libraries']],
        )

    @ddt.data(
        ('postgresql://u:a%20%40@[2001:db8::1]/k', 'host', '2001:db8::1'),
        ('postgresql://u:a%20%40@h/k', 'password', 'a @'),
        ('postgresql://u@h/k', 'port', 5432),
        ('postgresql://u@/k?host=/run/postgresql', 'host', '/run/postgresql'),
        ('postgresql://u@:5433/k?host=/run/postgresql', 'port', 5433),
        ('mariadb+pymysql://u@localhost:3307/k?charset=utf8', 'host', '127.0.0.1'),
        ('mysql://u@h/k?ssl_ca=/ca.pem', 'trust-anchor', '/ca.pem'),
    )
    @ddt.unpack
    def test_url(self, url, key, value):
        self.assertEqual(value, add_to(url)['hosts-database'][key])

    @ddt.data(
        ('s3cret', 'must look like'),
        ('mysql://kea:x@s3cret@db/kea', '%40'),
        ('mysql://kea:s3cret', 'must look like'),
        ('sqlite:///s3cret', 'not in sqlite'),
        ('mysql://kea:s3cret@db', 'names no database'),
        ("mysql://kea:s3cret'@db/kea", 'password in printable'),
        ('mysql://a%20b:s3cret@db/kea', 'user in printable'),
        ('postgresql://kea:s3cret@db/kea?sslmode=require', "'sslmode'"),
        ('postgresql://kea:s3cret@/kea?host=run/postgresql', "'host'"),
        ('postgresql://kea:s3cret@/kea?host=/a%20b', 'host in printable'),
        ('mysql://kea:s3cret@db/kea?host=/run/mysqld', "'host'"),
    )
    @ddt.unpack
    def test_bad_url(self, url, cause):
        with self.assertRaisesRegex(exception.InvalidConfiguration, cause) as caught:
            add_to(url)
        self.assertNotIn('s3cret', str(caught.exception))


class TestBeforeConnecting(unittest.TestCase):
    def test_unknown_driver(self):
        with self.assertRaisesRegex(hosts.DatabaseError, 'db:3306: cannot load its'):
            hosts.HostDatabase('mysql+nothing://kea:s3cret@db/kea')

    def test_missing_program(self):
        with self.assertRaisesRegex(exception.InvalidConfiguration, 'not installed'):
            admin._find('/nowhere/kea-admin')
