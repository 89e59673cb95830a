"""Which addresses belong to one conductor's host, and so fail with it."""

from collections.abc import Iterable
from collections.abc import Mapping
from concurrent import futures
import contextlib
import functools
import socket

from ironic.common.context import RequestContext

from ironic_netboot.compat import rpcapi
from ironic_netboot.diagnostics import deadline

__all__: list[str] = []


def resolve(name: str) -> set[str]:
    with contextlib.suppress(OSError, ValueError):
        return {str(each[4][0]) for each in socket.getaddrinfo(name, None)}
    return {name}


def with_resolved(names: Iterable[str]) -> set[str]:
    return {each for name in names for each in (name.lower(), *resolve(name))}


def sole_owner(host: set[str], addresses: Mapping[str, set[str]]) -> str | None:
    """Return the conductor that alone has all of these addresses of a host."""
    owners = [[name for name in addresses if each in addresses[name]] for each in host]
    # An address that several conductors give as their own is one that they share.
    sole = {each[0] for each in owners if len(each) == 1}
    return sole.pop() if len(sole) == 1 and all(owners) else None


@functools.cache
def _api() -> rpcapi.BootConductorAPI:
    return rpcapi.BootConductorAPI('addresses')


def _ask(name: str) -> set[str]:
    facts = _api().describe_netboot_host(RequestContext(), _api().topic_of(name))
    return with_resolved(facts['addresses'])


class Inquiry:
    """Asks all conductors at once. ``result`` has those that have told by then."""

    def __init__(self, conductors: Iterable[str]) -> None:
        self._asked = {
            name: deadline.start(functools.partial(_ask, name)) for name in conductors
        }

    @property
    def pending(self) -> list[futures.Future[set[str]]]:
        return list(self._asked.values())

    def result(self) -> dict[str, set[str]]:
        return {
            name: each.result()
            for name, each in self._asked.items()
            if each.done() and not each.exception()
        }
