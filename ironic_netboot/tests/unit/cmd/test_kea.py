import argparse
import contextlib
import io
import json
import os
import pathlib
from unittest import mock

import ddt
import fixtures
from oslo_config import fixture as config_fixture
import testtools

from ironic_netboot import conf
from ironic_netboot.cmd import main
from ironic_netboot.kea import classes
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import program

IRONIC_CONF = """[DEFAULT]
my_ip = 192.0.2.1
[deploy]
http_url = http://files:8080
[pxe]
ipxe_config_api_root_url = http://vip/baremetal/
"""
IPV4 = ('--subnet', '192.0.2.0/24', '--pool', '192.0.2.100-192.0.2.200')
IPV6 = ('--subnet', '2001:db8::/64', '--pool', '2001:db8::100-2001:db8::200')


@ddt.ddt
class TestConfigCommand(testtools.TestCase):
    def setUp(self):
        super().setUp()
        self.useFixture(config_fixture.Config(conf.CONF))
        conf.CONF.reset()
        for name in [*os.environ]:
            if name.startswith(('OS_', 'IRONIC_')):
                self.useFixture(fixtures.EnvironmentVariable(name))
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.path = self.folder / 'ironic.conf'
        self.path.write_text(IRONIC_CONF)

    def configure(self, text):
        self.path.write_text(f'{IRONIC_CONF}{text}\n')

    def command(self, *flags, network=IPV4):
        words = ['kea', 'config', '--config-file', self.path]
        words += [] if '--interface' in flags else ['--interface', 'eth0']
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            try:
                status = main.main([*map(str, [*words, *network, *flags])])
            except SystemExit as stop:
                status = stop.code
        return status, out.getvalue(), err.getvalue()

    def daemon(self, *flags, network=IPV4):
        status, out, err = self.command(*flags, network=network)
        self.assertEqual(0, status, err)
        [daemon] = json.loads(out).values()
        return daemon

    def boot_files(self, *flags, network=IPV4):
        return {
            each['name']: classes.boot_file_of(each)
            for each in self.daemon(*flags, network=network)['client-classes']
            if each['name'] != infiniband.CLASS
        }

    @ddt.data(
        ('x86_64', 'bootx64.efi', 'arm.efi'),
        ('aarch64', 'snponly.efi', 'bootaa64.efi'),
        ('x86_64, aarch64', 'bootx64.efi', 'bootaa64.efi'),
    )
    @ddt.unpack
    def test_shim_or_ipxe_for_each_architecture(self, architectures, x64, arm64):
        self.configure(
            'ipxe_bootfile_name_by_arch = aarch64:arm.efi\n'
            f'[netboot]\nshim_architectures = {architectures}'
        )
        files = self.boot_files()
        self.assertEqual(
            ['undionly.kpxe', x64, arm64, f'http://files:8080/{x64}'],
            [files[name] for name in ('pxe-bios', 'pxe-x64', 'pxe-arm64', 'http-x64')],
        )
        self.assertIn('grub_use_boot_config_api is off', self.command()[2])

    def assert_refused(self, cause, *flags, network=IPV4):
        status, out, err = self.command(*flags, network=network)
        self.assertNotEqual(0, status)
        self.assertEqual('', out)
        [line] = err.splitlines()
        self.assertIn(cause, line)
        self.assertNotIn('secret', line)

    def test_ironics_defaults(self):
        self.assertEqual(
            {
                'ipxe': 'http://vip/baremetal/v1/boot/boot.ipxe',
                'pxe-bios': 'undionly.kpxe',
                'pxe-x64': 'snponly.efi',
                'http-x64': 'http://files:8080/snponly.efi',
            },
            self.boot_files(),
        )

    def test_notes_name_the_firmware_that_gets_nothing(self):
        self.path.write_text(IRONIC_CONF.replace('http_url', '#http_url'))
        status, out, err = self.command()
        self.assertEqual(0, status, err)
        self.assertNotIn('HTTPClient', out)
        self.assertIn('arm64 firmware gets no loader', err)
        self.assertIn('UEFI HTTP boot gets no loader', err)

    def test_loaders_by_architecture(self):
        self.configure('ipxe_bootfile_name_by_arch = x86_64:a, x86_64-bios:b, arm64:c')
        files = self.boot_files()
        self.assertEqual(
            ['a', 'b', 'c'], [files[f'pxe-{each}'] for each in ('x64', 'bios', 'arm64')]
        )

    def test_ironics_own_url_is_the_default(self):
        self.configure(
            'ipxe_config_api_root_url =\n[DEFAULT]\nauth_strategy = noauth\n'
            '[service_catalog]\nendpoint_override = http://192.0.2.2:6385/'
        )
        self.assertEqual(
            'http://192.0.2.2:6385/v1/boot/boot.ipxe', self.boot_files()['ipxe']
        )

    @ddt.data(
        '[DEFAULT]\nmy_ipv6 = 2001:db8::1',
        'tftp_server = [2001:db8::1]',
        'tftp_server = 2001:db8::1\n[DEFAULT]\nmy_ipv6 = 2001:db8::2',
    )
    def test_ipv6_tftp_server(self, text):
        self.configure(text)
        self.assertEqual(
            'tftp://[2001:db8::1]/snponly.efi', self.boot_files(network=IPV6)['pxe-x64']
        )

    def test_flags_give_an_ipv4_site_its_ipv6_config(self):
        self.configure('[deploy]\nhttp_url = http://192.0.2.1')
        self.assertEqual(
            {
                'ipxe': 'http://[2001:db8::3]/a',
                'pxe-x64': 'tftp://[2001:db8::1]/snponly.efi',
                'http-x64': 'http://[2001:db8::2]/snponly.efi',
            },
            self.boot_files(
                *(
                    '--tftp-server',
                    '2001:db8::1',
                    '--loader-url',
                    'http://[2001:db8::2]',
                ),
                *('--root-script-url', 'http://[2001:db8::3]/a'),
                network=IPV6,
            ),
        )

    def test_later_sources_win_and_the_environment_beats_all(self):
        extra = self.folder / 'conf.d'
        extra.mkdir()
        (extra / 'a.conf').write_text(
            '[pxe]\nipxe_bootfile_name = dir\nuefi_ipxe_bootfile_name = dir\n'
        )
        last = self.folder / 'last.conf'
        last.write_text('[pxe]\nuefi_ipxe_bootfile_name = last\n')
        self.useFixture(fixtures.EnvironmentVariable('OS_DEPLOY__HTTP_URL', 'http://e'))
        files = self.boot_files('--config-dir', extra, '--config-file', last)
        self.assertEqual(
            ('dir', 'http://e/last'), (files['pxe-bios'], files['http-x64'])
        )

    def test_needs_no_database_or_transport(self):
        self.configure(
            '[DEFAULT]\nrpc_transport = oslo\ntransport_url = none://\n'
            '[database]\nconnection = none://'
        )
        self.daemon()

    def test_relative_state_directory_is_made_absolute(self):
        daemon = self.daemon('--state-dir', 'state')
        self.assertEqual(
            os.path.abspath('state/kea4.sock'), daemon['control-socket']['socket-name']
        )

    def test_windows_line_ends(self):
        self.path.write_text(IRONIC_CONF, newline='\r\n')
        self.test_ironics_defaults()

    @ddt.data(
        ('utf-8-sig', 'ironic.conf begins with a byte order mark'),
        ('utf-16', 'ironic.conf, line 1: not UTF-8'),
        ('utf-16-le', 'ironic.conf'),
        ('latin-1', 'ironic.conf, line 7: not UTF-8'),
    )
    @ddt.unpack
    def test_encoding_that_ironic_cannot_read(self, encoding, cause):
        self.path.write_text(f'{IRONIC_CONF}# caf\xe9\n', encoding=encoding)
        self.assert_refused(cause)

    @ddt.data(
        ('ironic.conf, line 7', 'password secret'),
        ('[pxe]tftp_server', 'tftp_server = tftp.example'),
        ('[pxe]tftp_server', 'tftp_server = 127.0.0.1'),
        ('[pxe]tftp_server', 'tftp_server = $nothing'),
        ('[pxe]tftp_server', 'tftp_server = $tftp_server'),
        ('[pxe]ipxe_bootfile_name', 'ipxe_bootfile_name = a # b'),
        ('[pxe]ipxe_bootfile_name_by_arch', 'ipxe_bootfile_name_by_arch = a.efi'),
        ('[pxe]ipxe_config_api_root_url', 'ipxe_config_api_root_url = vip'),
        ('[deploy]http_url', '[deploy]\nhttp_url = ftp://me:secret@files'),
        ('[deploy]http_url', '[deploy]\nhttp_url = http://me:secret@files'),
        ('[netboot]rpc_timeout', '[netboot]\nrpc_timeout = soon'),
        ('[kea]urls more than once', '[kea]\nurls = http://a\nurls = http://secret'),
    )
    @ddt.unpack
    def test_bad_option(self, cause, text):
        self.configure(text)
        self.assert_refused(cause)

    @ddt.data(
        ('missing.conf', '--config-file', 'missing.conf'),
        ('Is a directory', '--config-file', '/'),
        ('--config-file is empty', '--config-file', ''),
        ('missing.d is not a directory', '--config-dir', 'missing.d'),
        ('--subnet', '--subnet', '192.0.2.0'),
        ('--interface: takes one value', '--interface', 'eth1', '--interface', 'eth2'),
        ('--subnet: takes one value', '--subnet', '198.51.100.0/24'),
        ('--from-dnsmasq: takes one', '--from-dnsmasq', 'a', '--from-dnsmasq', 'b'),
        ('--mtu: takes one value', '--mtu', 1500, '--mtu', 9000),
        ('an MTU is 68 to 65535', '--mtu', 0),
        ('not a time', '--lease-time', '12 hours'),
        ('a second or more', '--lease-time', 0),
        ('not a domain name', '--domain-search', 'a,"b"'),
        ('one domain', '--domain', 'a.example,b.example'),
        (
            'search list takes 260',
            '--domain-search',
            ','.join(f'{n:024}' for n in range(10)),
        ),
        ('IPv6 address', '--ntp-server', '2001:db8::1'),
        ('would lease it', '--ntp-server', '192.0.2.100'),
        ('would answer nobody', '--known-only'),
        ('names no machine', '--known-only', '--hosts', os.devnull),
        ('cannot read missing', '--hosts', 'missing'),
        ('is for IPv6', '--server-duid', '00:03:00:01:52:54:00:12:34:56'),
        ('not a DUID', '--server-duid', '52:54:00:12:34:56'),
        ('needs --http-socket', '--http-login-file', '/etc/kea/login'),
        ('no kea-dhcp4 in /none', '--program-dir', '/none'),
        ('not inside', '--pool', '10.0.0.1-10.0.0.2'),
        ('--router', '--router', 'gateway'),
        ('network interface', '--interface', 'eth0\n"'),
        ('CIDR,FIRST-LAST', '--relayed-subnet', '10.0.0.0/24'),
        ('no router', '--relayed-subnet', '10.0.0.0/24,10.0.0.5-10.0.0.9'),
        ('mix IPv4', '--relayed-subnet', 'fd00::/64,fd00::5-fd00::9'),
        ('--state-dir', '--state-dir', ''),
        ('--tftp-server', '--tftp-server', ''),
        ('--loader-url', '--loader-url', 'files'),
        ('--root-script-url', '--root-script-url', 'http://[::1]/'),
    )
    @ddt.unpack
    def test_bad_flag(self, cause, *flags):
        self.assert_refused(cause, *flags)

    def test_ipv4_server_in_an_ipv6_config(self):
        self.assert_refused('192.0.2.1 is an IPv4 address', network=IPV6)

    def test_ipv6_relay_needs_an_address_to_send_to(self):
        self.assert_refused(
            '--listen-address',
            *('--tftp-server', '2001:db8::1'),
            *('--relayed-subnet', 'fd00::/64,fd00::5-fd00::9'),
            network=IPV6,
        )

    def test_a_flag_may_repeat_its_own_value(self):
        self.assertEqual(self.daemon(), self.daemon(*IPV4[:2]))

    def test_every_flag_of_every_command_keeps_or_refuses_a_second_value(self):
        with mock.patch.object(main._Parser, 'parse_args', autospec=True) as parse:
            main.main([])
        parsers, dropping = [parse.call_args.args[0]], []
        for parser in parsers:
            for action in parser._actions:
                if isinstance(action, argparse._SubParsersAction):
                    parsers += action.choices.values()
                elif isinstance(action, argparse._StoreAction):
                    dropping.append((parser.prog, action.dest))
        self.assertGreater(len(parsers), 12)
        self.assertEqual([], dropping)

    def test_a_bad_line_of_hosts_is_refused(self):
        hosts = self.folder / 'hosts'
        for line in (
            '52:54:zz,192.0.2.9',
            'node1,192.0.2.9',
            '52:54:00:00:00:02,192.0.2.1',
        ):
            hosts.write_text(f'52:54:00:00:00:01\n{line}\n')
            self.assert_refused(f'{hosts}:2: ', '--hosts', hosts)

    def test_what_was_not_tested_is_said(self):
        with mock.patch.object(program, 'find', return_value=None):
            self.assertIn('not tested: kea-dhcp4 is not installed', self.command()[2])

    def test_the_packaged_state_directory(self):
        def socket():
            return self.daemon('--state-dir', '/var/lib/kea')['control-socket']

        self.assertEqual('/run/kea/kea4-ctrl-socket', socket()['socket-name'])
        self.configure('[kea]\nurls = unix:///var/lib/kea/kea4.sock')
        self.assertEqual('/var/lib/kea/kea4.sock', socket()['socket-name'])
