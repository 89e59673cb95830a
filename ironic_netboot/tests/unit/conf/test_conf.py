import os
import subprocess
import unittest
from unittest import mock

import ddt

from ironic_netboot import conf
from ironic_netboot.common import exception
from ironic_netboot.conf import types
from ironic_netboot.lab import process
from ironic_netboot.tests.unit import base


@ddt.ddt
class OptionsTest(base.TestCase):
    def set_variable(self, name, value):
        group, option = name.lower().removeprefix('os_').split('__')
        self.enterContext(mock.patch.dict(os.environ, {name: value}))
        conf.CONF.clear_override(option, group)

    def test_variables_set_options(self):
        self.set_variable('OS_NETBOOT__EXTRA_STATES', 'active, clean hold')
        self.set_variable('OS_NETBOOT__ALLOWED_NETWORKS', '192.0.2.0/24,2001:db8::/32')
        conf.validate()
        self.assertEqual(['active', 'clean hold'], conf.CONF.netboot.extra_states)
        self.assertEqual(
            ['192.0.2.0/24', '2001:db8::/32'],
            [str(network) for network in conf.CONF.netboot.allowed_networks],
        )

    @ddt.data(
        ('OS_NETBOOT__EXTRA_STATES', 'activ', '[netboot]extra_states'),
        ('OS_NETBOOT__ALLOWED_NETWORKS', '192.0.2.1/24', '[netboot]allowed_networks'),
        ('OS_NETBOOT__TRUSTED_PROXIES', 'proxy', '[netboot]trusted_proxies'),
        ('OS_API__RESTRICT_BOOT_CONFIG', 'perhaps', '[api]restrict_boot_config'),
        (
            'OS_PXE__IPXE_CONFIG_API_ROOT_URL',
            'api:6385',
            '[pxe]ipxe_config_api_root_url',
        ),
    )
    @ddt.unpack
    def test_a_wrong_value_stops_the_api_by_name(self, variable, value, option):
        self.set_variable(variable, value)
        error = self.assertRaises(exception.InvalidConfiguration, self.make_app)
        self.assertIn(option, str(error))
        self.assertIn(value, str(error))

    def test_a_password_in_a_url_is_not_repeated(self):
        self.set_variable('OS_PXE__IPXE_CONFIG_API_ROOT_URL', 'http://me:hunter2@api')
        error = self.assertRaises(exception.InvalidConfiguration, conf.validate)
        self.assertNotIn('hunter2', str(error))


@ddt.ddt
class RootURLTest(unittest.TestCase):
    @ddt.data(
        ('http://vip/baremetal/', 'http://vip/baremetal'),
        ('http://vip/baremetal/v1/', 'http://vip/baremetal'),
        ('https://[2001:db8::1]:6385', 'https://[2001:db8::1]:6385'),
    )
    @ddt.unpack
    def test_accepted(self, text, expected):
        self.assertEqual(expected, types.parse_root_url(text))

    @ddt.data(
        'http://2001:db8::1:6385',
        'ftp://vip',
        'http://',
        'http://vip:99999',
        'http://vip/a b',
        'http://vip/${x}',
        'http://vip/?a',
        'http://vip\nreboot',
    )
    def test_refused(self, text):
        self.assertRaises(ValueError, types.parse_root_url, text)


class GeneratorsTest(unittest.TestCase):
    def generate(self, program):
        command = [process.find_program(program), '--namespace', 'ironic_netboot']
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)

    def test_sample_configuration(self):
        sample = self.generate('oslo-config-generator')
        for _, opts in conf.list_opts():
            for opt in opts:
                self.assertIn(f'\n#{opt.name} =', sample)

    def test_sample_policy(self):
        self.assertIn(
            '"baremetal:boot:get_config": "is_public_api:True"',
            self.generate('oslopolicy-sample-generator'),
        )
