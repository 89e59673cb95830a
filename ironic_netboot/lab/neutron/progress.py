"""What a DHCP agent has done, read from its debug log. It tells nobody else."""

from collections.abc import Iterable
import re

LOG_FORMAT = '%(asctime)s.%(msecs)03d %(thread)d %(levelname)s %(name)s %(message)s'
LOGGER = 'neutron.agent.dhcp.agent'

_LINE = re.compile(rf'^\S+ \S+ (\d+) [A-Z]+ {re.escape(LOGGER)} (.*)', re.MULTILINE)
_UUID = re.compile(r'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}')
# Neutron 26 announces an event only by its handler's name.
_BEGINS = re.compile(
    r'Starting processing update|Synchronizing state|\S+ method _\w+ called with'
)


def has_taken_up(log: str, handler: str, uuids: Iterable[str]) -> bool:
    """Whether a handler, such as ``_port_create``, has been called for each UUID."""
    calls = [text for _, text in _LINE.findall(log) if f'{handler} called with' in text]
    return set(_UUID.findall(' '.join(calls))).issuperset(uuids)


def is_idle(log: str) -> bool:
    """Whether every event and every resync that began in the log has ended."""
    busy = set()
    resync_due = False
    for thread, text in _LINE.findall(log):
        if text.startswith('Resync event has been scheduled'):
            resync_due = True
        elif text.startswith(('Pending events', 'Synchronizing state complete')):
            busy.discard(thread)
        elif _BEGINS.match(text):
            busy.add(thread)
            resync_due = resync_due and not text.startswith('Synchronizing')
    return not busy and not resync_due
