"""What happens on a site, as lines with the time."""

from collections.abc import Callable
import re
import time
from typing import NamedTuple

from ironic_netboot.lab.deploy import image
from ironic_netboot.lab.deploy import site

_PROGRESS = """
    SELECT provision_state, target_provision_state, reservation, last_error,
        COALESCE(JSON_VALUE(deploy_step, '$.step'), JSON_VALUE(clean_step, '$.step'))
    FROM nodes WHERE uuid = %s
"""
_CONSOLE_LINES = re.compile(
    r'^(?:Asking|The boot API|Trying|No response|This machine|https?://|The agent).*\n'
    r'|Starting ironic-python-agent.*\n|Posting collected data.*\n'
    r'|Lookup succeeded|error sending heartbeat|Image download failed'
    rf'|Image streamed onto device|Powering off system|{image.MARKER}',
    re.MULTILINE,
)


class Timeline:
    """Call it with a line of text. It keeps the line, and hands it to ``show``."""

    def __init__(self, show: Callable[[str], None] | None = None) -> None:
        self.lines: list[str] = []
        self._show = show
        self._started = time.monotonic()

    def __call__(self, text: str) -> None:
        self.lines.append(f'[{time.monotonic() - self._started:5.1f} s] {text}')
        if self._show:
            self._show(self.lines[-1])

    def __str__(self) -> str:
        return '\n'.join(self.lines)


class Progress(NamedTuple):
    """How far the node has come."""

    state: str
    target: str | None
    locked_by: str | None
    last_error: str | None
    step: str | None


class Watcher:
    """Says what is new on the node, in its history, at its BMC and on its console."""

    def __init__(self, where: site.Site) -> None:
        self._site = where
        self._database = where.enter_context(where.cluster.database.connect())
        self._status = ''
        self._told: dict[str, int] = {}

    def look(self) -> Progress:
        where = self._site
        power = [
            f'BMC: {each.reset_type}, with boot device {each.boot_device}.'
            for each in where.server.power_requests()
        ]
        self._tell('power', power)
        console = _CONSOLE_LINES.findall(where.server.console())
        self._tell('console', [f'  | {line.strip()}' for line in console])
        # Asking the API this often would slow down the hosts that are under test.
        with self._database.cursor() as cursor:
            cursor.execute(_PROGRESS, [where.node.uuid])
            node = Progress(*cursor.fetchone())
        status = f'{where.node.name} is in "{node.state}"'
        status += f', at step {node.step}' if node.step else ''
        status += f', locked by {node.locked_by}' if node.locked_by else ''
        if status != self._status:
            self._status = status
            where.say(f'{status}.')
            takeovers = where.api.takeovers(where.node)
            self._tell('history', [f'History: {event}.' for event in takeovers])
        return node

    def _tell(self, source: str, lines: list[str]) -> None:
        for line in lines[self._told.get(source, 0) :]:
            self._site.say(line)
        self._told[source] = len(lines)
