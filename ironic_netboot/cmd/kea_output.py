"""What the ``kea`` commands print: a table for people, or JSON for programs."""

from collections.abc import Sequence
import datetime
import json
import os
import sys
from typing import Any

import prettytable

from ironic_netboot.common import redact

Row = dict[str, Any]


def note(message: object) -> None:
    print(f'ironic-netboot: note: {redact.printable(str(message))}', file=sys.stderr)


def timestamp(seconds: int | None) -> str | None:
    if seconds is None:
        return None
    return f'{datetime.datetime.fromtimestamp(seconds, datetime.UTC):%FT%TZ}'


def show(rows: Sequence[Row], columns: Sequence[str], as_json: bool) -> None:
    """JSON has every key of the rows, and the table only ``columns``."""
    try:
        print(json.dumps(rows, indent=2) if as_json else _table(rows, columns))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as head, has enough. Python flushes again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _table(rows: Sequence[Row], columns: Sequence[str]) -> str:
    table = prettytable.PrettyTable(columns, align='l')
    for row in rows:
        table.add_row([_cell(row[column]) for column in columns])
    return table.get_string()


def _cell(value: object) -> str:
    if isinstance(value, list | tuple):
        value = ', '.join(map(str, value))
    text = '' if value is None else str(value)
    # Any DHCP client can choose its host name, terminal escapes included.
    return text if text.isprintable() else ascii(text)
