"""Bring a running Kea, and its leases, to a new configuration."""

from collections.abc import Mapping
import contextlib
import dataclasses

from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import config

_GLOBAL = {'subnet-id': 0}
_IN_MEMORY = {'operation-target': 'memory'}


@dataclasses.dataclass(frozen=True)
class _Owner:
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
                else dataclasses.replace(owners[address], client_id=identifier)
            )
    return owners


def macs(daemon: Json) -> set[str]:
    return {
        each['hw-address'] for each in daemon['reservations'] if 'hw-address' in each
    }


def apply(daemon: control.Daemon, old: Json, new: Json, edits_hosts: bool) -> Json:
    """Return what the daemon now has, which may keep classes that nobody uses."""
    before, after = (_reservations(each, daemon.version) for each in (old, new))
    known = {each['name']: each for each in old['client-classes']}
    edited = old | {'reservations': new['reservations']}
    only_hosts = edited == new | {'client-classes': old['client-classes']} and all(
        known.get(each['name']) == each for each in new['client-classes']
    )
    if only_hosts and before == after:
        return old
    if only_hosts and edits_hosts:
        _edit_hosts(daemon, before, after)
        new = edited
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
    daemon: control.Daemon,
    before: Mapping[tuple[str, str], Json],
    after: Mapping[tuple[str, str], Json],
) -> None:
    for (kind, identifier), reservation in before.items():
        if after.get((kind, identifier)) != reservation:
            which = {'identifier-type': kind, 'identifier': identifier}
            daemon.call('reservation-del', which | _GLOBAL | _IN_MEMORY)
    for key, reservation in after.items():
        if before.get(key) != reservation:
            added = {'reservation': reservation | _GLOBAL}
            daemon.call('reservation-add', added | _IN_MEMORY)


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
