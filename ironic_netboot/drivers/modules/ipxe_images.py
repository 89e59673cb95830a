"""Tells the name of a loaded image from a relative URL: both are a bare word.

iPXE looks for an image of that name first, and downloads only if it has none.
"""

from collections.abc import Iterator
import posixpath

from ironic_netboot.drivers.modules import ipxe_flow
from ironic_netboot.drivers.modules import ipxe_syntax

__all__: list[str] = []

_TAKE_ONLY_URLS = ipxe_syntax.DOWNLOADS | ipxe_syntax.ATTACHES
_ALWAYS_KEEP = ipxe_syntax.DOWNLOADS | ipxe_syntax.SELECTS | {'imgargs', 'imgmem'}
_UNPACK = {'imgextract', 'imgdecrypt'}


def _loads(command: ipxe_syntax.Command) -> Iterator[tuple[str, bool]]:
    """Yield the name of each image that it loads, and whether it surely stays."""
    if command.verb in ipxe_syntax.ATTACHES:
        return
    names = [posixpath.basename(each.text.partition('?')[0]) for each in command.files]
    given = command.option('name')
    if command.verb in _UNPACK and names:
        yield (given.text if given else posixpath.splitext(names[0])[0]), True
    elif given:
        names = [given.text]
    for number, name in enumerate(names):
        verified = command.verb == 'imgverify' and number == 0
        yield name, verified or command.verb in _ALWAYS_KEEP


class Images:
    """Which images a script has loaded by the time that it reaches a command."""

    def __init__(self, flow: ipxe_flow.Flow) -> None:
        self._flow = flow
        #: For each name, the places that load it, and whether it surely stays.
        self._loaders: dict[str, dict[int, bool]] = {}
        for place, command in enumerate(flow.commands):
            for name, stays in _loads(command):
                self._loaders.setdefault(name, {}).setdefault(place, stays)

    def is_loaded(self, name: str, place: int) -> bool | None:
        """Return None if that depends on the way that the machine took."""
        commands = self._flow.commands
        verb = commands[place].verb
        if verb in _TAKE_ONLY_URLS or name not in self._loaders:
            return False
        if len(commands) > ipxe_flow.MAX_COMMANDS:
            return False if len(self._loaders[name]) == 1 else None
        # A second "kernel k" is another branch or another try, with the same URL.
        loaders = {
            at: stays
            for at, stays in self._loaders[name].items()
            if commands[at].verb != verb
            or name not in (each.text for each in commands[at].files)
        }
        if not loaders:
            return False

        def following(state: tuple[int, bool]) -> Iterator[tuple[int, bool]]:
            at, loaded = state
            command, afterwards = commands[at], {loaded}
            if at in loaders:
                afterwards = {True} if loaders[at] else {True, False}
            elif command.verb == 'imgfree' and name in (command.arguments or [name]):
                afterwards = {False}
            for to in self._flow.on_success(at):
                yield from ((to, each) for each in afterwards)
            for to in self._flow.on_failure(at):
                yield to, loaded
                # A command can also fail after its download, as "chain" does.
                if at in loaders and command.verb not in ipxe_syntax.DOWNLOADS:
                    yield to, True

        states = ipxe_flow.walk([(0, False)], following)
        found = {loaded for at, loaded in states if at == place}
        # No way leads here if it is empty, and then the word may stay as it is.
        return None if len(found) == 2 else found != {False}
