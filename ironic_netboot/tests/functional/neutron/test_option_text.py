"""Real dnsmasq with a port's option as text, and real Kea with it parsed, agree."""

import contextlib
import ipaddress
import pathlib
import re
import subprocess
import tempfile
import unittest

from ironic_netboot.kea import config
from ironic_netboot.kea import option_data
from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.neutron import option_check
from ironic_netboot.neutron import option_text
from ironic_netboot.neutron.option_text import Stage
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base

ROUTES = '10.1.0.0/16,0.0.0.0,169.254.169.254/32,192.0.2.2,0.0.0.0/0,192.0.2.1'


def alike(names, value):
    return [f'{name}={value}' for name in names.split()]


# Each option, as NAME=VALUE, goes on a port of its own.
OPTIONS4 = [
    *alike(
        'router dns-server log-server lpr-server policy-filter static-route '
        'nis-server ntp-server netbios-ns netbios-dd x-windows-fs x-windows-dm '
        'nis+-server mobile-ip-home smtp-server pop3-server nntp-server '
        'irc-server tftp-server-address sip-server 4 150 224',
        '192.0.2.7,198.51.100.8',
    ),
    *alike(
        'swap-server router-solicitation server-ip-address 28 255 66 DNS-Server',
        '192.0.2.7',
    ),
    *alike(
        'domain-name root-path extension-path nis-domain netbios-scope '
        'vendor-class nis+-domain tftp-server bootfile-name user-class '
        'posix-timezone tzdb-timezone 12 43 56 114 252',
        'Some.text',
    ),
    *alike(
        'time-offset boot-file-size ip-forward-enable non-local-source-routing '
        'max-datagram-reassembly default-ttl mtu all-subnets-local '
        'router-discovery trailer-encapsulation arp-timeout ethernet-encap '
        'tcp-ttl tcp-keepalive netbios-nodetype client-arch 26',
        '1',
    ),
    *(
        f'224={value}'
        for value in (
            *('0', '255', '256', '65536', '4294967295', '-1', '1b', '2s', '4i', '007'),
            *('1:2:a:FF', '10:30', '"10:30"', '"12"', '"192.0.2.7"', 'aa:bb-cc', 'ab'),
            *('a,b', 'a , b,  c', 'a,,b,', ' a ', '" a "', 'a"b,c"d', 'a\tb', 'é☃'),
            *(r'"a\"b\\c\td\ne\x"', r'a\b', 'a #b', 'a#b', '#a', '"a #b"', '/1.2'),
            *('0.0.0.0', '192.0.2.7, 0.0.0.0', '10.0.0.0/8', '[2001:db8::1]'),
            *("'], \"x\": {<?include 'y'?>", 'x' * 255),
        )
    ),
    'time-offset=-3600',
    'mtu=05:dc',
    'ipv6-only=1800',
    'dns-server=0.0.0.0',
    'sip-server=0.0.0.0',
    'sip-server=sip.example.com',
    '255=0.0.0.0',
    '255=192.0.2.7,192.0.2.8',
    'router=',
    'dns-server=',
    '15=',
    'client-interface-id=01:03:10',
    'client-machine-id=00:' + ':'.join(['ab'] * 16),
    'domain-search=Example.COM',
    'domain-search=a.example.com, b.example.com.,"example.org"',
    f'classless-static-route={ROUTES}',
    f'249={ROUTES}',
    '121=10.128.0.0/9,192.0.2.1,10.1.2.0/23, 192.0.2.1',
    # The longest that are taken.
    '121=' + '10.0.0.0/24,192.0.2.1,' * 31 + '0.0.0.0/0,192.0.2.1',
    '119=' + ','.join(each * 49 for each in 'abcde'),
    '121=18:0a:01:02:c0:00:02:01',
    '43=06:01:08:01:02:61:62:ff',
    '43=f1:04:c0',
    '124=00:00:01:57:03:02:61:62',
    '137=01:61:03:63:6f:6d:00',
    '175=b0:01:01',
    '60=HTTPClient',
    '67=12',
    '67=http://192.0.2.7:8080/boot.ipxe?a=1,2',
    'tag:ipxe,67=http://192.0.2.7:8080/boot.ipxe',
    'tag:!ipxe,bootfile-name=undionly.kpxe',
    'tag:ipxe6,67=a',
    'tag:!ipxe6,67=a',
    'tag:!other,67=a',
    'tag:!dhcpv6,67=a',
    'tag:known,tag:ipxe,!other,67=a',
]
OPTIONS6 = [
    *alike(
        'sip-server dns-server nis-server nis+-server sntp-server ntp-server 34 65001',
        '[2001:db8::7],2001:db8::8',
    ),
    *alike(
        'sip-server-domain domain-search nis-domain nis+-domain ntp-server',
        'a.example.com,example.org.',
    ),
    *(
        f'65001={each}'
        for each in ('1', '300', '1i', '1:2', '192.0.2.7', 'a, b', '[::]')
    ),
    'dns-server=2001:db8::7',
    'dns-server=[::]',
    'dns-server=',
    'ntp-server=[2001:db8::7],[ff05::101]',
    'ntp-server="ntp.example.com"',
    'ntp-server=192.0.2.7',
    'information-refresh-time=2h',
    '32=900',
    'posix-timezone=EST5EDT4,M3.2.0/02:00,M11.1.0/02:00',
    'tzdb-timezone=Europe/Zurich',
    'bootfile-url=tftp://[2001:db8::7]/snponly.efi',
    'bootfile-param=root=/dev/sda1, "a,b",12',
    'bootfile-param=a,,b',
    '15=one,two',
    '59=' + 'x' * 900,
    'tag:ipxe6,59=http://[2001:db8::7]:8080/boot.ipxe',
    'tag:!ipxe6,59=tftp://[2001:db8::7]/snponly.efi',
    'tag:!ipxe,59=a',
    'tag:dhcpv6,tag:known,tag:!ipxe6,59=a',
]
CLIENT_IDS = ['ff:00:0:2:C9', 'node-1', '"a:b"', '1234', '01-02:03']


def mac(number):
    return (0x525400CC0000 + number).to_bytes(6).hex(':')


def dnsmasq_line(version, tag, name, value):
    """As Neutron's driver for dnsmasq writes it."""
    *tags, option = name.split(',')
    prefix = 'option6:' if version == 6 else '' if option.isdigit() else 'option:'
    # dnsmasq reads no value only without the comma, as Neutron writes a subnet's.
    return ','.join([f'tag:{tag}', *tags, prefix + option, *([value] if value else [])])


def payload(data, width, code):
    """Join the parts of an option that comes several times."""
    parts = []
    while data and not (width == 1 and data[0] == 255):
        end = 2 * width + int.from_bytes(data[width : 2 * width])
        if int.from_bytes(data[:width]) == code:
            parts.append(data[2 * width : end])
        data = data[end:]
    return b''.join(parts) if parts else None


def domains(data):
    """Only dnsmasq compresses the names of option 119."""

    def name(at):
        if data[at] >= 0xC0:
            return name(data[at + 1])[0], at + 2
        if not data[at]:
            return b'\0', at + 1
        rest, end = name(at + 1 + data[at])
        return data[at : at + 1 + data[at]] + rest, end

    found, at = b'', 0
    while at < len(data):
        one, at = name(at)
        found += one
    return found


class Client4(wire.Client4):
    STAGES = {Stage.FIRMWARE: {}, Stage.IPXE: {77: b'iPXE', 175: b'\x13\1\1'}}

    def get(self, number, stage, code):
        options = {55: bytes([code % 255]), 57: (1500).to_bytes(2)}
        offer = self.exchange(
            self.first(mac(number), options | self.STAGES[stage])
        ).data
        if code == 255:
            return offer[20:24]
        data = payload(offer[240:], 1, code)
        if data and code in (66, 67):
            # Only dnsmasq ends these with a NUL.
            return data.removesuffix(b'\0')
        return domains(data) if data and code == 119 else data


class Client6(wire.Client6):
    STAGES = {Stage.FIRMWARE: {}, Stage.IPXE: {15: b'\0\4iPXE'}}

    def read(self, data):
        return int.from_bytes(data[1:4]), data[4:]

    def get(self, number, stage, code):
        options = {6: code.to_bytes(2)} | self.STAGES[stage]
        advertise = self.exchange(self.first(mac(number), options))
        # For no DNS servers dnsmasq sends an empty list.
        return payload(advertise, 2, code) or None


class Comparison:
    """The servers take turns on one network."""

    releases = ('Kea22', 'Kea30')

    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge(cls.version == 6)
        cls.client = cls.client_class(cls.bridge, None)
        cls.enterClassContext(cls.client.host)
        own = ipaddress.ip_address(cls.bridge.gateway)
        cls.ports = dict(enumerate((each.split('=', 1) for each in cls.options), 2))
        cls.parsed = {
            number: option_text.parse(cls.version, name, value, own)
            for number, (name, value) in cls.ports.items()
        }

    @contextlib.contextmanager
    def dnsmasq(self, ports, lines=(), hosts=()):
        """``ports`` holds each one's list of names and values."""
        subnet, hosts, lines = self.bridge.subnet, list(hosts), list(lines)
        for number, options in ports.items():
            if self.version == 4:
                host = f'{mac(number)},{subnet[number]}'
            else:
                # By DUID, as all the ports share one link-local address here.
                host = f'id:00:03:00:01:{mac(number)},[{subnet[number]}]'
            hosts.append(f'{host},set:port-{number}')
            lines += [dnsmasq_line(self.version, f'port-{number}', *o) for o in options]
        (self.folder / 'host').write_text('\n'.join(hosts))
        (self.folder / 'opts').write_text('\n'.join(lines))
        size = subnet.netmask if self.version == 4 else subnet.prefixlen
        command = [
            process.require_program('dnsmasq', 'dnsmasq-base'),
            *('--no-daemon', '--no-hosts', '--no-resolv', '--conf-file=/dev/null'),
            *('--dhcp-match=set:ipxe,175', '--dhcp-userclass=set:ipxe6,iPXE'),
            *('--leasefile-ro', '--quiet-dhcp', '--quiet-dhcp6'),
            f'--dhcp-range=set:subnet-1,{subnet[0]},static,{size},1h',
            f'--dhcp-hostsfile={self.folder}/host',
            f'--dhcp-optsfile={self.folder}/opts',
        ]
        with (
            tempfile.TemporaryDirectory() as logs,
            process.Process('dnsmasq', command, pathlib.Path(logs)) as server,
        ):
            server.wait_until(lambda: '/opts' in server.log(), 'it read its files')
            yield server

    def kea(self, release, parsed):
        version, folder = self.version, self.folder / release
        ipxe = 'option[175].exists' if version == 4 else 'option[15].exists'
        tests = {Stage.IPXE: ipxe, Stage.FIRMWARE: f'not {ipxe}'}
        hosts, classes = [], []
        for number, option in parsed.items():
            settings = {}
            if (version, option.code) == (4, 255):
                settings['next-server'] = str(ipaddress.ip_address(option.data))
            elif option.data is not None:
                entry = option_data.kea_entry(version, option.code, option.data)
                settings['option-data'] = [entry]
            if len(option.stages) == 1:
                [stage] = option.stages
                octets = '0x' + mac(number).replace(':', '')
                source = 'pkt4.mac' if version == 4 else 'substring(option[1].hex,4,6)'
                test = f'{source} == {octets} and {tests[stage]}'
                classes.append({'name': f'port-{number}', 'test': test, **settings})
            else:
                # Kea 2.2 refuses a reservation with nothing in it.
                host = {'hw-address': mac(number), 'client-classes': ['port']}
                hosts.append(host | settings)
        socket = config.control_socket(kea.state_dir(folder), version)
        subnet = {
            'id': 1,
            'subnet': str(self.bridge.subnet),
            'interface': self.bridge.name,
            'pools': [{'pool': self.bridge.pool}],
            'reservations': hosts,
        }
        daemon = {
            'interfaces-config': {'interfaces': [self.bridge.name]},
            'control-socket': {'socket-type': 'unix', 'socket-name': str(socket)},
            'lease-database': {'type': 'memfile', 'persist': False},
            'option-def': option_check.definitions(version),
            'client-classes': classes,
            f'subnet{version}': [subnet],
        }
        if version == 6:
            daemon['server-id'] = {'type': 'LL', 'persist': False}
        if not classes:
            del daemon['client-classes']
        return kea.Server(
            folder, {f'Dhcp{version}': daemon}, kea_base.RELEASES[release]
        )

    def received(self):
        return {
            (*self.ports[number], stage): self.client.get(number, stage, option.code)
            for number, option in self.parsed.items()
            for stage in Stage
        }

    def assert_as_parsed(self, received):
        parsed = {
            (*self.ports[number], stage): option.data
            if stage in option.stages
            else None
            for number, option in self.parsed.items()
            for stage in Stage
        }
        wrong = [
            f'{key} was parsed as {parsed[key]}, but the client got {got}'
            for key, got in received.items()
            if got != parsed[key]
        ]
        if wrong:
            self.fail('\n'.join(wrong))

    def test_dnsmasq_sends_what_was_parsed(self):
        with self.dnsmasq({n: [option] for n, option in self.ports.items()}):
            self.assert_as_parsed(self.received())

    def test_kea_sends_what_was_parsed(self):
        for release in self.releases:
            with self.subTest(release), self.kea(release, self.parsed):
                self.assert_as_parsed(self.received())

    def test_each_name_that_dnsmasq_lists_is_compared_or_refused(self):
        topic = 'dhcp' if self.version == 4 else 'dhcp6'
        program = process.require_program('dnsmasq', 'dnsmasq-base')
        listing = subprocess.check_output([program, '--help', topic], text=True)
        names = set(re.findall(r'(?m)^ *\d+ (\S+)$', listing))
        self.assertIn('dns-server', names)
        self.assertEqual(self.refused, names - {n for n, _ in self.ports.values()})

    def test_the_last_option_that_fits_wins_in_dnsmasq(self):
        code, tag = (67, 'ipxe') if self.version == 4 else (59, 'ipxe6')
        plain, tagged = (str(code), 'plain'), (f'tag:{tag},{code}', 'tagged')
        ports = {
            2: [plain, tagged],
            3: [tagged, plain],
            4: [plain, (str(code), 'last')],
        }
        of_subnet = dnsmasq_line(self.version, 'subnet-1', str(code), 'subnet')
        with self.dnsmasq(ports | {5: [tagged]}, [of_subnet]):
            found = [
                [self.client.get(number, stage, code) for stage in Stage]
                for number in (2, 3, 4, 5)
            ]
        expected = [
            [b'plain', b'tagged'],
            [b'plain', b'plain'],
            [b'last', b'last'],
            [b'subnet', b'tagged'],
        ]
        self.assertEqual(expected, found)


class TestVersion4(Comparison, unittest.TestCase):
    version, client_class, options = 4, Client4, OPTIONS4
    refused = {'netmask', 'T1', 'T2', 'rapid-commit', 'vendor-id-encap'}

    def test_kea_splits_routes_that_dnsmasq_finds_too_long(self):
        routes = ','.join(f'10.0.{each}.0/24,192.0.2.1' for each in range(128))
        expected = b''.join(bytes([24, 10, 0, n, 192, 0, 2, 1]) for n in range(128))
        parsed = {2: option_text.parse(4, '249', routes)}
        for release in self.releases:
            with self.subTest(release), self.kea(release, parsed):
                # Twice, as splitting must not use the option up.
                for stage in Stage:
                    self.assertEqual(expected, self.client.get(2, stage, 249))

    def test_dnsmasq_knows_a_client_by_the_parsed_id(self):
        ports = dict(enumerate(CLIENT_IDS, 2))
        subnet = self.bridge.subnet
        hosts = [f'{mac(n)},id:{value},{subnet[n]}' for n, value in ports.items()]
        with self.dnsmasq({}, hosts=hosts):
            for number, value in ports.items():
                request = self.client.first(
                    mac(999), {61: option_text.client_id(value)}
                )
                offer = self.client.exchange(request).data
                self.assertEqual(subnet[number].packed, offer[16:20], value)

    def test_what_dnsmasq_sends_unasked(self):
        options = [
            *(
                ('66', 'server'),
                ('67', 'file'),
                ('255', '192.0.2.7'),
                ('150', '192.0.2.7'),
            ),
            *(('60', 'HTTPClient'), ('43', '01:02'), ('mtu', '1400'), ('121', ROUTES)),
            *(('router', '192.0.2.7'), ('dns-server', '192.0.2.7'), ('12', 'name')),
        ]
        with self.dnsmasq({2: options}):
            offer = self.client.exchange(self.client.first(mac(2), {55: b'\1'})).data
        self.assertEqual({1, 28, 51, 53, 54, 58, 59}, set(wire.unpack(offer[240:], 1)))
        fields = (
            offer[20:24],
            offer[44:108].rstrip(b'\0'),
            offer[108:236].rstrip(b'\0'),
        )
        self.assertEqual((bytes([192, 0, 2, 7]), b'server', b'file'), fields)


class TestVersion6(Comparison, unittest.TestCase):
    version, client_class, options = 6, Client6, OPTIONS6
    refused = frozenset()


class TestVersion4Kea26_matrix(TestVersion4):
    releases = ('Kea26',)


class TestVersion6Kea26_matrix(TestVersion6):
    releases = ('Kea26',)
