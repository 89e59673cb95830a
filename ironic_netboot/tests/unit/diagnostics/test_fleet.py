"""The survey of the site, through its route and its three forms."""

import datetime
import json

import ddt
from ironic.conductor import utils as conductor_utils
from oslo_db.sqlalchemy import enginefacade
from oslo_utils import timeutils
from prometheus_client import parser
import sqlalchemy as sa

from ironic_netboot.diagnostics import http_steps
from ironic_netboot.diagnostics import report as steps_report
from ironic_netboot.diagnostics.fleet import image_sight
from ironic_netboot.diagnostics.fleet import kea_sight
from ironic_netboot.diagnostics.fleet import metrics_view
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.diagnostics.fleet import text_view
from ironic_netboot.tests.unit import base
from ironic_netboot.tests.unit.conductor import agent_base

URL = '/v1/netboot_status'


@ddt.ddt
class FleetTest(agent_base.AgentTestCase):
    count = 0

    def waiting(self, age=0, state='clean wait', **fields):
        self.count += 1
        node = self.make_node(
            state,
            mac=f'52:54:00:00:01:{self.count:02x}',
            power_state='power on',
            **fields,
        )
        node.provision_updated_at = timeutils.utcnow() - datetime.timedelta(seconds=age)
        node.save()
        return node

    def text(self):
        found = survey.take()
        return '\n'.join(line.text for line in text_view.lines(found, found.rows))

    def test_an_empty_site(self):
        report = self.app.get(URL).json
        self.assertEqual([], report['nodes'])
        self.assertEqual(
            [
                {
                    'hostname': 'conductor-a',
                    'verdict': 'serving',
                    'reason': None,
                    'nodes': 0,
                }
            ],
            report['conductors'],
        )
        self.assertEqual(
            ['leases and pools: [kea]urls is not set'], report['unchecked']
        )
        self.assertTrue(self.text().endswith('0 in an operation, 0 stuck.'))

    def test_a_row_has_the_holder_and_the_last_request(self):
        self.make_node('available', mac='52:54:00:00:00:02')
        node = self.make_node(power_state='power on')
        self.record(node)
        [row] = self.app.get(URL).json['nodes']
        self.assertEqual(
            (node.uuid, 'powered on', 'conductor-a', False, None),
            tuple(
                map(row.get, ('node_uuid', 'phase', 'holder', 'stuck', 'last_request'))
            ),
        )
        self.app.get(base.URL)
        self.trail.flush()
        [row] = self.app.get(URL).json['nodes']
        self.assertEqual('has its script', row['phase'])
        self.assertRegex(row['last_request'], r'^20[\d-]+T[\d:]+Z$')

    def test_a_holder_that_has_signed_off_is_listed_with_its_deployed_nodes(self):
        self.record(self.make_node('active'), 'departed', 'instance')
        report = self.app.get(URL).json
        self.assertEqual([], report['nodes'])
        departed = report['conductors'][1]
        self.assertEqual(('gone', 1), (departed['verdict'], departed['nodes']))

    @ddt.data(
        ('conductor-a', None), ('Conductor-A', None), ('other', 'lock-holder-gone')
    )
    @ddt.unpack
    def test_a_lock(self, reservation, cause):
        self.make_node('deploying', reservation=reservation)
        self.assertEqual(cause, self.app.get(URL).json['nodes'][0]['cause'])
        self.assertEqual(cause, self.app.get(f'{URL}/{base.MAC}').json['cause'])

    def test_a_conductor_that_is_shutting_down_still_works_under_its_locks(self):
        self.make_node('deploying', reservation='conductor-a')
        self.manager.conductor.unregister()
        self.assertEqual([False], [n['stuck'] for n in self.app.get(URL).json['nodes']])

    def test_a_node_with_no_port_is_not_said_to_lack_a_lease(self):
        sight = kea_sight.Sight(has_all_leases=True)
        self.assertEqual((True, 0), sight.lease_since([base.MAC], 0))
        self.assertEqual((False, 0), sight.lease_since([], 0))

    def test_the_time_line_leaves_out_ironics_own_errors(self):
        node = self.make_node('available')
        for text, is_error in (('socat hunter2', True), ('took over', False)):
            conductor_utils.node_history_record(
                node, event=text, event_type='takeover', error=is_error
            )
        events = self.app.get(f'{URL}/{base.MAC}').json['events']
        self.assertEqual(['took over'], [each['text'] for each in events])

    def test_pages_follow_each_other_and_keep_the_filter(self):
        nodes = [self.waiting(age=number % 2 * 9999) for number in range(7)]
        for query, expected in (('', nodes), ('&stuck=true', nodes[1::2])):
            url, seen = f'{URL}?limit=2{query}', []
            while url:
                page = self.app.get(url).json
                self.assertLessEqual(len(page['nodes']), 2)
                seen += [each['node_uuid'] for each in page['nodes']]
                url = page.get('next')
            self.assertEqual([each.uuid for each in expected], seen)
        self.config(group='api', max_limit=3)
        self.assertEqual(3, len(self.app.get(f'{URL}?limit=9').json['nodes']))

    @ddt.data('limit=0', 'limit=x', 'marker=x', 'stuck=perhaps', 'colour=red')
    def test_a_bad_query(self, query):
        self.app.get(f'{URL}?{query}', status=400)

    def test_the_queries_do_not_grow_with_the_nodes(self):
        statements, engine = [], enginefacade.writer.get_engine()

        def count(connection, cursor, statement, *rest):
            statements.append(statement)

        def queries():
            statements.clear()
            survey.take()
            return len([each for each in statements if 'FROM' in each])

        sa.event.listen(engine, 'before_cursor_execute', count)
        self.addCleanup(sa.event.remove, engine, 'before_cursor_execute', count)
        for _ in range(2):
            for _ in range(10):
                self.waiting()
            self.assertEqual(4, queries())

    def test_with_history_off_both_reports_say_what_they_lack(self):
        self.config(group='conductor', node_history=False)
        self.make_node(power_state='power on')
        self.assertIn('node_history is off', self.text())
        self.patch(http_steps, 'files', lambda *_: self.fine())
        self.patch(http_steps, 'endpoint', self.fine)
        report = self.app.get(f'{URL}/{base.MAC}').json
        self.assertEqual((True, False), (report['ok'], report['complete']))
        self.assertIn('node_history is off', json.dumps(report))

    def fine(self):
        return steps_report.ok('fine')

    def writing(self, path, step='write_image'):
        self.count += 1
        return self.at_step(
            'wait call-back',
            step,
            mac=f'52:54:00:00:02:{self.count:02x}',
            instance_info={'image_url': path, 'kernel_append_params': 'pw=hunter2'},
            info={'agent_last_heartbeat': timeutils.utcnow().isoformat()},
        )

    def test_an_image_that_is_missing_is_named_without_its_secrets(self):
        _, url = self.serve(self.folder / 'store')
        (self.folder / 'store' / 'there').write_text('image')
        self.writing(f'{url}/there')
        for step in ('deploy', 'write_image', 'prepare_instance_boot'):
            self.writing(url.replace('//', '//me:hunter2@') + '/gone?sig=hunter2', step)
        report = self.app.get(URL)
        self.assertEqual(
            [None, 'image-unreachable', 'image-unreachable', None],
            [each['cause'] for each in report.json['nodes']],
        )
        self.assertIn('/gone?*** answers 404', self.text())
        self.assertNotIn('hunter2', report.text + self.text())

    def test_images_beyond_the_limit_are_counted(self):
        self.patch(image_sight, 'MAX_URLS', 1)
        _, url = self.serve(self.folder / 'store')
        for name in 'abc':
            self.writing(f'{url}/{name}')
        self.assertIn('Not seen: 2 image URLs beyond the first 1.', self.text())

    def test_names_stay_text_in_the_table_and_in_labels(self):
        name = 'a"\\\n\x1b[2J[red]'
        self.record(self.waiting(age=9999, name=name), name)
        text = self.text()
        self.assertNotIn('\x1b', text)
        self.assertEqual(3, text.count(r'a"\\\n\x1b[2J[red]'))
        samples = {
            (each.name, *each.labels.values()): each.value
            for family in parser.text_string_to_metric_families(metrics_view.as_text())
            for each in family.samples
        }
        self.assertEqual(1, samples['ironic_netboot_conductor_nodes', name])
        self.assertEqual(1, samples['ironic_netboot_stuck_nodes', 'no-request'])
        self.assertEqual(0, samples['ironic_netboot_nodes', 'leased'])

    def test_explain_has_no_quarrel_with_a_fast_track_deployment(self):
        node = self.writing(None)
        self.record(node, kind=None)
        report = self.app.get(f'{URL}/52:54:00:00:02:01').json
        self.assertEqual((True, None), (report['ok'], report['fix']))
        last = report['steps'][-1]
        self.assertEqual(('image', 'waiting'), (last['name'], last['status']))
