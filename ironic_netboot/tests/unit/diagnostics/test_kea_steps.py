from unittest import mock

import ddt

from ironic_netboot.dhcp import settings
from ironic_netboot.diagnostics import kea_steps
from ironic_netboot.diagnostics import machine
from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import switch
from ironic_netboot.tests.unit import base

OBEYS = {'hooks-libraries': [{'library': switch.HOOK, 'parameters': switch.IDENTIFIER}]}
ABSENT, DOWN = control.NotServed('absent'), control.Unreachable('down')


@ddt.ddt
class ShutOutTest(base.TestCase):
    def reservation(self, answers, node=None):
        self.config(group='dhcp', dhcp_provider='kea')
        self.config(
            group='kea', hosts_connection='mysql+pymysql://db/kea', urls=['unix:///k']
        )
        database = mock.Mock()
        database.listing.return_value = {}
        database.answers_unknown.return_value = False
        with (
            mock.patch.object(settings, 'host_database', return_value=database),
            mock.patch.object(control.Daemon, 'config_get', side_effect=answers),
        ):
            return kea_steps.reservation(machine.Machine([base.MAC], node))

    @ddt.data(
        ([OBEYS, ABSENT], 'warning', 'does not answer'),
        ([ABSENT, OBEYS], 'warning', 'an address but no boot file'),
        ([{}, {}], 'ok', 'all the same'),
        ([{}, DOWN], 'warning', 'could be asked'),
    )
    @ddt.unpack
    def test_an_unknown_machine(self, answers, status, words):
        finding = self.reservation(answers)
        self.assertEqual(status, finding.status)
        self.assertIn(words, finding.detail)

    @ddt.data(([OBEYS, ABSENT], 'no-reservation'), ([{}, ABSENT], None))
    @ddt.unpack
    def test_a_port_that_is_due_no_row(self, answers, cause):
        with mock.patch.object(kea_steps.inventory, 'one_node', return_value=None):
            self.assertEqual(cause, self.reservation(answers, mock.Mock()).cause)
