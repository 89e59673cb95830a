"""How each daemon is doing."""

from concurrent import futures
import dataclasses

from ironic_netboot.kea import control
from ironic_netboot.kea.control import pair_state
from ironic_netboot.kea.options import Json


@dataclasses.dataclass(frozen=True)
class Status:
    """Only ``url`` and ``problem`` are known of a daemon that does not answer."""

    url: str
    ip_version: int | None = None
    kea_version: str | None = None
    uptime: int | None = None
    subnets: int | None = None
    leases: int | None = None
    packets_received: int | None = None
    packets_dropped: int | None = None
    pair: pair_state.State | None = None
    problem: str | None = None


class SocketsClosed(Status):
    """The daemon takes commands, but hears no DHCP client."""


def survey(
    client: control.Client, versions: tuple[int, ...] = control.VERSIONS
) -> list[Status]:
    """Ask every URL at once, so that dead servers cost one time-out in all."""
    behind_urls = zip(*map(client.daemons, versions), strict=True)
    with futures.ThreadPoolExecutor() as pool:
        answers = pool.map(_of_url, behind_urls)
        found = [status for answer in answers for status in answer]
    if not found:
        names = ' or '.join(f'kea-dhcp{version}' for version in versions)
        raise control.NotServed(f'none of the URLs leads to a {names}')
    return found


def _of_url(daemons: tuple[control.Daemon, ...]) -> list[Status]:
    found = []
    for daemon in daemons:
        try:
            found.append(of_daemon(daemon))
        except control.NotServed:
            continue
        except control.ControlError as error:
            found.append(Status(daemon.url, daemon.version, problem=error.cause))
    if len(found) > 1 and found[0].problem and found[0].problem == found[1].problem:
        # Both IP versions failed alike, so the fault is the URL's. Report it once, and
        # with no version: which daemons are behind it is not known.
        return [Status(found[0].url, problem=found[0].problem)]
    return found


def of_daemon(daemon: control.Daemon) -> Status:
    status = daemon.call('status-get')
    config = daemon.config_get()
    subnets = control.subnets_of(config)
    ids = [*(each['id'] for each in subnets), *control.twins_of(config).values()]
    about = daemon.call('version-get').get('extended', '').split()
    assigned = 'assigned-addresses' if daemon.version == 4 else 'assigned-nas'
    pair = pair_state.State.of(status)
    closed = _socket_problem(status)
    kind = SocketsClosed if closed else Status
    return kind(
        url=daemon.url,
        ip_version=daemon.version,
        kea_version=about[0] if about else None,
        uptime=status['uptime'],
        subnets=len(subnets),
        leases=sum(daemon.statistic(f'subnet[{each}].{assigned}') or 0 for each in ids),
        packets_received=daemon.statistic(f'pkt{daemon.version}-received'),
        packets_dropped=daemon.statistic(f'pkt{daemon.version}-receive-drop'),
        pair=pair,
        problem=closed or _pair_problem(pair),
    )


def _socket_problem(status: Json) -> str | None:
    sockets = status.get('sockets', {})
    if sockets.get('status', 'ready') != 'ready':
        return f'its DHCP sockets are not open: {"; ".join(sockets.get("errors", []))}'
    return None


def _pair_problem(pair: pair_state.State | None) -> str | None:
    if pair and not pair.normal:
        return f'its state in the pair is {pair.state}'
    if pair and pair.partner == 'unavailable':
        return 'it has lost touch with its partner'
    return None
