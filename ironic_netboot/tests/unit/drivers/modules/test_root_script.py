import ddt
from ironic.common import pxe_utils
from ironic.common import utils

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.tests.unit import base


@ddt.ddt
class RootScriptTest(base.TestCase):
    def setUp(self):
        super().setUp()
        self.config(group='pxe', ipxe_use_boot_config_api=True)

    def written(self, name='boot.ipxe'):
        pxe_utils.create_ipxe_boot_script()
        return (self.http_root / name).read_text()

    def served(self):
        return self.make_app().get('/v1/boot/boot.ipxe').text

    def use_template(self, text):
        (self.folder / 'site.ipxe').write_text(text)
        self.config(group='pxe', ipxe_boot_script=str(self.folder / 'site.ipxe'))

    def test_turned_off_it_is_ironics_byte_for_byte(self):
        self.written()
        self.config(group='pxe', ipxe_use_boot_config_api=False)
        stock = utils.render_template(
            CONF.pxe.ipxe_boot_script, {'ipxe_for_mac_uri': 'pxelinux.cfg/'}
        )
        self.assertEqual(stock, self.written())

    @ddt.data('http://api:6385', 'http://[2001:db8::1]:6385', 'http://vip/baremetal')
    def test_it_names_the_api(self, url):
        self.config(group='pxe', ipxe_config_api_root_url=url + '/')
        self.assertIn(f' {url}/v1/boot ', self.written())
        self.assertEqual(self.written(), self.served())
        self.assertEqual(0o644, (self.http_root / 'boot.ipxe').stat().st_mode & 0o777)

    def test_it_defaults_to_ironics_own_url(self):
        self.config(group='pxe', ipxe_config_api_root_url=None)
        self.config(
            group='service_catalog', endpoint_override='http://vip/baremetal/v1'
        )
        self.assertIn(' http://vip/baremetal/v1/boot ', self.written())

    def test_with_no_url_the_conductor_refuses_and_the_api_points_at_itself(self):
        self.config(group='pxe', ipxe_config_api_root_url=None)
        error = self.assertRaises(exception.InvalidConfiguration, self.written)
        self.assertIn('[pxe]ipxe_config_api_root_url', str(error))
        self.assertIn(' ../../v1/boot ', self.served())

    @ddt.data(
        ('inspector.ipxe', 'http://files:8080/inspector.ipxe'),
        ('pxelinux.cfg/default', 'http://files:8080/pxelinux.cfg/default'),
        ('http://other/$${mac}', 'http://other/${mac}'),
    )
    @ddt.unpack
    def test_the_fallback_is_absolute(self, configured, url):
        self.config(group='pxe', ipxe_fallback_script=configured)
        self.assertIn(f' {url} && exit 0', self.served())

    def test_a_relative_fallback_needs_a_base(self):
        self.config(group='pxe', ipxe_fallback_script='inspector.ipxe')
        self.config(group='deploy', http_url=None)
        error = self.assertRaises(exception.InvalidConfiguration, self.make_app)
        self.assertIn('[deploy]http_url', str(error))

    def test_an_operators_template_gets_the_url(self):
        self.use_template(
            '\ufeff\r\n#!ipxe\r\nchain {{ ipxe_config_api_root_url }}/x'
            ' || chain {{ ipxe_for_mac_uri }}y'
        )
        start = '#!ipxe\nchain http://api:6385/x || chain '
        self.assertEqual(start + 'pxelinux.cfg/y', self.written('site.ipxe'))
        self.assertEqual(start + 'http://files:8080/pxelinux.cfg/y', self.served())

    @ddt.data('#!ipxe\n{% if %}', 'chain x')
    def test_a_broken_template_is_named(self, text):
        self.use_template(text)
        error = self.assertRaises(exception.InvalidConfiguration, self.make_app)
        self.assertIn('[pxe]ipxe_boot_script', str(error))
