"""An unprivileged account on a node, with ``sudo neutron-rootwrap`` as packaged."""

from collections.abc import Sequence
import grp
import itertools
import pathlib
import pwd
import shutil
import sys
import sysconfig

from ironic_netboot.lab import process
from ironic_netboot.lab.neutron.node import Node

# The files that Neutron's wheel brings for /etc/neutron.
STOCK_ETC = pathlib.Path(sysconfig.get_path('data'), 'etc/neutron')


def _command(folder: pathlib.Path) -> str:
    program = process.require_program('neutron-rootwrap', 'neutron')
    return f'{program} {folder}/rootwrap.conf'


def configure(
    folder: pathlib.Path, filters: Sequence[pathlib.Path], path: Sequence[str]
) -> str:
    """Write rootwrap's files, with Neutron's filters too. Return the root helper."""
    filters_path = folder / 'rootwrap.d'
    shutil.rmtree(filters_path, ignore_errors=True)
    shutil.copytree(STOCK_ETC / 'rootwrap.d', filters_path)
    for each in filters:
        shutil.copy(each, filters_path)
    (folder / 'rootwrap.conf').write_text(
        f'[DEFAULT]\nfilters_path = {filters_path}\nexec_dirs = {",".join(path)}\n'
    )
    return f'{process.require_program("sudo", "sudo")} {_command(folder)}'


def _add_account(node: Node, user: str) -> tuple[int, int]:
    try:
        account = pwd.getpwnam(user)
    except KeyError:
        taken = {each.pw_uid for each in pwd.getpwall()}
        taken |= {each.gr_gid for each in grp.getgrall()}
        number = next(each for each in itertools.count(64000) if each not in taken)
        for path, line in (
            ('/etc/passwd', f'{user}:*:{number}:{number}::/nonexistent:/bin/false'),
            ('/etc/group', f'{user}:*:{number}:'),
        ):
            node.replace_file(path, f'{pathlib.Path(path).read_text()}{line}\n')
        return number, number
    return account.pw_uid, account.pw_gid


def admit(node: Node, folder: pathlib.Path, user: str) -> tuple[int, int]:
    """Set the user up on a node that has just booted. Return its user and group id."""
    rule = f'{user} ALL = (root) NOPASSWD: {_command(folder)} *'
    node.replace_file('/etc/sudoers', f'Defaults !fqdn, !syslog\n{rule}\n')
    source = pathlib.Path(__file__).parents[3]
    node.expose([pathlib.Path(sys.base_prefix), pathlib.Path(sys.prefix), source])
    return _add_account(node, user)
