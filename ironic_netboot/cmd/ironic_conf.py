"""The flags that name Ironic's configuration files."""

import argparse
from collections.abc import Sequence


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that fill ``config_sources``, in the order given."""
    parser.add_argument(
        '--config-file',
        dest='config_sources',
        action='append',
        default=[],
        type=lambda path: ('--config-file', path),
        metavar='FILE',
        help="Ironic's configuration; repeat it, and later files win",
    )
    parser.add_argument(
        '--config-dir',
        dest='config_sources',
        action='append',
        type=lambda path: ('--config-dir', path),
        metavar='DIR',
        help='a directory of *.conf files, read in the order of their names',
    )


def load(sources: Sequence[tuple[str, str]]) -> None:
    # They import Ironic, which is slow, and --help does not need it.
    from ironic_netboot.cmd import backend  # noqa: F401
    from ironic_netboot.conf import files

    files.load(sources)
