"""Add a subnet to every running server, and to its configuration file."""

from collections.abc import Callable
import dataclasses
import ipaddress

import tenacity

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import config
from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.control import pair_state
from ironic_netboot.kea.options import Json

# Seconds for a pair to find together again after one of it was reconfigured.
_REJOIN_TIMEOUT = 90


@dataclasses.dataclass(frozen=True)
class Outcome:
    url: str
    subnet_id: int
    #: The command that added the subnet, or None if the server had it already.
    command: str | None
    saved_to: str


@dataclasses.dataclass(frozen=True)
class Request:
    subnet: addresses.Subnet
    #: None for a subnet behind a relay.
    interface: str | None = None
    dns_servers: tuple[addresses.Address, ...] = ()

    def __post_init__(self) -> None:
        if self.interface is not None:
            config.check_interface(self.interface)
        config.check_fixed(self.dns_servers, [self.subnet])

    def check_router(self) -> None:
        """Refuse an IPv4 subnet behind a relay that names no router."""
        relayed = self.interface is None
        if self.subnet.network.version == 4 and relayed and not self.subnet.routers:
            raise exception.InvalidConfiguration(
                'a subnet behind a relay needs --router, or its clients could not '
                'leave it; for one that Kea is on, give --interface'
            )

    def entry(self, running: Json) -> Json:
        membership = ha.Membership.of(running)
        owners = membership.pool_owners if membership else ()
        return config.subnet_entry(
            self.subnet, self.interface, owners, self.dns_servers
        )


def add(
    client: control.Client,
    request: Request,
    check_database: Callable[[], object] | None = None,
) -> list[Outcome]:
    """Change no server until all have agreed. Repeating it finishes a broken run.

    :param check_database: Raises if the host database is down. ``config-test``
        does not notice that, but ``config-set`` does, and leaves Kea deaf.
    """
    daemons = client.retrying(lambda: _check_all(client, request, check_database))
    outcomes: list[Outcome] = []
    for daemon in daemons:
        try:
            outcomes.append(_add_to(client, daemon, request))
        except exception.NetbootError as error:
            done = ', '.join(each.url for each in outcomes)
            progress = f'the subnet is on {done} already: ' if done else ''
            raise type(error)(
                f'{error}; {progress}mend that and run the command again'
            ) from None
    return outcomes


def _check_all(
    client: control.Client,
    request: Request,
    check_database: Callable[[], object] | None,
) -> list[control.Daemon]:
    version = request.subnet.network.version
    configs = {}
    for daemon in client.daemons(version):
        try:
            configs[daemon] = daemon.config_get()
        except control.NotServed:
            continue
    if not configs:
        raise control.NotServed(f'none of the URLs leads to a kea-dhcp{version}')
    _check_whole_pairs(configs)
    for daemon, running in configs.items():
        if wanted := _with_subnet(daemon, running, request):
            daemon.config_test(wanted)
            if check_database and _would_reopen_database(daemon, running):
                check_database()
    for daemon in configs:
        # A server that cannot save would lose the subnet at its next start.
        daemon.config_write()
    return list(configs)


def _would_reopen_database(daemon: control.Daemon, running: Json) -> bool:
    if not running.get('hosts-databases'):
        return False
    return f'subnet{daemon.version}-add' not in daemon.call('list-commands')


def _check_whole_pairs(configs: dict[control.Daemon, Json]) -> None:
    members = {
        daemon: membership
        for daemon, running in configs.items()
        if (membership := ha.Membership.of(running))
    }
    reached = {each.this for each in members.values()}
    for daemon, membership in members.items():
        if missing := [name for name in membership.names if name not in reached]:
            raise exception.InvalidConfiguration(
                f'{daemon} is paired with {", ".join(missing)}, which needs the '
                'subnet too, but none of the URLs leads there'
            )


def _with_subnet(
    daemon: control.Daemon, running: Json, request: Request
) -> Json | None:
    """Return the new configuration, or None if the subnet is there already."""
    key = f'subnet{daemon.version}'
    network = request.subnet.network
    entry = request.entry(running)
    others = control.subnets_of(running)
    if _essence(entry) in map(_essence, others):
        return None
    # config-test passes most of these, overlapping subnets included.
    faults = [_clash(entry, other) for other in others]
    faults += [_deafness(running, request), _leased_server(running, request)]
    if fault := next(filter(None, faults), None):
        raise exception.InvalidConfiguration(
            f'cannot add {network} to {daemon}: {fault}'
        )
    return running | {key: [*running.get(key, []), *_additions(running, entry)]}


def _additions(running: Json, entry: Json) -> list[Json]:
    """The twin comes first: a server that has the subnet counts as done."""
    if (
        infiniband.is_served(running)
        and infiniband.can_have_twin(entry)
        and entry['id'] not in control.twins_of(running)
    ):
        return [infiniband.twin(entry), entry]
    return [entry]


def _network(entry: Json) -> addresses.Network:
    return ipaddress.ip_network(entry['subnet'], strict=False)


def _clash(entry: Json, other: Json) -> str | None:
    if _network(other) == _network(entry):
        return 'it has that subnet with other settings'
    if _network(other).overlaps(_network(entry)):
        return f'it overlaps subnet {other["subnet"]}'
    if other['id'] == entry['id']:
        return f'subnet {other["subnet"]} has its id, {entry["id"]}'
    return None


def _deafness(running: Json, request: Request) -> str | None:
    """Say why the daemon would hear no client of the new subnet, if that is so."""
    heard = running['interfaces-config']['interfaces']
    if request.interface:
        if not {'*', request.interface} & {each.partition('/')[0] for each in heard}:
            return f'it does not listen on {request.interface}'
    elif request.subnet.network.version == 6 and not any('/' in each for each in heard):
        return 'it listens on no global address, so it hears no IPv6 relay'
    return None


def _leased_server(running: Json, request: Request) -> str | None:
    for holder in (running, *running.get('client-classes', [])):
        if server := holder.get('next-server'):
            for pool in request.subnet.pools:
                if ipaddress.ip_address(server) in pool:
                    return f'pool {pool} holds {server}, its TFTP server'
    return None


def _essence(entry: Json) -> object:
    """Return what must be equal for two subnets to count as the same.

    ``config-get`` adds defaults and spells values its own way, so whole entries differ.
    """
    options = {
        each.get('name'): each.get('data', '').replace(' ', '')
        for each in entry.get('option-data', [])
    }
    pools = {addresses.Pool.from_kea(each['pool']) for each in entry.get('pools', [])}
    return entry['id'], _network(entry), entry.get('interface') or None, pools, options


def _add_to(
    client: control.Client, daemon: control.Daemon, request: Request
) -> Outcome:
    # An attempt reads first, so one whose answer was lost is not made twice.
    command = client.retrying(lambda: _apply(daemon, request))
    saved_to = client.retrying(daemon.config_write)
    if _with_subnet(daemon, client.retrying(daemon.config_get), request):
        raise control.Rejected(
            f'{daemon} lost the subnet at once: something else is configuring it'
        )
    subnet_id = config.subnet_id(request.subnet.network)
    return Outcome(daemon.url, subnet_id, command, saved_to)


def _apply(daemon: control.Daemon, request: Request) -> str | None:
    running = daemon.config_get()
    wanted = _with_subnet(daemon, running, request)
    if wanted is None:
        return None
    key = f'subnet{daemon.version}'
    try:
        for entry in _additions(running, request.entry(running)):
            daemon.call(f'{key}-add', {key: [entry]})
    except control.Unsupported:
        _replace(daemon, running, wanted)
        return 'config-set'
    return f'{key}-add'


def _replace(daemon: control.Daemon, running: Json, wanted: Json) -> None:
    before = pair_state.ask(daemon)
    try:
        daemon.config_set(wanted)
    except control.Rejected as error:
        # config-test opens no database or socket, so this can still happen, and
        # then Kea serves nobody until it is given a configuration that works.
        try:
            daemon.call('config-set', {f'Dhcp{daemon.version}': running})
        except control.ControlError:
            raise control.Rejected(
                f'{error}; it did not take its old configuration back either, and '
                'may serve no client until it is restarted'
            ) from None
        raise
    if before and before.normal:
        _wait_for_pair(daemon)


def _wait_for_pair(daemon: control.Daemon) -> None:
    """Wait until the server is back in its pair, which ``config-set`` took it out of.

    Otherwise both servers could be out of service at once.
    """
    try:
        tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda state: state and not state.normal),
            stop=tenacity.stop_after_delay(_REJOIN_TIMEOUT),
            wait=tenacity.wait_fixed(0.25),
        )(pair_state.ask, daemon)
    except tenacity.RetryError:
        raise control.Rejected(
            f'{daemon} has not rejoined its pair after {_REJOIN_TIMEOUT} s'
        ) from None
