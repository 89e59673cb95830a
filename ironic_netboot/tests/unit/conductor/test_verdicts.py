"""The verdict on a conductor, and where it sends the calls of Ironic's API."""

import socket
from unittest import mock

import ddt
from ironic.conductor import rpcapi as ironic_rpcapi

from ironic_netboot import bulkhead
from ironic_netboot.compat import heartbeats
from ironic_netboot.compat import rpcapi
from ironic_netboot.conductor import health
from ironic_netboot.conductor import verdicts
from ironic_netboot.conductor.verdicts import Verdict
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.conductor import test_boot_files

WELL = {'draining': False, 'files_problem': None}
DRAINING = WELL | {'draining': True}
NO_FILES = WELL | {'files_problem': 'its file server refuses connections'}
REFUSED = rpcapi.ConductorUnreachable('refused')
SILENT = rpcapi.ConductorSilent('timed out')


class VerdictTestCase(test_boot_files.HolderTestCase):
    def setUp(self):
        super().setUp()
        self.patch(verdicts, '_is_alone', lambda: False)
        self.patch(verdicts, '_CASES', {})
        self.patch(verdicts, 'PULSE_PATIENCE', 0.3)
        self.health, self.asked = {}, []
        api = self.enterContext(mock.patch.object(verdicts, '_api')).return_value
        api.topic_of = str
        api.get_netboot_health = self.answer
        self.pulse = self.enterContext(mock.patch.object(heartbeats, 'last'))

    def answer(self, context, conductor):
        self.asked.append(conductor)
        if isinstance(answer := self.health.get(conductor, WELL), Exception):
            raise answer
        return answer


@ddt.ddt
class VerdictTest(VerdictTestCase):
    @ddt.data(
        (WELL, Verdict.SERVING),
        (rpcapi.PluginMissing(), Verdict.SERVING),
        (DRAINING, Verdict.DRAINING),
        (NO_FILES, Verdict.GONE),
        (REFUSED, Verdict.GONE),
        (SILENT, Verdict.GONE),
        (RuntimeError('a fault of this host'), Verdict.BUSY),
    )
    @ddt.unpack
    def test_verdict(self, answer, verdict):
        self.health['b'] = answer
        self.assertIs(verdict, verdicts.settled('b').verdict)

    def test_silence_with_a_pulse_is_busy(self):
        self.health['b'], self.pulse.side_effect = SILENT, [1, 2]
        self.assertIs(Verdict.BUSY, verdicts.settled('b').verdict)

    def test_callers_share_one_question_until_a_call_fails(self):
        self.patch(verdicts, 'time', mock.Mock(monotonic=lambda: 1000))
        for _ in range(3):
            verdicts.settled('b')
        self.assertEqual(['b'], self.asked)
        self.health['b'] = REFUSED
        verdicts.doubt('b')
        self.assertTrue(verdicts.settled('b').is_gone)

    def test_a_script_is_served_if_no_conductor_can_reach_its_file_server(self):
        self.register_conductor('conductor-b')
        self.record(self.make_node())
        self.health = {'conductor-a': NO_FILES, 'conductor-b': NO_FILES}
        self.app.get(base.URL, status=200)


@ddt.ddt
class RoutingTest(VerdictTestCase):
    def setUp(self):
        super().setUp()
        self.register_conductor('conductor-b')
        self.node, self.api = self.make_node(), ironic_rpcapi.ConductorAPI()
        self.owner = self.api.get_conductor_for(self.node)
        [self.other] = {'conductor-a', 'conductor-b'} - {self.owner}

    def routed_to(self):
        return self.api.get_topic_for(self.node).removeprefix(f'{self.api.topic}.')

    @ddt.data(
        (WELL, WELL, 'owner'),
        (REFUSED, WELL, 'other'),
        (SILENT, WELL, 'other'),
        (DRAINING, WELL, 'other'),
        (NO_FILES, WELL, 'other'),
        (NO_FILES, NO_FILES, 'owner'),
        (REFUSED, NO_FILES, 'other'),
        (REFUSED, REFUSED, 'owner'),
    )
    @ddt.unpack
    def test_route(self, owner, other, expected):
        self.health = {self.owner: owner, self.other: other}
        self.assertEqual(getattr(self, expected), self.routed_to())
        self.assertEqual(self.owner, self.api.get_conductor_for(self.node))

    def test_a_busy_owner_keeps_its_calls(self):
        self.health[self.owner], self.pulse.side_effect = SILENT, [1, 2]
        self.assertEqual(self.owner, self.routed_to())

    def test_a_call_for_any_conductor(self):
        self.health[self.owner] = REFUSED
        topics = {self.api.get_random_topic() for _ in range(30)}
        self.assertEqual({f'{self.api.topic}.{self.other}'}, topics)

    def test_it_can_be_turned_off(self):
        self.config(group='netboot', enable_routing=False)
        self.health[self.owner] = REFUSED
        self.assertEqual((self.owner, []), (self.routed_to(), self.asked))


class HealthTest(test_boot_files.HolderTestCase):
    def setUp(self):
        super().setUp()
        self.now = 1000
        self.patch(health, 'time', mock.Mock(monotonic=lambda: self.now))
        self.patch(health, '_PROBE_SECONDS', 0.05)
        self.socket = self.enterContext(socket.socket())
        self.socket.bind(('127.0.0.1', 0))
        self.config(
            group='deploy', http_url=f'http://127.0.0.1:{self.socket.getsockname()[1]}'
        )
        self.files = health.Files()

    def serve_files(self):
        self.patch(health, '_PROBE_SECONDS', 30)
        self.config(group='deploy', http_url=self.serve(self.http_root)[1] + '/nothing')

    def test_a_file_server_that_refuses_and_comes_back(self):
        self.assertIn('refuses connections', self.files.problem())
        self.serve_files()
        self.now += 1
        self.assertIsNone(self.files.problem())

    def test_a_slow_file_server_is_given_time(self):
        self.socket.listen()
        for _ in range(health.HANG_SECONDS):
            self.assertIsNone(self.files.problem())
            self.now += 1
        self.assertIn('does not answer', self.files.problem())

    def test_the_pulse_needs_both_calls_and_files(self):
        pulse = health.Pulse('conductor-a', self.files)

        def beats():
            self.now += 1
            with mock.patch.object(
                heartbeats, 'renew', wraps=heartbeats.renew
            ) as renew:
                pulse.beat()
            return renew.called

        with pulse.serving_call():
            self.assertFalse(beats())
            self.serve_files()
            self.assertEqual([True, True], [beats(), beats()])
        self.assertEqual([True, False], [beats(), beats()])

    def test_a_disk_that_hangs_takes_few_threads_and_then_the_nodes(self):
        self.serve_files()
        self.record(self.make_node())
        self.patch(health, 'HANG_SECONDS', bulkhead.STALL_SECONDS)
        for _ in range(health._DISK_READERS):
            self.enterContext(self.manager._file_health.disk.slot())
        self.assertIn('its disk is slow', self.assert_refused('conductor', retry=True))
        answer = self.manager.get_netboot_health(self.context)
        self.assertEqual('its disk hangs', answer['files_problem'])
