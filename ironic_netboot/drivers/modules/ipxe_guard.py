"""Makes a failed or stalled download in a node's script lead back to the API.

Ironic's script names one conductor and retries only that one. The API can name
another, so the machine has to ask it again.
"""

from collections.abc import Iterator
import functools
import re

from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import ipxe_dead_ends
from ironic_netboot.drivers.modules import ipxe_flow
from ironic_netboot.drivers.modules import ipxe_syntax
from ironic_netboot.drivers.modules import root_script
from ironic_netboot.drivers.modules.ipxe_syntax import Word

__all__: list[str] = []

# The label and the setting are those of boot.ipxe.j2.
_LABEL = 'netboot-download-failed'
_SETTING = 'netboot-on-failure'
# What differs between the scripts of two nodes: URLs and kernel arguments' values.
_PER_NODE = re.compile(r'(://|=(?![\w+.-]+://))([^\s$\\]+)')
_BLANK = '\0'


def guard(script: str) -> str:
    """Give downloads a time-out, and put a way back in the place of dead ends."""
    seconds = CONF.netboot.stall_timeout
    if not seconds:
        return script
    if _BLANK in script:
        guarded, has_dead_ends = _rewrite(script, seconds)
    else:
        guarded, has_dead_ends = _rewrite_by_shape(script, seconds)
    # The empty line ends a last line that has no line break, or a backslash.
    return f'{guarded}\n\n{root_script.way_back()}' if has_dead_ends else guarded


def _rewrite_by_shape(script: str, seconds: int) -> tuple[str, bool]:
    """Parse a template once, and not once for each node that it was rendered for.

    Each per-node value gives way to a number, the same for the same value. What is
    left is alike for all nodes, so its rewrite can be kept and filled in again.
    """
    numbers: dict[str, int] = {}
    pieces = _PER_NODE.split(script)
    pieces[2::3] = [
        f'{_BLANK}{numbers.setdefault(value, len(numbers))}{_BLANK}'
        for value in pieces[2::3]
    ]
    shape, has_dead_ends = _rewrite(''.join(pieces), seconds)
    values, pieces = list(numbers), shape.split(_BLANK)
    pieces[1::2] = [values[int(number)] for number in pieces[1::2]]
    return ''.join(pieces), has_dead_ends


@functools.lru_cache(maxsize=32)
def _rewrite(script: str, seconds: int) -> tuple[str, bool]:
    flow = ipxe_flow.Flow(script)
    dead_ends = ipxe_dead_ends.find(flow)
    edits = [*_time_outs(flow, seconds), *_ways_back(flow, dead_ends)]
    return ipxe_syntax.edit(script, edits), bool(dead_ends)


def _time_outs(flow: ipxe_flow.Flow, seconds: int) -> Iterator[Word]:
    # iPXE counts only the time without progress, so a slow download is not cut.
    for command in flow.reachable():
        if (
            command.verb in ipxe_syntax.TAKES_TIMEOUT
            and ipxe_dead_ends.urls_of(command)
            and not command.option('timeout')
        ):
            at = command.words[0].end
            yield Word(f' --timeout {seconds * 1000}', at, at)


def _ways_back(flow: ipxe_flow.Flow, dead_ends: set[int]) -> Iterator[Word]:
    for place in dead_ends:
        command = flow.commands[place]
        start, end = command.words[0].start, command.words[-1].end
        if command.operator != '&&':
            yield Word(f' || goto {_LABEL}', end, end)
            continue
        # In "iseq a b && kernel URL", a plain "||" would catch a false test too.
        # So the label is set only during the download. A "goto" without one fails
        # in silence, and the line goes on as after the false test.
        yield Word(f'set {_SETTING} {_LABEL} && ', start, start)
        yield Word(f' && clear {_SETTING} || goto ${{{_SETTING}}}', end, end)
