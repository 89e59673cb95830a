from unittest import mock
from urllib import parse

import ddt
from hypothesis import given
from hypothesis import strategies as st
from ironic.common import rpc
from ironic.conductor import manager as ironic_manager
from ironic.drivers.modules import fake

from ironic_netboot.compat import database
from ironic_netboot.tests.unit import base

WAIT_STATES = [
    'inspect wait',
    'clean wait',
    'wait call-back',
    'rescue wait',
    'service wait',
]


@ddt.ddt
class FindingTest(base.ApiTestCase):
    def setUp(self):
        super().setUp()
        self.node = self.make_node()

    @ddt.data(
        '52:54:00:ab:cd:01',
        '52-54-00-ab-cd-01',
        '52:54:00:AB:CD:01',
        '52%3A54%3A00%3Aab%3Acd%3A01',
        '525400abcd01',
        '52-54-00-03-00-ab-cd-01',
        '80:00:02:08:fe:80:00:00:00:00:00:00:52:54:00:03:00:ab:cd:01',
    )
    def test_any_spelling(self, mac):
        response = self.app.get(f'/v1/boot/{mac}/boot.ipxe')
        self.assertEqual(base.SCRIPT, response.text)
        self.assertEqual('text/plain', response.content_type)
        self.assertEqual('no-store', response.headers['Cache-Control'])

    def test_any_port(self):
        self.add_port(self.node, '52:54:00:ab:cd:02')
        self.assertEqual(
            base.SCRIPT, self.app.get('/v1/boot/525400abcd02/boot.ipxe').text
        )

    def test_head(self):
        response = self.app.head(base.URL)
        self.assertEqual(
            (b'', len(base.SCRIPT)), (response.body, response.content_length)
        )
        self.assert_refused('no-script', f'/v1/boot/{base.MAC}/other', method='HEAD')

    @ddt.data(
        {'X-OpenStack-Ironic-API-Version': '99.banana'},
        {'OpenStack-API-Version': 'baremetal 0.0'},
        {'Accept': 'application/json'},
        {'Range': 'bytes=2-5'},
    )
    def test_headers_and_queries_change_nothing(self, headers):
        response = self.app.get(base.URL + '?mac=1&name=%ff', headers=headers)
        self.assertEqual(base.SCRIPT, response.text)

    def test_health(self):
        self.assertEqual('OK\n', self.app.get('/v1/boot/health').text)
        self.enterContext(mock.patch.object(database, 'read', side_effect=OSError))
        self.app.get('/v1/boot/health', status=503)

    def test_under_a_prefix(self):
        response = self.app.get(base.URL, extra_environ={'SCRIPT_NAME': '/baremetal'})
        self.assertEqual(base.SCRIPT, response.text)

    @ddt.data('52:54:00:00:00:99', '00-02-c9-03-00-0a-0b-0c', '00' * 20)
    def test_unknown_mac(self, mac):
        self.assert_refused('unknown-mac', f'/v1/boot/{mac}/boot.ipxe')

    @ddt.data(
        '',
        '/',
        f'/{base.MAC}',
        f'/{base.MAC}/',
        f'/{base.MAC}/boot.ipxe/',
        f'/{base.MAC}/..',
        f'/{base.MAC}/../../../etc/passwd',
        f'/{base.MAC}/boot.ipxe%00',
        f'/{base.MAC}/boot.ipxe%0aforged%20line',
        f'/{base.MAC}/%ff%fe',
        f'/{base.MAC}/{"a" * 5000}',
        '/not-a-mac/boot.ipxe',
        f'/get_config/{base.MAC}/boot.ipxe',
        '/__class__/_route',
    )
    def test_bad_paths(self, rest):
        line = self.assert_refused('bad-request', '/v1/boot' + rest)
        self.assertLess(len(line), 300)

    @ddt.data('POST', 'PUT', 'DELETE', 'OPTIONS')
    def test_other_methods(self, method):
        self.assert_refused('bad-request', method=method)

    def test_any_path_is_a_404_with_one_log_line(self):
        segment = st.binary(max_size=12) | st.sampled_from(
            [b'..', b'', b'_route', b'index', b'525400abcd01', b'config', b'\n']
        )

        @base.seeded
        @given(st.lists(segment, max_size=4))
        def check(segments):
            self.log.reset_output()
            path = '/v1/boot/' + parse.quote(b'/'.join(segments))
            self.assertEqual(b'Not Found\n', self.app.get(path, status=404).body)
            [line] = self.log.output.splitlines()
            self.assertRegex(line, r'\((bad-request|no-script|unknown-mac)\)')

        check()


@ddt.ddt
class StateGateTest(base.ApiTestCase):
    @ddt.data(*WAIT_STATES)
    def test_wait_states(self, state):
        self.make_node(state)
        self.assertEqual(base.SCRIPT, self.app.get(base.URL).text)

    @ddt.data('enroll', 'manageable', 'available', 'active', 'clean failed', 'rescue')
    def test_other_states(self, state):
        self.make_node(state)
        self.assertIn(f'"{state}"', self.assert_refused('state'))

    def test_extra_states(self):
        self.config(group='netboot', extra_states=['active'])
        node = self.make_node('active')
        self.assertEqual(base.SCRIPT, self.app.get(base.URL).text)
        self.set_state(node, 'clean hold')
        self.assert_refused('state')

    @ddt.data('active', 'clean hold', 'deploy failed')
    def test_unrestricted(self, state):
        self.config(group='api', restrict_boot_config=False)
        self.make_node(state)
        self.assertEqual(base.SCRIPT, self.app.get(base.URL).text)


@ddt.ddt
class ScriptTest(base.ApiTestCase):
    @ddt.data('ipxe', 'http-ipxe')
    def test_it_goes_out_unchanged(self, interface):
        script = '#!ipxe\r\necho caf\u00e9 \t\r\n\r\n'
        self.make_node(script=script, boot_interface=interface)
        self.assertEqual(script.encode(), self.app.get(base.URL).body)

    @ddt.data('\ufeff', '\n', '\ufeff\r\n \r\n')
    def test_it_begins_with_the_magic_line(self, junk):
        self.make_node(script=junk + base.SCRIPT)
        self.assertEqual(base.SCRIPT, self.app.get(base.URL).text)

    def test_relative_urls_lead_to_the_holder(self):
        self.make_node(script='#!ipxe\ninitrd ../ca-bundle\n')
        self.assertEqual(
            '#!ipxe\ninitrd http://files:8080/ca-bundle\n', self.app.get(base.URL).text
        )

    @ddt.data(
        ('#!ipxeset x 1\n', 'first line'),
        ('#!ipxe', 'first line'),
        ('', 'empty'),
        (b'#!ipxe\n\xff', 'UTF-8'),
    )
    @ddt.unpack
    def test_what_is_no_script_is_not_served(self, script, cause):
        node = self.make_node(script=script)
        line = self.assert_refused('invalid-script')
        self.assertIn(str(self.script_path(node)), line)
        self.assertIn(cause, line)

    def test_size_limit(self):
        largest = '#!ipxe\n'.ljust(1024 * 1024, '#')
        node = self.make_node(script=largest)
        self.assertEqual(largest, self.app.get(base.URL).text)
        self.write_script(node, largest + '#')
        self.assertIn('limit', self.assert_refused('invalid-script'))

    def test_missing_file(self):
        node = self.make_node(script=None)
        self.assertIn(str(self.script_path(node)), self.assert_refused('no-script'))

    def test_an_interface_without_the_method(self):
        self.make_node(boot_interface='fake')
        self.assertIn('get_boot_config', self.assert_refused('no-script'))

    def third_party(self, **behaviour):
        self.make_node(script=None, boot_interface='fake')
        return self.enterContext(
            mock.patch.object(fake.FakeBoot, 'get_boot_config', **behaviour)
        )

    def test_a_third_party_interface(self):
        method = self.third_party(return_value='menuentry')
        self.assertEqual(
            'menuentry', self.app.get(f'/v1/boot/{base.MAC}/grub.cfg').text
        )
        self.assertEqual('grub.cfg', method.call_args.args[1])
        self.assert_refused('invalid-script')

    @ddt.data(None, '', ['x'])
    def test_a_third_party_interface_with_no_usable_text(self, content):
        self.third_party(return_value=content)
        self.assert_refused('invalid-script', f'/v1/boot/{base.MAC}/other.cfg')

    def test_a_third_party_interface_that_crashes(self):
        self.third_party(side_effect=ZeroDivisionError('oops\nmore'))
        self.assertIn('oops', self.assert_refused('conductor', retry=True))

    def test_a_conductor_without_the_plug_in(self):
        self.make_node()
        rpc.GLOBAL_MANAGER = ironic_manager.ConductorManager('conductor-a')
        self.assertIn(
            'without the plug-in', self.assert_refused('conductor', retry=True)
        )
