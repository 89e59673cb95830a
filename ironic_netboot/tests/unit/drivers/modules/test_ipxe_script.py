import unittest

import ddt
from hypothesis import given
from hypothesis import strategies as st

from ironic_netboot.drivers.modules import ipxe_script
from ironic_netboot.tests.unit import base

ROOT = 'http://[2001:db8::1]:8080'
BASE = f'{ROOT}/web/pxelinux.cfg/'


@ddt.ddt
class RebaseTest(unittest.TestCase):
    @ddt.data(
        ('initrd ../ca-bundle', f'initrd {ROOT}/web/ca-bundle'),
        ('initrd ca /etc/ca', f'initrd {BASE}ca /etc/ca'),
        ('kernel /k a=b ../c', f'kernel {ROOT}/k a=b ../c'),
        ('kernel //other/k', 'kernel http://other/k'),
        ('chain a?b=../c', f'chain {BASE}a?b=../c'),
        ('initrd -t 5 --name x ./a', f'initrd -t 5 --name x {BASE}a'),
        ('initrd --timeout=5 a', f'initrd --timeout=5 {BASE}a'),
        (':go initrd a || chain b\r\n', f':go initrd {BASE}a || chain {BASE}b\r\n'),
        ('initrd \\\n  a', f'initrd \\\n  {BASE}a'),
        ('# note\ninitrd a # b', f'# note\ninitrd {BASE}a # b'),
        ('chain ../${net0/mac}.ipxe', f'chain {ROOT}/web/${{net0/mac}}.ipxe'),
        ('chain ${mac:hexhyp}.ipxe', f'chain {BASE}${{mac:hexhyp}}.ipxe'),
        ('set d ../x\ninitrd ${d}/a', f'set d ../x\ninitrd {BASE}${{d}}/a'),
        ('set d /x\ninitrd ${d}/a', f'set d /x\ninitrd {ROOT}${{d}}/a'),
        ('sanboot --drive 0x80 a.iso', f'sanboot --drive 0x80 {BASE}a.iso'),
        ('console --picture a.png', f'console --picture {BASE}a.png'),
        ('kernel k\nimgverify k k.sig', f'kernel {BASE}k\nimgverify k {BASE}k.sig'),
        ('kernel k\nkernel k\nboot k', f'kernel {BASE}k\nkernel {BASE}k\nboot k'),
    )
    @ddt.unpack
    def test_relative_urls_become_absolute(self, script, expected):
        self.assertEqual(expected, ipxe_script.rebase(script, BASE))

    @ddt.data(
        'shim ^a',
        'shim -s ^a',
        'shim -t 5 --allow-pxe ^a',
        'fdt --timeout 5 ^a',
        'certstore -s name ^a',
        'imgset -k ^a setting',
        'sha256sum -s setting ^a ^b',
        'md5sum ^a',
        'imgverify -s name ^a ^b',
        'imgdecrypt -n name ^a ^b',
        'console -x 800 --picture=^a',
        'console -kp^a',
        'chain -at 5 ^a',
        'chain -t5 -- ^a',
        'sanboot -n ^a',
        'sanboot -kd 0x80 ^a',
    )
    def test_every_command_and_spelling(self, marked):
        rebased = ipxe_script.rebase(marked.replace('^', ''), BASE)
        self.assertEqual(marked.replace('^', BASE), rebased)

    @ddt.data(
        'goto b\n:a\nimgfetch ^x\nexit\n:b\nchain ^x',
        'iseq a b && goto b ||\nkernel ^x\nexit\n:b\nchain ^x',
        'imgfetch ^x || chain ^x',
        'imgfetch ^x\nimgfree x\nchain ^x',
        'sanhook ^x\nchain ^x',
        'goto a\n:b\nchain x\nexit\n:a\nimgfetch ^x\ngoto b',
        'imgfetch ^x\nimgfree y\nchain x',
        'imgextract ^x.gz\nchain x',
        'imgfetch ^x.gz\nimgextract x.gz',
        'imgmem -n x 1 2\nchain x',
    )
    def test_a_name_is_an_image_only_on_a_way_that_loads_it(self, marked):
        rebased = ipxe_script.rebase(marked.replace('^', ''), BASE)
        self.assertEqual(marked.replace('^', BASE), rebased)

    def test_the_machine_decides_if_it_depends_on_a_test(self):
        script = 'iseq a b && imgfetch x ||\n:go echo ; isset c && chain x'
        self.assertEqual(
            f'iseq a b && imgfetch {BASE}x ||\n:go echo ; '
            f'imgstat x && set netboot-file1 x || set netboot-file1 {BASE}x ; '
            'isset c && chain ${netboot-file1}',
            ipxe_script.rebase(script, BASE),
        )

    @ddt.data(
        'kernel http://a/k ../b',
        'sanhook --drive 0x80 iscsi:host::3260:0:iqn',
        'sanboot --no-describe || exit 0',
        'kernel  selinux=0 text || goto retry',
        'kernel no_kernel\ninitrd no_ramdisk',
        'imgfetch --name linux http://a/k\nboot linux',
        'imgfetch http://a/k?v=1\nimgargs k quiet\nimgselect k',
        'set u http://a\nchain ${u}/b',
        'set s http\nchain ${s}://a/b',
        'chain ${filename}',
        'echo initrd a\n# initrd a || initrd b',
    )
    def test_the_rest_stays(self, script):
        self.assertEqual(script, ipxe_script.rebase(script, BASE))

    @base.seeded
    @given(
        st.lists(
            st.sampled_from(
                [
                    *[
                        'kernel',
                        'initrd',
                        'set',
                        'boot',
                        'a',
                        '../b',
                        '${a}',
                        '${',
                        '//',
                        '-n',
                        '#',
                        '||',
                        '[',
                        '\\',
                    ],
                    ' ',
                    '\n',
                ]
            )
        ).map(''.join)
    )
    def test_any_script_keeps_its_words(self, script):
        rebased = ipxe_script.rebase(script, BASE)
        self.assertEqual(len(script.split()), len(rebased.split()))
        self.assertEqual(script.count('\n'), rebased.count('\n'))
