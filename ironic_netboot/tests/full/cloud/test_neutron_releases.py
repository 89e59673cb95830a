"""The Kea driver in the DHCP agents of older Neutrons, under the newest server."""

import pathlib
import tempfile

from ironic_netboot.lab import process
from ironic_netboot.tests.functional.neutron import neutron_dns
from ironic_netboot.tests.functional.neutron import neutron_kea
from ironic_netboot.tests.functional.neutron import test_contract
from ironic_netboot.tests.functional.neutron import test_driver
from ironic_netboot.tests.functional.neutron.neutron_base import addresses


def install(venv, *arguments):
    command = neutron_kea.ROOT / 'tools/install-venv'
    process.run(command, venv, *arguments, env={'CONSTRAINTS': '/dev/null'})


class OlderAgent(test_contract.Contract, test_driver.Driver):
    @classmethod
    def setUpClass(cls):
        venv = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # With the libraries of its day, and with this project as the manual says.
        install(
            venv,
            *(f'neutron=={cls.neutron}', 'webencodings', '--exclude-newer', cls.day),
            *('--exclude-newer-package', 'neutron=2100-01-01'),
        )
        install(venv, '--no-deps', '--editable', neutron_kea.ROOT)
        cls.python, cls.agent_options = venv / 'bin/python', {'path': [venv / 'bin']}
        super().setUpClass()

    def test_it_is_that_release_and_serves_dns(self):
        [agent] = [e for e in self.agent.processes() if e.pid == self.agent.pid]
        self.assertIn(str(self.python.parent), ' '.join(agent.cmdline()))
        port = self.port(dns_name='older')
        host = self.plug_in(port)
        neutron_dns.configure(host, port)
        self.assertEqual(
            ('NOERROR', addresses(port, 4)),
            neutron_dns.ask(host, host.v4.lease().server, 'older.lab.example'),
        )


class Neutron26Test(OlderAgent, neutron_kea.KeaTestCase):
    neutron, day = '26.0.6', '2025-04-02'


class Neutron27Test(OlderAgent, neutron_kea.KeaTestCase):
    neutron, day = '27.0.4', '2025-10-01'

    def setUp(self):
        # Its agent has endless threads, and does not end on SIGTERM with any driver.
        self.agent.stop = self.agent.kill


class Neutron28Test(OlderAgent, neutron_kea.KeaTestCase):
    neutron, day = '28.0.2', '2026-04-01'
