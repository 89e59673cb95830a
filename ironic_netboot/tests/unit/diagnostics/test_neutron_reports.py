"""When the reports look at Neutron, and at which nodes."""

import io
import json
from unittest import mock

import ddt
import fixtures
from ironic.common import neutron as ironic_neutron
from oslo_config import cfg
from oslo_utils import timeutils
import requests

from ironic_netboot.compat import neutron_client
from ironic_netboot.compat import neutron_seams
from ironic_netboot.diagnostics import explain
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.checks import kea
from ironic_netboot.diagnostics.checks import loaders
from ironic_netboot.diagnostics.checks import neutron
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.tests.unit import base

NO_AUTH = {'auth_type': 'none', 'endpoint_override': 'http://neutron.invalid/v2.0'}
PASSWORD = {
    'auth_type': 'password',
    'auth_url': 'http://keystone.invalid',
    'user_id': 'ironic',
    'password': 'secret',
}


class TestCase(base.TestCase):
    def setUp(self):
        super().setUp()
        self.config(group='dhcp', dhcp_provider='neutron')

    def set_up_neutron(self, options):
        # A plug-in's required options would stop the next test's set-up.
        group = cfg.CONF._groups['neutron']
        self.patch(group, '_opts', dict(group._opts))
        # Not config(): a plug-in's options are unknown until it is loaded.
        for name, value in options.items():
            variable = f'OS_NEUTRON__{name.upper()}'
            self.useFixture(fixtures.EnvironmentVariable(variable, value))


@ddt.ddt
class InUseTest(TestCase):
    @ddt.unpack
    @ddt.data(
        ({}, False),
        ({'auth_type': 'none'}, False),
        ({'auth_type': 'password'}, False),
        ({'auth_type': 'typo'}, False),
        (NO_AUTH, True),
        (PASSWORD, True),
    )
    def test_it_takes_the_provider_and_a_usable_section(self, options, expected):
        self.set_up_neutron(options)
        self.assertEqual(expected, neutron_site.is_in_use())
        self.config(group='dhcp', dhcp_provider='kea')
        self.assertFalse(neutron_site.is_in_use())

    def test_ironics_defaults_report_as_a_site_without_neutron(self):
        self.config(group='pxe', ipxe_use_boot_config_api=True)
        self.config(group='kea', tftp_server='192.0.2.7', config_files=[])
        self.make_node(script=None, network_interface='noop', power_state='power on')

        def reports():
            found = survey.take()
            return (
                (found.stuck, found.neutron, found.gaps),
                list(explain.Explainer().explain(base.MAC).steps),
                list(loaders._folders(loaders.boot.Firmware.BIOS, 'http-ipxe')),
                list(kea._on_this_host()),
            )

        by_default = reports()
        self.assertEqual(([], None), by_default[0][:2])
        for check in (neutron.networks, neutron.ports):
            [found] = check(mock.Mock())
            self.assertEqual((0, False), (found.code, found.is_seen))
        self.config(group='dhcp', dhcp_provider='none')
        self.assertEqual(reports(), by_default)


@ddt.ddt
class DueTest(TestCase):
    @ddt.unpack
    @ddt.data(
        ('clean wait', {}, 1),
        ('clean wait', {'cleaning_disable_ramdisk': True}, 0),
        ('wait call-back', {'agent_last_heartbeat': timeutils.utcnow().isoformat()}, 0),
    )
    def test_check_judges_only_nodes_that_must_boot(self, state, info, count):
        self.make_node(state, driver_internal_info=info, power_state='power on')
        self.assertEqual(count, len(neutron._read_site()[0]))


class ClientTest(TestCase):
    """The installed Ironic's own client, down to the socket."""

    def test_both_of_our_uses_work(self):
        port = {'id': 'vif', 'extra_dhcp_opts': [{'opt_name': '67'}]}
        link = {'rel': 'self', 'href': NO_AUTH['endpoint_override']}
        version = {'id': 'v2.0', 'status': 'CURRENT', 'links': [link]}
        body = json.dumps({'versions': [version], 'port': port, 'ports': [port]})

        def send(adapter, request, **_):
            reply = requests.Response()
            reply.status_code, reply.request, reply.url = 200, request, request.url
            reply.raw = io.BytesIO(body.encode())
            return reply

        self.set_up_neutron(NO_AUTH)
        self.patch(requests.adapters.HTTPAdapter, 'send', send)
        self.patch(ironic_neutron, '_NEUTRON_SESSION', None)
        self.patch(neutron_client, '_CONNECTION', neutron_client._Connection())
        self.assertEqual([port], list(neutron_client.listing('/ports', (), 1)))
        self.assertEqual(
            port['extra_dhcp_opts'], neutron_seams.port_options(self.context, 'vif')
        )
