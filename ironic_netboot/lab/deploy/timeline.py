"""What happens on a site, as lines with the time."""

from collections.abc import Callable
import re
import time
from typing import Any

from ironic_netboot.lab.deploy import image
from ironic_netboot.lab.deploy import site

_FIELDS = (
    'provision_state,target_provision_state,reservation,last_error,'
    'deploy_step,clean_step,conductor'
)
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


def step_of(node: dict[str, Any]) -> str | None:
    return (node['deploy_step'] or node['clean_step'] or {}).get('step')


class Watcher:
    """Says what is new on the node, in its history, at its BMC and on its console."""

    def __init__(self, where: site.Site) -> None:
        self._site = where
        self._status = ''
        self._told: dict[str, int] = {}

    def look(self) -> dict[str, Any]:
        """Return the fields of the node that tell how far it has come."""
        where = self._site
        power = [
            f'BMC: {each.reset_type}, with boot device {each.boot_device}.'
            for each in where.server.power_requests()
        ]
        self._tell('power', power)
        console = _CONSOLE_LINES.findall(where.server.console())
        self._tell('console', [f'  | {line.strip()}' for line in console])
        node = where.api.request('GET', f'nodes/{where.node.uuid}?fields={_FIELDS}')
        status = f'{where.node.name} is in "{node["provision_state"]}"'
        status += f', at step {step_of(node)}' if step_of(node) else ''
        status += f', locked by {node["reservation"]}' if node['reservation'] else ''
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
