import pathlib
import unittest

import ddt
import ironic
import jinja2

from ironic_netboot.common import redact
from ironic_netboot.diagnostics import report
from ironic_netboot.drivers.modules import ipxe_downloads

_TEMPLATE = (
    pathlib.Path(ironic.__file__).parent / 'drivers/modules/ipxe_config.template'
)
_OPTIONS = {
    'ipxe_timeout': 5,
    'deployment_aki_path': 'http://h/agent-kernel',
    'deployment_ari_path': 'http://h/agent-ramdisk',
    'aki_path': 'http://h/kernel',
    'ari_path': 'http://h/ramdisk',
    'boot_from_volume': True,
    'username': 'me',
    'password': 'hunter2',
    'iscsi_boot_url': 'iscsi:h::3260:0:iqn.a',
}


@ddt.ddt
class DownloadsTest(unittest.TestCase):
    @ddt.data(
        ('deploy', ['http://h/agent-kernel', 'http://h/agent-ramdisk']),
        ('boot_ramdisk', ['http://h/kernel', 'http://h/ramdisk']),
        ('boot_iscsi', ['iscsi:h::3260:0:iqn.a']),
        ('boot_whole_disk', []),
    )
    @ddt.unpack
    def test_only_the_taken_branch_of_ironics_template(self, label, urls):
        script = jinja2.Template(_TEMPLATE.read_text()).render(pxe_options=_OPTIONS)
        found = ipxe_downloads.of_script(
            script.replace('goto deploy', f'goto {label}', 1)
        )
        self.assertEqual(urls, [each.url for each in found if each.needed])
        self.assertNotIn('hunter2', repr(found))

    @ddt.data(
        (':a\ngoto a', []),
        (
            '# kernel http://h/no\r\nkernel \\\r\n http://h/k\r\n',
            [('http://h/k', True)],
        ),
        ('set b http://h\nkernel ${b}/k && boot k', [('http://h/k', True)]),
        ('initrd -n x http://h/ca ||', [('http://h/ca', False)]),
        ('isset ${x} && goto b ||\nchain http://h/a\n:b', [('http://h/a', False)]),
    )
    @ddt.unpack
    def test_custom_scripts(self, script, expected):
        found = ipxe_downloads.of_script(f'#!ipxe\n{script}')
        self.assertEqual(expected, [(each.url, each.needed) for each in found])

    def test_a_setting_is_not_shown(self):
        [found] = ipxe_downloads.of_script('set key hunter2\nkernel http://h/${key}/k')
        self.assertEqual('http://h/${key}/k', found.shown)

    @ddt.data(
        ('http://me:p@ss/word@h/k', 'http://***@h/k'),
        ('http://me:what?@h/k', 'http://***'),
        ('https://h/k?sig=a@b', 'https://***'),
        ('https://h/k?token', 'https://h/k?***'),
        ('iscsi:me:pw@h::::iqn.a', 'iscsi:***@h::::iqn.a'),
    )
    @ddt.unpack
    def test_masking(self, url, shown):
        self.assertEqual(shown, redact.url(url))

    def test_a_terminal_gets_no_escapes(self):
        found = report.Report(steps={'files': report.ok('http://h/\x1b[2J')})
        self.assertIn(r'http://h/\x1b[2J', found.to_text())
