"""DNS at the DHCP port, and the site's own file, beside the dnsmasq driver's."""

from concurrent import futures
import contextlib
import os
import pathlib
import re
import signal
import socket
import threading

import dns.exception

from ironic_netboot.lab import process
from ironic_netboot.lab.neutron.agent import DNSMASQ
from ironic_netboot.tests import released
from ironic_netboot.tests.functional.neutron import neutron_client
from ironic_netboot.tests.functional.neutron import neutron_dns
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron.neutron_base import addresses
from ironic_netboot.tests.functional.neutron.neutron_dns import ask
from ironic_netboot.tests.functional.neutron.neutron_kea import extra
from ironic_netboot.tests.functional.neutron.neutron_kea import packed

SITE_FILE = """\
dhcp-option-force=26,1454
dhcp-option=option:ntp-server,192.0.2.123  # and a comment
dhcp-option=tag:ipxe,option:ntp-server,192.0.2.124
dhcp-option=option:router,10.0.0.99
dhcp-option-force=224,"12"
dhcp-option=option6:ntp-server,[2001:db8::7b]
dhcp-boot=tag:ipxe,http://boot/site.ipxe
dhcp-match=set:efi,option:client-arch,7
dhcp-option=tag:!efi,225,bios
host-record=printer.site.test,192.0.2.9
domain=site.test
"""
V4, V6 = '10.0.0.11', '2001:db8::11'
# What a stub resolver allows one query, with its retries.
PATIENCE = 50


class DnsTest(neutron_kea.KeaTestCase):
    """Under rootwrap, which limits what each driver may start and kill."""

    maxDiff = None

    def add_tenant(self, name):
        """Every tenant has the same addresses."""
        network = self.create_network('10.0.0.0/24', '2001:db8::/64')
        self.enterContext(neutron_dns.forwarder(self.cloud, network))
        port = self.cloud.create_port(
            network,
            dns_name=name,
            fixed_ips=[{'ip_address': V4}, {'ip_address': V6}],
        )
        self.cloud.create_port(network, fixed_ips=[{'ip_address': '10.0.0.12'}])
        host = self.plug_in(port)
        neutron_dns.configure(host, port)
        self.tenants[name] = network, port, host

    def survey(self):
        seen = {}
        for name, (_, _, host) in self.tenants.items():
            lease4 = host.v4.lease(asked_for=(3, 6, 15, 42))
            lease6 = host.v6.lease()
            ipxe = host.v4.lease(asked_for=(42, 67), options=neutron_client.IPXE4)
            seen[name, 'DHCP'] = [
                *(lease4.options.get(code) for code in (3, 26, 42, 224, 15)),
                lease6.options[56],
                *(ipxe.options[42], ipxe.options[67].rstrip(b'\0'), ipxe.siaddr),
            ]
            for server in (
                socket.inet_ntop(socket.AF_INET, lease4.options[6]),
                socket.inet_ntop(socket.AF_INET6, lease6.options[23]),
            ):
                for tcp in (False, True):
                    seen[name, server, tcp] = {
                        question: ask(host, server, *question.split(), tcp=tcp)
                        for question in (
                            *('red', 'red.lab.example', 'red.lab.example AAAA'),
                            *('blue.lab.example', 'BLUE.lab.example AAAA'),
                            *(V4, V6, '10.0.0.12', '10.0.0.2', '10.0.0.77'),
                            *('host-10-0-0-12.lab.example', 'red.lab.example MX'),
                            *(neutron_dns.OUTSIDE_NAME, 'printer.site.test'),
                            *('about.test TXT', 'localhost'),
                        )
                    }
        return seen

    @contextlib.contextmanager
    def assert_resolves_throughout(self):
        host, done = self.tenants['red'][2], threading.Event()

        def resolve():
            for _ in range(PATIENCE):
                with contextlib.suppress(dns.exception.Timeout):
                    return ask(host, '10.0.0.2', 'red.lab.example', timeout=0.1)
            return 'no answer', []

        def keep_asking():
            answers = [resolve()]
            while not done.wait(0.1):
                answers.append(resolve())
            return answers

        with futures.ThreadPoolExecutor(1) as pool:
            asking = pool.submit(keep_asking)
            try:
                yield
            finally:
                done.set()
        self.assertEqual([], [e for e in asking.result() if e != ('NOERROR', [V4])])

    def dnsmasq_of(self, name):
        folder = self.agent.dhcp_confs / self.tenants[name][0]['id']
        return int((folder / 'pid').read_text())

    def privileges(self):
        status = pathlib.Path(f'/proc/{self.dnsmasq_of("red")}/status').read_text()
        fields = dict(re.findall(r'(?m)^(Uid|Gid|Groups|CapPrm):(.*)', status))
        return int(fields.pop('CapPrm'), 16), fields

    def test_a_switch_to_kea_and_back(self):
        site_file = self.cloud.folder / 'dnsmasq-neutron.conf'
        site_file.write_text(SITE_FILE)
        settings = {
            'dnsmasq_dns_servers': neutron_dns.FORWARDER,
            'dnsmasq_txt_record': 'about.test,a-cloud',
            'dnsmasq_config_file': site_file,
        }
        self.agent = self.cloud.add_agent(
            'node',
            DNSMASQ,
            neutron_kea.settings(self.release, **settings),
            user='neutron',
            filters=[neutron_kea.FILTERS],
        )
        self.tenants = {}
        self.add_tenant('red')
        self.add_tenant('blue')
        theirs, (their_powers, their_user) = self.survey(), self.privileges()

        since = self.agent.mark()
        with self.assert_resolves_throughout():
            self.agent.kill()
            self.agent.start(neutron_kea.DRIVER)
        ours, (our_powers, our_user) = self.survey(), self.privileges()
        self.assertEqual(theirs, ours)
        self.assertEqual((their_user, 0), (our_user, our_powers & ~their_powers))
        self.check_answers(ours)
        ignored = re.findall(r'Ignoring a line.*conf:(\d+)', self.agent.log(since))
        self.assertEqual(['8', '9'], ignored)

        self.check_names_follow_ports()
        self.check_a_tenants_text_stays_text()
        self.assert_no_errors(self.agent, since)
        self.check_a_dead_server_is_respawned()

        self.agent.kill()
        self.agent.start(DNSMASQ)
        process.wait_for(
            lambda: (
                not [
                    each
                    for each in self.agent.processes()
                    if each.name() in ('sh', 'tail')
                    or each.name().startswith(('ld-', 'kea'))
                ]
            ),
            "Kea's end",
        )
        self.assertEqual(2, len(self.agent.processes('dnsmasq')))
        self.assertEqual(theirs, self.survey())

    def check_answers(self, seen):
        red, blue = seen['red', '10.0.0.2', False], seen['blue', '2001:db8::1', True]
        for question, of_red, of_blue in (
            ('red.lab.example', [V4], []),
            ('red.lab.example AAAA', [V6], []),
            ('blue.lab.example', [], [V4]),
            (V4, ['red.lab.example.'], ['blue.lab.example.']),
            (V6, ['red.lab.example.'], ['blue.lab.example.']),
            (neutron_dns.OUTSIDE_NAME, *[[neutron_dns.OUTSIDE_ADDRESS]] * 2),
            ('printer.site.test', *[['192.0.2.9']] * 2),
            ('about.test TXT', *[['"a-cloud"']] * 2),
        ):
            self.assertEqual((of_red, of_blue), (red[question][1], blue[question][1]))
        self.assertEqual(
            [packed('10.0.0.1'), (1454).to_bytes(2), packed('192.0.2.123'), b'12'],
            seen['red', 'DHCP'][:4],
        )

    def check_names_follow_ports(self):
        network, _, host = self.tenants['red']
        server = self.dnsmasq_of('red')

        def resolve(name):
            return ask(host, '10.0.0.2', name)[1]

        port = self.cloud.create_port(network, dns_name='new')
        process.wait_for(lambda: resolve('new') == addresses(port, 4), 'the name')
        self.cloud.update_port(port, dns_name='renamed')
        process.wait_for(lambda: resolve('renamed') and not resolve('new'), 'a change')
        self.cloud.delete_port(port)
        process.wait_for(lambda: not resolve('renamed'), "the name's end")
        self.assertEqual(server, self.dnsmasq_of('red'))

    def check_a_tenants_text_stays_text(self):
        network, _, host = self.tenants['blue']
        text = 'a\n192.0.2.66 evil #\naddress=/#/192.0.2.66'
        options = extra(**{'domain-name': 'evil', 'address=/#/192.0.2.66': 'evil'})
        port = self.cloud.create_port(network, dns_name='a', extra_dhcp_opts=options)
        # The API takes no such name, but the driver must not rely on that.
        query = 'UPDATE portdnses SET dns_name = %s WHERE port_id = %s'
        self.cloud.execute(query, text, port['id'])
        self.cloud.update_network(network, name='read again')
        folder = self.agent.dhcp_confs / network['id']
        for name in ('addn_hosts', 'dns.conf'):
            self.assertNotIn('evil', (folder / name).read_text())
        self.assertEqual(
            [[], [], [V4]], [ask(host, '10.0.0.2', e)[1] for e in ('a', 'evil', 'blue')]
        )
        self.cloud.delete_port(port)

    def check_a_dead_server_is_respawned(self):
        network, port, host = self.tenants['red']
        [dead] = [e for e in self.agent.processes() if e.pid == self.dnsmasq_of('red')]
        os.killpg(self.agent.pid, signal.SIGSTOP)
        dead.kill()
        with self.assertRaises(dns.exception.Timeout):
            ask(host, '10.0.0.2', 'red', timeout=1)
        # DHCP goes on meanwhile.
        self.assert_leases(host, port)
        before = neutron_kea.servers(self.agent, network)
        os.killpg(self.agent.pid, signal.SIGCONT)
        process.wait_for(lambda: neutron_dns.answers(host, '10.0.0.2'), 'a respawn')
        self.assertEqual([V4], ask(host, '10.0.0.2', 'red')[1])
        after = neutron_kea.servers(self.agent, network)
        self.assertEqual(before, {name: after[name] for name in before})


class WithoutDnsTest_matrix(neutron_kea.KeaTestCase):
    def test_an_upgrade_under_running_daemons_and_dns_off_or_broken(self):
        upstream = {'dnsmasq_dns_servers': '192.0.2.53'}
        with released.environment_of('be61bf0') as env:
            agent = self.add_agent('node', upstream, env=env)
            network = self.create_network('10.0.0.0/24', '2001:db8::/64')
            port = self.cloud.create_port(network, dns_name='web')
            agent.kill()
        del agent.env['PYTHONPATH']
        host = self.plug_in(port)
        neutron_dns.configure(host, port)

        def restart(settings, resolver):
            """Return the names of the servers, none of which is an old one."""
            old = {*neutron_kea.servers(agent, network).values()}
            agent.kill()
            agent.start(settings=settings)
            self.assertFalse(old & {*agent.processes()})
            self.assert_leases(host, port)
            self.assertEqual(packed(resolver), host.v4.lease().options[6])
            return neutron_kea.servers(agent, network)

        self.assertIn('dns.conf', restart({}, '10.0.0.2'))
        self.assertEqual(addresses(port, 4), ask(host, '10.0.0.2', 'web')[1])
        self.assertNotIn(
            'dns.conf', restart({'kea': {'serve_dns': False}}, '192.0.2.53')
        )
        self.assert_no_errors(agent)

        # dnsmasq's own test accepts this line.
        logs = self.cloud.folder / 'logs'
        site_file = self.cloud.folder / 'site.conf'
        site_file.write_text(f'log-facility={logs}/dns.log\n')
        broken = {
            'kea': {'serve_dns': True},
            'DEFAULT': {'dnsmasq_config_file': site_file},
        }
        running = restart(broken, '10.0.0.2')
        self.assertIn('Cannot start DNS', agent.log())
        self.assertIn(f'cannot open log {logs}', agent.log())
        later = self.cloud.create_port(network)
        self.assert_leases(self.plug_in(later), later)
        logs.mkdir()
        process.wait_for(lambda: neutron_dns.answers(host, '10.0.0.2'), 'a DNS server')
        self.assertEqual(addresses(port, 4), ask(host, '10.0.0.2', 'web')[1])
        kea = 'kea-dhcp4.conf'
        self.assertEqual(running[kea], neutron_kea.servers(agent, network)[kea])
