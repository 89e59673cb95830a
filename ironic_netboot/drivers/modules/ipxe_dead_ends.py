"""Finds the downloads whose failure would leave a machine stuck.

A failed download is a *dead end* if the script can then boot nothing without
fetching the same URL again: it retries, powers off, opens a shell or gives up.
An optional file, a mirror and a fallback to the local disk are not dead ends.
"""

import collections
from collections.abc import Iterator
import re

from ironic_netboot.drivers.modules import ipxe_flow
from ironic_netboot.drivers.modules import ipxe_syntax

__all__: list[str] = []

_URL = re.compile(r'[A-Za-z][\w+.-]*://|\$\{')
_BOOTS = {*ipxe_syntax.RUNS, 'sanboot', 'autoboot'}


def urls_of(command: ipxe_syntax.Command) -> frozenset[str]:
    """iSCSI targets are not among them: no conductor serves those."""
    return frozenset(each.text for each in command.files if _URL.match(each.text))


def find(flow: ipxe_flow.Flow) -> set[int]:
    """Return the places of the dead ends."""
    if len(flow.commands) > ipxe_flow.MAX_COMMANDS:
        return set()
    return _Search(flow).run()


class _Search:
    """Follows the script with no failed download, then with one, and so on.

    The order matters for mirrors that fall back to each other: the first one may
    fail, and the dead end is the last one, which would start over.
    """

    def __init__(self, flow: ipxe_flow.Flow) -> None:
        self._flow = flow
        self._urls = [urls_of(each) for each in flow.commands]
        self._seen: set[int] = set()
        self._dead_ends: set[int] = set()

    def run(self) -> set[int]:
        flow = self._flow
        # Each entry: where a failure leads, and the URLs that have failed by then.
        pending = collections.deque([([0], frozenset[str]())])
        while pending:
            starts, failed = pending.popleft()
            reached = self._reach(starts, frozenset())
            new = [place for place in reached if place not in self._seen]
            self._seen.update(new)
            for place in filter(self._urls.__getitem__, new):
                now_failed = failed | self._urls[place]
                if self._has_way_on(place, now_failed):
                    pending.append((flow.on_failure(place), now_failed))
                else:
                    self._dead_ends.add(place)
            # Last, as it is the rarest way: what was booted may be a script that ends.
            boots = (place for place in new if flow.commands[place].verb in _BOOTS)
            pending += [(self._if_downloads_work(place), failed) for place in boots]
        return self._dead_ends

    def _if_downloads_work(self, place: int) -> list[int]:
        failure = [] if self._urls[place] else self._flow.on_failure(place)
        return self._flow.on_success(place) + failure

    def _has_way_on(self, place: int, failed: frozenset[str]) -> bool:
        # "chain optional.ipxe || exit" leaves to the next boot device by design.
        # "kernel URL || exit" does not: had it worked, it would have booted.
        success = self._reach(self._flow.on_success(place), frozenset())
        may_leave = any(map(self._leaves_well, success))
        for at in self._reach(self._flow.on_failure(place), failed):
            if self._boots(at, failed) or (may_leave and self._leaves_well(at)):
                return True
            if self._changes_one_of(at, self._urls[place]):
                return True
        return False

    def _reach(self, starts: list[int], failed: frozenset[str]) -> Iterator[int]:
        """Yield the places up to a boot, if only the URLs in ``failed`` fail."""

        def following(place: int) -> list[int]:
            if self._urls[place] & failed:
                return [] if place in self._dead_ends else self._flow.on_failure(place)
            return [] if self._boots(place, failed) else self._if_downloads_work(place)

        return ipxe_flow.walk(starts, following)

    def _boots(self, place: int, failed: frozenset[str]) -> bool:
        verb = self._flow.commands[place].verb
        return verb in _BOOTS and not self._urls[place] & failed

    def _leaves_well(self, place: int) -> bool:
        command = self._flow.commands[place]
        return command.verb == 'exit' and command.arguments in ([], ['0'])

    def _changes_one_of(self, place: int, urls: frozenset[str]) -> bool:
        """Does it give a setting in the URL a new value, such as the next mirror?"""
        command = self._flow.commands[place]
        is_new = command.verb == 'set' and place not in self._seen
        if not (command.arguments and (is_new or command.verb == 'inc')):
            return False
        name = command.arguments[0].partition(':')[0]
        return any(f'${{{name}{end}' in url for url in urls for end in '}:')
