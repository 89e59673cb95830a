"""The operator's command, ``ironic-netboot``."""

import argparse
from collections.abc import Sequence
from importlib import metadata
import os
import sys
from typing import Any
from typing import NoReturn
import warnings

from ironic_netboot.cmd import check
from ironic_netboot.cmd import drain
from ironic_netboot.cmd import explain
from ironic_netboot.cmd import kea
from ironic_netboot.cmd import lab
from ironic_netboot.cmd import loaders
from ironic_netboot.cmd import status
from ironic_netboot.common import exception


class _Once(argparse.Action):
    """Stores a flag's value. argparse's own action drops all but the last."""

    _namespace: argparse.Namespace | None = None

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if namespace is self._namespace and values != getattr(namespace, self.dest):
            raise argparse.ArgumentError(self, 'takes one value, but is given two')
        self._namespace = namespace
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.register('action', None, _Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f'{self.prog}: error: {_one_line(message)}\n')


def _one_line(message: object) -> str:
    return ' '.join(str(message).split())


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog='ironic-netboot', description='Network boot for OpenStack Ironic.'
    )
    parser.add_argument(
        '--version', action='version', version=metadata.version('ironic-netboot')
    )
    commands = parser.add_subparsers(required=True, metavar='COMMAND')
    check.add_arguments(commands.add_parser('check', help='see if a site is ready'))
    explain.add_arguments(
        commands.add_parser('explain', help='say why a machine does not boot')
    )
    status.add_arguments(
        commands.add_parser('status', help='show where every machine stands')
    )
    drain.add_arguments(
        commands.add_parser('drain', help='empty a conductor for maintenance')
    )
    loaders.add_arguments(
        commands.add_parser('loaders', help='fill a folder with iPXE, shim and GRUB')
    )
    kea.add_arguments(commands.add_parser('kea', help='work with ISC Kea'))
    lab.add_arguments(
        commands.add_parser('lab', help='boot machines on a throw-away Ironic')
    )
    args = parser.parse_args(argv)
    if not sys.warnoptions:
        # An operator can do nothing about what libraries deprecate.
        warnings.simplefilter('ignore')
    try:
        return args.run(args)
    except exception.NetbootError as error:
        print(f'ironic-netboot: error: {_one_line(error)}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # A reader such as head has seen enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
