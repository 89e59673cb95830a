"""Our reservations as an operator sees them: a line for each MAC and IP version."""

from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Sequence
import dataclasses

from ironic_netboot.kea.hostdb import reservations

__all__: list[str] = []


@dataclasses.dataclass(frozen=True)
class Line:
    mac: str
    node: str | None
    #: ``boot``, ``known``, ``silenced``, or ``altered`` by someone else.
    state: str
    #: None for a MAC that has no boot options.
    ip_version: int | None
    boot: reservations.Boot


def lines(
    listing: Iterable[reservations.Stored], versions: Sequence[int], node: str | None
) -> Iterator[Line]:
    """With ``node``, leave out the reservations of other nodes."""
    for stored in listing:
        found = stored.reservation
        if node not in (None, found.node):
            continue
        boots: dict[int | None, reservations.Boot] = {
            version: boot for version in versions if (boot := found.boot(version))
        }
        state = _state(stored, has_boot=bool(boots))
        for version, each in (boots or {None: reservations.Boot()}).items():
            yield Line(found.mac, found.node, state, version, each)


def _state(stored: reservations.Stored, has_boot: bool) -> str:
    if not stored.intact:
        return 'altered'
    if stored.reservation.silenced:
        return 'silenced'
    return 'boot' if has_boot else 'known'
