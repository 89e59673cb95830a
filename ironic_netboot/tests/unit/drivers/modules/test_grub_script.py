"""From the grub.cfg that Ironic wrote to the script that is served.

``firmware/test_grub.py`` has GRUB itself run such scripts.
"""

import re
import shlex
import unittest

import ddt
import hypothesis
from hypothesis import strategies

from ironic_netboot.drivers.modules import grub_script
from ironic_netboot.drivers.modules.script_file import InvalidScript
from ironic_netboot.tests.unit import base

HOLDER = '(http,holder:8080)'
MENU = """\
set default=deploy
set timeout=5

menuentry "other"  {
    linux other_kernel it's "broken
}

menuentry "deploy"  {
    linux n/kernel %s last=1
    initrd n/ramdisk
}
"""


def locate(path):
    if 'outside' in path:
        raise ValueError('that is outside')
    return f'{HOLDER}/{path.lstrip("/")}'


def convert(text, pasted=''):
    return grub_script.convert(text, locate, [pasted])


def kernel_line(text, pasted=''):
    [line] = re.findall(
        r'if ! linux (.*); then set netboot_broken', convert(text, pasted)
    )
    return line


def arguments(written):
    """GRUB's quotes are the shell's."""
    _, *found, last = shlex.split(kernel_line(MENU % written, written))
    assert last == 'last=1'
    return found


def urls(text):
    return [each.url for each in grub_script.downloads(convert(text))]


@ddt.ddt
class ArgumentTest(unittest.TestCase):
    @ddt.data(
        ('a="b c;$d #e"', ['a=b c;$d #e']),
        ('"a=b c"', ['a=b c']),
        ("a='b $net_default_mac'", ['a=b $net_default_mac']),
        ("a=it's b=it's", ["a=it's", "b=it's"]),
        ('a="open', ['a="open']),
        ('a={"b":"c"}', ['a={"b":"c"}']),
        ('ds=nocloud;s=http://h/?a&b', ['ds=nocloud;s=http://h/?a&b']),
        (r'ds=nocloud\;s=x', ['ds=nocloud;s=x']),
        (r'label=a\x20b', [r'label=a\x20b']),
        ('pw=$6$salt${hash}', ['pw=$6$salt${hash}']),
        ('a#b # c; d', ['a#b', '#', 'c;', 'd']),
        ('a;boot b; initrd }', ['a;boot', 'b;', 'initrd', '}']),
        ('a="b c"; echo hi; halt', ['a=b c;', 'echo', 'hi;', 'halt']),
        ('a=b\nhalt', ['a=b', 'halt']),
        ('e="f g",h b=x"c d"', ['e=f g,h', 'b=xc d']),
        ('a="" b=\t\tc=é', ['a=', 'b=', 'c=é']),
    )
    @ddt.unpack
    def test_it_stays_text(self, written, meant):
        self.assertEqual(meant, arguments(written))

    @base.seeded
    @hypothesis.given(
        strategies.lists(
            strategies.text(' ;$#&|<>{}*?()[]=!`~abé', min_size=1, max_size=12),
            max_size=5,
        )
    )
    def test_any_value_in_quotes_arrives_whole(self, values):
        written = ' '.join(f'k="{each}"' for each in values)
        self.assertEqual([f'k={each}' for each in values], arguments(written))

    @base.seeded
    @hypothesis.given(strategies.text(' \n;$#&{}\'"\\=ab', max_size=20))
    def test_no_argument_becomes_a_command(self, text):
        written = f'a{text}; boot'
        line = kernel_line(MENU % written, written)
        self.assertRegex(line, r"^(?:'[^']*'|\\'| )+$")
        self.assertTrue(line.endswith("'last=1'"), line)

    def test_the_machines_and_the_templates_variables_are_expanded(self):
        text = 'set own="a b"\nlinux k $own "q=${own}" m=$net_default_mac $other'
        self.assertEqual(
            f"'{HOLDER}/k' ${{own}} 'q='\"${{own}}\" 'm='${{net_default_mac}} '$other'",
            kernel_line(text),
        )

    @ddt.data('cmd="a b";', 'dir=c:\\')
    def test_the_last_on_its_line(self, written):
        text = f'linux k {written}\ninitrd r'
        last = shlex.split(kernel_line(text, written))[-1]
        self.assertEqual(written.replace('"', ''), last)
        self.assertIn('if ! initrd', convert(text, written))

    def test_a_templates_own_comment_and_semicolon(self):
        self.assertEqual(f"'{HOLDER}/k' 'a'", kernel_line('linux k a # nomodeset'))
        self.assertEqual(f"'{HOLDER}/k' 'a'", kernel_line('linux k a;\ninitrd r'))
        self.assertEqual(f"'{HOLDER}/k' 'a;'", kernel_line('linux k a;\n', pasted='a;'))


@ddt.ddt
class TemplateTest(unittest.TestCase):
    @ddt.data(
        'linux k\ninitrd r\nboot\n',
        'linux k a=b; sleep 1; initrd r',
        'menuentry x { linuxefi /k a; initrdefi /r; }',
        'menuentry x {\nlinux k\ninitrd r\n}\nmenuentry y {\nlinux y\n}',
        'menuentry x {\nlinux x\n}\nmenuentry y\n{\nlinux k\ninitrd r\n}\ndefault=1',
        'set default="my id"\nmenuentry --class a T --id "my id" {\n'
        'linux k\ninitrd r\n}',
        "default=b\nsubmenu a { menuentry c { halt; }; }\nmenuentry 'T' --id=b {\n"
        'linux (tftp)/k \\\n a\ninitrd ($root)/r\n}',
        'if [ "$grub_cpu" = arm64 ]; then linux k a; fi\ninitrd r # "',
        'set root=(http,holder:8080)\nlinux /k\ninitrd (http,holder:8080)/r',
    )
    def test_it_loads_the_default_entrys_files(self, text):
        self.assertEqual(['http://holder:8080/k', 'http://holder:8080/r'], urls(text))
        self.assertNotIn('menuentry', convert(text))

    def test_a_templates_function_is_not_put_inside_ours(self):
        script = convert('function f { if true; then true; fi; }\nf\nlinux k')
        self.assertIn('fi\n}\nfunction netboot_entry {\n', script)
        self.assertIn('\n  f\n', script)

    def test_several_ramdisks(self):
        self.assertEqual(
            ['http://holder:8080/k', 'tftp://other/a', 'http://holder:8080/b'],
            urls('linux k\ninitrd (tftp,other)/a b'),
        )

    def test_as_an_editor_on_windows_saves_it(self):
        text = MENU % 'a'
        saved = '\ufeff' + text.replace('\n', ' \r\n\r\n').rstrip()
        self.assertEqual(convert(text), convert(saved))

    @ddt.data('linux chain.c32 mbr:(( DISK_IDENTIFIER ))', 'exit 1')
    def test_an_entry_for_the_disk(self, line):
        script = convert(f'menuentry x {{\n{line}\n}}')
        self.assertIn('set netboot_answer=disk', script)
        self.assertNotIn(line.split()[0], script)

    def test_a_templates_own_way_to_the_disk_is_kept(self):
        script = convert('search --set=root --file /a.efi\nchainloader /a.efi')
        self.assertIn('if ! chainloader /a.efi;', script)

    def test_conductors_agree_on_the_kernel_that_is_loaded(self):
        def mark(written):
            return re.search(r'netboot_kernel=(\w+)', convert(MENU % written))[1]

        self.assertEqual(mark('a boot_server=one'), mark('a boot_server=two'))
        self.assertNotEqual(mark('a'), mark('b'))

    @ddt.data(
        ('', 'loads no kernel'),
        ('default=boot_iscsi\nmenuentry a {\nlinux k\n}', "no menu entry 'boot_iscsi'"),
        ('default=$saved\nmenuentry a {\nlinux k\n}', 'line 1 leaves the default'),
        (
            '\nif true; then\nmenuentry a {\nlinux k\n}\nfi',
            'line 3 has a menu entry in',
        ),
        ('submenu a {\nlinux k\n}', 'line 1 makes a submenu'),
        ('menuentry a {\nlinux k\n', 'line 1 begins a block that does not end'),
        ('menuentry a\nlinux k', 'that has no "{"'),
        ('linux k\nfi', 'line 2 has a "fi" that ends no block'),
        ('echo "open\nlinux k', 'line 1 has a quote that is not closed'),
        ('configfile other.cfg', '"configfile", which could end at a prompt'),
        ('if linux k; then boot; fi', '"linux" as a condition'),
        ('linux', 'without a file'),
        ('linux $prefix/k', 'only the machine knows'),
        ('linux (http,$net_default_server)/k', 'only the machine knows'),
        ('search --file /k\nlinux /k', 'only the machine knows'),
        ('if true; then set root=http,a; fi\nlinux /k', 'only the machine knows'),
        ('if true; then\nfunction f { true; }\nfi', 'function inside a block'),
        ('linux outside', "names 'outside', but that is outside"),
        ('linux k a\nb=1 c=2', 'line 2 is no command'),
        ('linux k \x00', 'control character'),
        ('linux k ' + 'a="b ' * 2000, 'over the limit of 8000'),
        ('if true; then\n' * 17, 'nested over the limit of 16'),
    )
    @ddt.unpack
    def test_what_cannot_be_served(self, text, cause):
        with self.assertRaises(InvalidScript) as caught:
            convert(text)
        self.assertIn(cause, str(caught.exception))

    @base.seeded
    @hypothesis.given(
        strategies.lists(
            strategies.sampled_from(
                [
                    'linux',
                    'initrd',
                    'menuentry',
                    'k',
                    '{',
                    '}',
                    ';',
                    '\n',
                    '"',
                    "'",
                    '\\',
                    '#',
                    '$',
                    'if',
                    'then',
                    'fi',
                    '(',
                    ')',
                    'set',
                    'a=b',
                    'default=0',
                    'boot',
                    'chainloader',
                    ' ',
                    ' ',
                    ' ',
                ]
            )
        )
    )
    def test_any_text_is_served_or_refused(self, pieces):
        try:
            script = convert(''.join(pieces))
        except InvalidScript:
            return
        self.assertTrue(script.endswith('}\nnetboot_entry\n'))
