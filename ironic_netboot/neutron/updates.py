"""Bring a running Kea, and its leases, to a new configuration."""

from collections.abc import Mapping
import contextlib
from typing import NamedTuple

from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import config

_GLOBAL = {'subnet-id': 0}
_IN_MEMORY = {'operation-target': 'memory'}

# By the kind of identifier, and the identifier.
_Reservations = Mapping[tuple[str, str], Json]


class _Owner(NamedTuple):
    """Whose an address is."""

    subnet_id: int
    mac: str
    #: Its client may come with another MAC.
    client_id: str | None = None

    def holds(self, lease: leases.Lease) -> bool:
        if self.client_id and lease.subnet_id == infiniband.twin_id(self.subnet_id):
            return True
        return lease.subnet_id == self.subnet_id and lease.mac in (self.mac, None)


def _reservations(daemon: Json, version: int) -> dict[tuple[str, str], Json]:
    return {
        (kind, each[kind]): each
        for each in daemon['reservations']
        for kind in ('hw-address', config.CLIENT_ID[version])
        if kind in each
    }


def _owners(daemon: Json, version: int) -> dict[str, _Owner]:
    ids = (each['id'] for each in daemon[f'subnet{version}'])
    subnets = {config.subnet_class(each): each for each in ids}
    owners: dict[str, _Owner] = {}
    for (kind, identifier), each in _reservations(daemon, version).items():
        reserved = (
            [each['ip-address']] if version == 4 else each.get('ip-addresses', ())
        )
        for address in reserved:
            owners[address] = (
                _Owner(subnets[each['client-classes'][0]], identifier)
                if kind == 'hw-address'
                else owners[address]._replace(client_id=identifier)
            )
    return owners


def macs(daemon: Json) -> set[str]:
    return {
        each['hw-address'] for each in daemon['reservations'] if 'hw-address' in each
    }


def apply(daemon: control.Daemon, old: Json, new: Json, edits_hosts: bool) -> Json:
    """Return what the daemon now has: ``old`` itself if nothing had to change."""
    before, after = (_reservations(each, daemon.version) for each in (old, new))
    known, needed = (
        {each['name']: each for each in whole['client-classes']} for whole in (old, new)
    )
    of_ports = {name: new[name] for name in ('reservations', 'client-classes')}
    only_ports = old | of_ports == new and all(
        known[name] == needed[name] for name in known.keys() & needed.keys()
    )
    if only_ports and before == after and needed.keys() <= known.keys():
        return old
    if only_ports and edits_hosts:
        # A class comes before the reservations that name it, and goes after them.
        for name in (each for each in needed if each not in known):
            daemon.call('class-add', {'client-classes': [needed[name]]})
        _edit_hosts(daemon, before, after)
        for name in (each for each in reversed(known) if each not in needed):
            daemon.call('class-del', {'name': name})
    else:
        # Kea closes its sockets meanwhile, so clients have to ask again.
        daemon.config_set(new)
    were, are = (_owners(each, daemon.version) for each in (old, new))
    for address, _ in were.items() - are.items():
        _delete_lease(daemon, address)
    for address, owner in are.items() - were.items():
        _seed_lease(daemon, address, owner)
    return new


def _edit_hosts(
    daemon: control.Daemon, before: _Reservations, after: _Reservations
) -> None:
    for kind, identifier in before.keys() - after.keys():
        which = {'identifier-type': kind, 'identifier': identifier}
        daemon.call('reservation-del', which | _GLOBAL | _IN_MEMORY)
    for key, reservation in after.items():
        if before.get(key) != reservation:
            # Kea has one thread here, so no packet falls into the middle of an update.
            daemon.call(
                'reservation-update' if key in before else 'reservation-add',
                {'reservation': reservation | _GLOBAL} | _IN_MEMORY,
            )


def square_leases(
    daemon: control.Daemon, current: Json, inherited: Mapping[str, Json]
) -> None:
    """After a start: ports may have changed while the daemon was down.

    :param inherited: DHCPv6 leases that dnsmasq gave, by address.
    """
    owners = _owners(current, daemon.version)
    for lease in map(leases.Lease.from_kea, list(leases.scan(daemon))):
        owner = owners.get(address := str(lease.address))
        if owner and owner.holds(lease):
            del owners[address]
        else:
            _delete_lease(daemon, address)
    for address, owner in owners.items():
        if address in inherited:
            _add_lease(daemon, address, owner, inherited[address])
        else:
            _seed_lease(daemon, address, owner)


def _seed_lease(daemon: control.Daemon, address: str, owner: _Owner) -> None:
    """Kea refuses a rebooting client that got its lease from another server.

    The lease has expired, or Kea would ignore a renewal of the port's old address.
    """
    if daemon.version == 4 and not owner.client_id:
        _add_lease(daemon, address, owner, {'valid-lft': 1, 'expire': 2})


def _add_lease(daemon: control.Daemon, address: str, owner: _Owner, more: Json) -> None:
    lease = {'ip-address': address, 'hw-address': owner.mac}
    # Kea refuses this if the client has already leased the address.
    with contextlib.suppress(control.Rejected):
        daemon.call(
            f'lease{daemon.version}-add', lease | more | {'subnet-id': owner.subnet_id}
        )


def _delete_lease(daemon: control.Daemon, address: str) -> None:
    daemon.call(f'lease{daemon.version}-del', {'ip-address': address})
