"""Which addresses belong to one conductor's host, and so fail with it."""

from collections.abc import Iterable
from collections.abc import Mapping
from concurrent import futures
import contextlib
import dataclasses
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


@dataclasses.dataclass(frozen=True)
class Host:
    """The names and addresses in one conductor's options."""

    own: set[str]
    #: Those of ``[pxe]tftp_server``, which may be shared. Empty if it is not known.
    tftp: set[str] = dataclasses.field(default_factory=set)

    @classmethod
    def resolved(cls, own: Iterable[str], tftp_server: str | None = None) -> 'Host':
        return cls(with_resolved(own), with_resolved(filter(None, [tftp_server])))


def by_conductor(hosts: Mapping[str, Host]) -> dict[str, set[str]]:
    """Return the addresses of each, with its TFTP server unless another runs that."""
    # With no second one to compare, a shared server would pass for one conductor's.
    if sum(bool(each.tftp) for each in hosts.values()) < 2:
        return {name: host.own for name, host in hosts.items()}
    taken = {each for host in hosts.values() for each in host.own}
    return {name: host.own | (host.tftp - taken) for name, host in hosts.items()}


def sole_owner(host: set[str], addresses: Mapping[str, set[str]]) -> str | None:
    """Return the conductor that alone has all of these addresses of a host."""
    owners = [[name for name in addresses if each in addresses[name]] for each in host]
    # An address that several conductors give as their own is one that they share.
    sole = {each[0] for each in owners if len(each) == 1}
    return sole.pop() if len(sole) == 1 and all(owners) else None


@functools.cache
def _api() -> rpcapi.BootConductorAPI:
    return rpcapi.BootConductorAPI('addresses')


def _ask(name: str) -> Host:
    facts = _api().describe_netboot_host(RequestContext(), _api().topic_of(name))
    # An older release does not tell its TFTP server.
    return Host.resolved(facts['addresses'], facts.get('tftp_server'))


class Inquiry:
    """Asks all conductors at once. ``result`` has those that have told by then."""

    def __init__(self, conductors: Iterable[str]) -> None:
        self._asked = {
            name: deadline.start(functools.partial(_ask, name)) for name in conductors
        }

    @property
    def pending(self) -> list[futures.Future[Host]]:
        return list(self._asked.values())

    def result(self) -> dict[str, Host]:
        return {
            name: each.result()
            for name, each in self._asked.items()
            if each.done() and not each.exception()
        }
