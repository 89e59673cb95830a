import pathlib
import re
import unittest

import ddt
from hypothesis import given
from hypothesis import strategies as st
import ironic
import jinja2

from ironic_netboot.drivers.modules import ipxe_flow
from ironic_netboot.drivers.modules import ipxe_guard
from ironic_netboot.drivers.modules import root_script
from ironic_netboot.tests import served
from ironic_netboot.tests.unit import base

_STOCK = jinja2.Template(
    pathlib.Path(ironic.__file__)
    .with_name('drivers')
    .joinpath('modules/ipxe_config.template')
    .read_text()
)
BACK = ' || goto netboot-download-failed'


def stock(label='deploy', folder='http://h/1', **options):
    options = {
        'ipxe_timeout': 0,
        'deployment_aki_path': f'{folder}/agent-kernel',
        'deployment_ari_path': f'{folder}/agent-ramdisk',
        'aki_path': f'{folder}/kernel',
        'ari_path': f'{folder}/ramdisk',
        'pxe_append_params': f'a=b ipa-api-url=http://api:6385 where={folder[-1]}',
        'iscsi_boot_url': 'iscsi:h::3260:0:iqn.a',
    } | options
    script = _STOCK.render(pxe_options=options)
    return script.replace('goto deploy', f'goto {label}', 1)


def leading_back(script):
    """Return the last part of each URL whose failure leads back to the API."""
    pattern = rf'://\S*/(\S+)(?: [^|&;\n]*)?{re.escape(BACK)}'
    return re.findall(pattern, ipxe_guard.guard(script))


@ddt.ddt
class GuardTest(unittest.TestCase):
    @ddt.data(
        ('deploy', {}, ['agent-kernel', 'agent-ramdisk']),
        ('deploy', {'ipxe_timeout': 60000}, ['agent-kernel', 'agent-ramdisk']),
        ('boot_ramdisk', {}, ['kernel', 'ramdisk']),
        ('boot_anaconda', {}, ['kernel', 'ramdisk']),
        ('boot_ramdisk', {'boot_iso_url': 'http://h/1/iso'}, ['iso']),
        ('boot_iscsi', {'boot_from_volume': True}, []),
        ('boot_whole_disk', {}, []),
    )
    @ddt.unpack
    def test_ironics_template(self, label, options, files):
        found = leading_back(stock(label, **options))
        # A kernel that returns falls into the next branch.
        self.assertEqual(files, found[:2])

    @ddt.data(
        'kernel http://h/k\nboot',
        'kernel http://h/k || shell\nboot',
        'kernel http://h/k || reboot\nboot',
        'kernel http://h/k || exit\nboot',
        'kernel http://h/k || goto nowhere\nboot',
        'kernel http://h/k || goto f\nboot\n:f\necho Failed\n',
        'kernel http://h/k && boot ||\npoweroff',
        ':a\nchain http://h/k || sleep 1\ngoto a',
        'chain http://h/k',
        ':a\r\nkernel \\\r\n http://h/k || goto a\r\nboot\r\n',
        ':a\nset d x\nkernel http://h/${d}/k || goto a\nboot',
        'choose it && goto ${it} || exit\n:linux\nchain http://h/k || exit 1',
        'certstore http://h/k\nboot',
    )
    def test_dead_ends(self, script):
        self.assertEqual(['k'], leading_back(script))

    @ddt.data(
        ('kernel http://h/k\ninitrd http://h/optional ||\nboot', ['k']),
        ('kernel http://h/k\ninitrd http://h/optional || echo None\nboot', ['k']),
        ('kernel http://h/k || kernel http://m/mirror\nboot', ['mirror']),
        (
            ':a\nkernel http://h/k || goto b\nboot\n'
            ':b\nkernel http://m/mirror || goto a\nboot',
            ['mirror'],
        ),
        ('kernel http://h/k || sanboot --drive 0x80\nboot', []),
        ('chain http://h/optional || exit 0', []),
        ('imgfetch http://h/beacon ||\nexit', []),
        (':a\ninc n\nchain http://h/${n} || goto a', []),
        ('set d a\n:a\nchain http://${d}/k || set d b\ngoto a', []),
        ('kernel http://h/k || goto b\nboot\n:b\nchoose it\ngoto ${it}\n:c boot', []),
    )
    @ddt.unpack
    def test_a_sites_alternatives_keep_their_meaning(self, script, files):
        self.assertEqual(files, leading_back(script))

    def test_a_false_test_is_not_a_failed_download(self):
        self.assertEqual(
            'iseq a b && set netboot-on-failure netboot-download-failed'
            ' && chain --timeout 10000 http://h/k && clear netboot-on-failure'
            ' || goto ${netboot-on-failure} || shell',
            ipxe_guard.guard('iseq a b && chain http://h/k || shell').splitlines()[0],
        )

    @ddt.data(
        ('initrd -n x http://h/a ||', 'initrd --timeout 10000 -n x http://h/a ||'),
        ('shim -s ${url} ||', 'shim --timeout 10000 -s ${url} ||'),
        ('chain http://h/a -t 5 ||', 'chain --timeout 10000 http://h/a -t 5 ||'),
        ('chain --timeout 0 http://h/a ||', None),
        ('chain --timeout=5 http://h/a ||', None),
        ('chain -at5 http://h/a ||', None),
        ('sanboot http://h/a ||', None),
        ('console --picture=http://h/a ||', None),
        ('boot loaded', None),
        ('goto b\n:a\nkernel http://h/not-taken\n:b\nboot', None),
        ('echo kernel http://h/a # kernel http://h/a', None),
    )
    @ddt.unpack
    def test_time_outs(self, script, expected):
        self.assertEqual(expected or script, ipxe_guard.guard(script))

    def test_a_template_is_parsed_once_for_all_nodes(self):
        ipxe_guard.guard(stock())
        before = ipxe_guard._rewrite.cache_info().misses
        script = stock(folder='http://other:8080/2')
        self.assertIn(
            '10000 http://other:8080/2/agent-kernel', ipxe_guard.guard(script)
        )
        self.assertEqual(before, ipxe_guard._rewrite.cache_info().misses)

    def test_a_huge_script_gets_only_time_outs(self):
        script = 'initrd http://h/a\n' * ipxe_flow.MAX_COMMANDS
        expected = script.replace('initrd', 'initrd --timeout 10000')
        self.assertEqual(expected, ipxe_guard.guard(script))

    @base.seeded
    @given(
        st.lists(
            st.sampled_from(
                [
                    *('kernel http://h/a', 'initrd http://h/b', 'chain http://h/a'),
                    *('console --picture=http://h/a', 'chain ${u}', 'set u http://h'),
                    *('goto a', ':a', 'boot', 'exit', 'iseq a b', 'x=y', '-t', '#'),
                    *('||', '&&', ';', '\n', '\n', '\\\n'),
                ]
            ),
            min_size=4,
        ).map(' '.join)
    )
    def test_any_script_only_gains_words(self, script):
        guarded, has_dead_ends = ipxe_guard._rewrite(script, 10)
        self.assertEqual(
            (guarded, has_dead_ends), ipxe_guard._rewrite_by_shape(script, 10)
        )
        words = iter(guarded.split())
        self.assertTrue(all(word in words for word in script.split()))
        self.assertEqual(script.count('\n'), guarded.count('\n'))


class ServedTest(base.ApiTestCase):
    def setUp(self):
        super().setUp()
        self.config(group='netboot', stall_timeout=10)
        self.script = stock(aki_path='no_kernel', ari_path='no_ramdisk')
        self.make_node(script=self.script)

    def test_the_script_ends_with_a_loop_over_the_api_hosts(self):
        self.config(group='netboot', extra_root_urls=['http://second'])
        text = self.app.get(base.URL).text
        self.assertEqual(self.script, served.as_on_disk(text))
        self.assertTrue(text.endswith(root_script.way_back()))
        hosts = re.findall(r'set netboot-url (\S+)/v1/boot', text)
        self.assertEqual(['http://api:6385', 'http://second'], hosts)

    def test_with_no_root_url_it_returns_to_the_host_that_served_it(self):
        self.config(group='pxe', ipxe_config_api_root_url=None)
        self.assertIn(' ../../../v1/boot ', self.app.get(base.URL).text)

    def test_turned_off(self):
        self.config(group='netboot', stall_timeout=0)
        self.assertEqual(self.script, self.app.get(base.URL).text)
