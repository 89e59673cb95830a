"""The ways that a machine can take through an iPXE script."""

from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Iterator
from typing import TypeVar

from ironic_netboot.drivers.modules import ipxe_syntax

__all__: list[str] = []

#: Following the ways takes quadratic time, so a longer script is not followed.
MAX_COMMANDS = 2000

_NEVER_FAIL = {'', 'clear', 'echo', 'inc', 'set', 'sleep'}

State = TypeVar('State')


def walk(
    starts: Iterable[State], following: Callable[[State], Iterable[State]]
) -> Iterator[State]:
    """Yield every state that can be reached, once."""
    pending = list(dict.fromkeys(starts))
    seen = set(pending)
    for state in pending:
        yield state
        fresh = [each for each in dict.fromkeys(following(state)) if each not in seen]
        seen.update(fresh)
        pending += fresh


class Flow:
    """A script's commands in one list. A *place* is an index into that list."""

    def __init__(self, script: str) -> None:
        self.commands: list[ipxe_syntax.Command] = []
        self._labels: dict[str, int] = {}
        for line in ipxe_syntax.lines(script):
            if line.label is not None:
                self._labels.setdefault(line.label, len(self.commands))
            self.commands += line.commands
        # A script that runs off its end has ended well.
        self.commands.append(ipxe_syntax.Command('', [ipxe_syntax.Word('exit', 0, 0)]))
        self.end = len(self.commands) - 1

    def after(self, place: int, succeeded: bool) -> list[int]:
        """Return the place that runs next, or none if the script fails here.

        iPXE has no precedence: it skips each command whose operator does not fit
        the last result. A line whose last result is a failure ends the script.
        """
        skipped = '||' if succeeded else '&&'
        place += 1
        while self.commands[place].operator == skipped:
            place += 1
        return [place] if succeeded or self.commands[place].operator else []

    def on_success(self, place: int) -> list[int]:
        command = self.commands[place]
        if command.verb in ipxe_syntax.ENDS:
            return []
        if command.verb != 'goto':
            return self.after(place, True)
        known, variable, _ = ''.join(command.arguments[:1]).partition('${')
        if not variable:
            return [self._labels[known]] if known in self._labels else []
        return [at for label, at in self._labels.items() if label.startswith(known)]

    def on_failure(self, place: int) -> list[int]:
        command = self.commands[place]
        if command.verb in _NEVER_FAIL or command.verb in ipxe_syntax.ENDS:
            return []
        if command.verb == 'goto' and ''.join(command.arguments) in self._labels:
            return []
        return self.after(place, False)

    def reachable(self) -> list[ipxe_syntax.Command]:
        """Return the commands that can run, or all of a script that is too long."""
        if len(self.commands) > MAX_COMMANDS:
            return self.commands
        places = walk([0], lambda at: self.on_success(at) + self.on_failure(at))
        return [self.commands[place] for place in places]

    def list_start(self, place: int) -> int:
        """Return the offset in the text of the first command of a "&&" or "||" list."""
        first = place
        while self.commands[first].operator in ('&&', '||'):
            first -= 1
        joined = self.commands[first : place + 1]
        return next(each.words[0].start for each in joined if each.words)
