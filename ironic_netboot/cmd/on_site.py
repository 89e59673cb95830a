"""What the commands that act on a running site have in common."""

import argparse
from collections.abc import Callable
from collections.abc import Iterator
import contextlib
import logging

from ironic_netboot.cmd import ironic_conf
from ironic_netboot.common import exception
from ironic_netboot.common import redact

__all__: list[str] = []


def seconds(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isascii() and text.isdigit() and 1 <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f'{text!r} is not a whole number from 1 to {most}'
            )
        return int(text)

    return parse


@contextlib.contextmanager
def connected(args: argparse.Namespace, needs_database: bool = False) -> Iterator[None]:
    """Import Ironic's modules only in here: they read options as they are imported."""
    # The command's own output says it all, and Ironic's lines are not masked.
    logging.disable()
    ironic_conf.load(args.config_sources)
    try:
        from ironic_netboot.diagnostics import command_process

        command_process.connect(needs_database)
        yield
    except (exception.NetbootError, BrokenPipeError):
        raise
    except Exception as error:
        # Ironic's own options are checked only as they are read.
        raise exception.NetbootError(
            f'cannot use this configuration: {redact.summary(error)}'
        ) from None
