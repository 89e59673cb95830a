from unittest import mock

from ironic import objects
from ironic.conductor import task_manager
from oslo_utils import timeutils

from ironic_netboot import trail
from ironic_netboot.compat import history_table
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.conductor import agent_base


class TrailTest(agent_base.AgentTestCase):
    def rows(self, node):
        self.trail.flush()
        return objects.NodeHistory.list_by_node_id(self.context, node.id)

    def events(self, node):
        return [(each.event_type, each.event) for each in self.rows(node)]

    def ask(self, url=base.URL, address='192.0.2.9'):
        return self.app.get(url, status='*', extra_environ={'REMOTE_ADDR': address})

    def test_a_script_is_noted_after_its_request_with_address_and_conductor(self):
        node = self.make_node()
        self.ask()
        self.assertEqual([], objects.NodeHistory.list(self.context))
        text = f'Served boot.ipxe to 192.0.2.9 ({base.MAC}), from conductor conductor-a'
        self.assertEqual([('netboot served', text)], self.events(node))

    def test_a_refusal_is_noted_with_its_reason(self):
        node = self.make_node('available')
        self.ask()
        [(kind, text)] = self.events(node)
        self.assertEqual('netboot refused', kind)
        self.assertIn('for state: ', text)

    def test_nothing_that_a_client_chooses_adds_rows(self):
        node = self.make_node()
        self.add_port(node, other := '52:54:00:ab:cd:02')
        for number in range(30):
            address = f'192.0.2.{number + 1}'
            for url in (
                f'{base.URL}?{number}',
                f'{base.URL}?failed=download',
                f'/v1/boot/{other}/boot.ipxe',
                f'/v1/boot/{base.MAC}/file-{number}',
                f'/v1/boot/02:00:00:00:00:{number:02x}/boot.ipxe',
            ):
                self.ask(url, address)
            self.trail.flush()
            # A heartbeat renews this, and another process has a writer of its own.
            node.touch_provisioning()
        self.assertEqual(
            ['netboot served', 'netboot served again'],
            sorted(each.event_type for each in objects.NodeHistory.list(self.context)),
        )

    def test_a_repeat_moves_only_the_time_of_update(self):
        node = self.make_node()
        timeutils.set_time_override()
        self.addCleanup(timeutils.clear_time_override)
        self.ask()
        self.trail.flush()
        timeutils.advance_time_seconds(30)
        self.ask(address='192.0.2.66')
        [event] = map(trail.Event.of, self.rows(node))
        self.assertEqual(30, round(event.last - event.first))
        self.assertIn('192.0.2.9 ', event.text)

    def test_the_next_boot_has_events_of_its_own(self):
        node = self.make_node()
        for _ in range(2):
            node.timestamp_driver_internal_info('last_power_state_change')
            node.save()
            self.ask()
        self.assertEqual(2, len(self.rows(node)))

    def test_with_node_history_off_nothing_is_written(self):
        self.config(group='conductor', node_history=False)
        node = self.make_node()
        self.assertEqual(200, self.ask().status_code)
        self.assertEqual([], self.rows(node))

    def test_events_outlast_an_outage_of_the_database(self):
        node = self.make_node()
        self.ask()
        with mock.patch.object(
            history_table, 'add_or_touch', side_effect=OSError('no')
        ):
            self.trail.flush()
        self.assertIn('Cannot write the trail', self.log.output)
        self.assertEqual(1, len(self.rows(node)))

    def test_a_deleted_node_costs_the_others_nothing(self):
        doomed = self.make_node('available', mac='52:54:00:00:00:02')
        node = self.make_node()
        self.ask('/v1/boot/52:54:00:00:00:02/boot.ipxe')
        self.ask()
        doomed.destroy()
        self.assertEqual(1, len(self.rows(node)))

    def test_the_queue_has_a_limit(self):
        self.patch(trail, 'MAX_PENDING', 1)
        node = self.make_node()
        self.ask()
        self.ask(f'{base.URL}?failed=download')
        self.assertEqual(1, len(self.rows(node)))

    def test_text_stays_text(self):
        node = self.make_node()
        self.trail.note(node, trail.Kind.REFUSED, "a\n\x1b[2J'; --" + 'x' * 1000)
        [(_, text)] = self.events(node)
        self.assertEqual("a\\n\\x1b[2J'; --".ljust(500, 'x'), text)

    def test_the_agents_first_call_and_its_writing(self):
        node = self.at_step('deploying', 'write_image')
        for _ in range(3):
            self.manager.get_node_with_token(self.context, node.uuid)
        with task_manager.acquire(self.context, node.uuid) as task:
            task.process_event('wait')
        self.assertEqual(
            ['netboot agent', 'netboot image'], [kind for kind, _ in self.events(node)]
        )
