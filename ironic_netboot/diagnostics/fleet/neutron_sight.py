"""What Neutron shows of some ports, of their networks, and of those networks' DHCP."""

from collections.abc import Iterable
from collections.abc import Sequence
from concurrent import futures
import dataclasses
import time

from oslo_utils import uuidutils

from ironic_netboot.common import redact
from ironic_netboot.compat import neutron_client
from ironic_netboot.compat import vifs
from ironic_netboot.compat.neutron_client import Resource
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics.fleet.kea_sight import State

MAX_PORTS = 3000
MAX_NETWORKS = 32
# Their ids fit in a request line of 8 KiB, the limit of most proxies.
PORTS_PER_REQUEST = 150

_PORT_FIELDS = (
    *('network_id', 'mac_address', 'admin_state_up', 'status', 'fixed_ips'),
    *('extra_dhcp_opts', 'binding:vif_type'),
)
_NETWORK_FIELDS = ('name', 'admin_state_up')
_AGENT_FIELDS = ('host', 'alive', 'admin_state_up', 'agent_type')
#: Only these controllers answer bare metal, whose ports are external to OVN.
OVN_GATEWAY = 'OVN Controller Gateway agent'
_OVN_AGENTS = ('OVN Controller agent', OVN_GATEWAY)


def configured_networks() -> dict[str, str]:
    """Return the name or UUID in each of ``[neutron]cleaning_network`` and the like."""
    options = [f'{kind}_network' for kind in vifs.KINDS if kind != vifs.TENANT]
    return {each: CONF.neutron[each] for each in options if CONF.neutron[each]}


@dataclasses.dataclass(frozen=True)
class Network:
    id: str
    name: str
    is_enabled: bool
    #: By their ids.
    subnets: dict[str, Resource]
    #: The DHCP agents that it is scheduled to.
    agents: Sequence[Resource] = ()
    #: OVN's controllers, which answer DHCP themselves. Only if no agent is at work.
    ovn: Sequence[Resource] = ()
    #: Why its agents could not be listed.
    hidden_by: str | None = None

    @property
    def label(self) -> str:
        return redact.printable(self.name[:64]) or self.id

    @property
    def has_several_segments(self) -> bool:
        return len({each.get('segment_id') for each in self.subnets.values()}) > 1


@dataclasses.dataclass
class Sight:
    #: Why some or all was not seen.
    error: neutron_client.Unanswered | None = None
    has_answered: bool = False
    #: None for one that Neutron does not have. One that was not read has no entry.
    ports: dict[str, Resource | None] = dataclasses.field(default_factory=dict)
    networks: dict[str, Network] = dataclasses.field(default_factory=dict)
    #: The ids of the networks that each of ``configured_networks`` matches.
    configured: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @property
    def state(self) -> State:
        if self.has_answered:
            return State.UP
        is_down = isinstance(self.error, neutron_client.Unreachable)
        return State.DOWN if is_down else State.UNCHECKED

    @property
    def why_unread(self) -> str:
        if self.error:
            return f'Neutron could not be read: {self.error}'
        return f'only {MAX_PORTS} ports and {MAX_NETWORKS} networks are read'


def at_work(agents: Iterable[Resource]) -> list[Resource]:
    return [each for each in agents if each['alive'] and each['admin_state_up']]


class Inquiry:
    """Reads in the background, a request at a time. ``result`` takes what has come."""

    def __init__(self, port_ids: Sequence[str], seconds: float) -> None:
        # Before the clock starts: our own slowness is not Neutron's.
        neutron_client.load()
        self._sight = Sight()
        self._ovn: list[Resource] | None = None
        self._seconds, self._end = seconds, time.monotonic() + seconds
        ids = list(dict.fromkeys(port_ids))[:MAX_PORTS]
        self._reading = deadline.start(lambda: self._read(ids))

    @property
    def pending(self) -> list[futures.Future[None]]:
        return [self._reading]

    def result(self) -> Sight:
        error = (
            self._reading.exception()
            if self._reading.done()
            else neutron_client.Unreachable(neutron_client.TOO_SLOW)
        )
        if error and not isinstance(error, neutron_client.Unanswered):
            text = f'its answer is not understood: {error!r}'
            error = neutron_client.Unanswered(redact.summary(Exception(text)))
        seen = self._sight
        return Sight(
            error,  # type: ignore[arg-type]
            seen.has_answered,
            *(dict(seen.ports), dict(seen.networks), dict(seen.configured)),
        )

    def _list(
        self, path: str, fields: Sequence[str], **filters: Sequence[str]
    ) -> list[Resource]:
        found = []
        self._keep_time()
        for each in neutron_client.listing(path, fields, self._seconds, **filters):
            self._keep_time()
            found.append(each)
        self._sight.has_answered |= all(filters.values())
        return found

    def _keep_time(self) -> None:
        if time.monotonic() > self._end:
            raise neutron_client.Unreachable(neutron_client.TOO_SLOW)

    def _read(self, port_ids: list[str]) -> None:
        self._read_configured()
        for start in range(0, len(port_ids), PORTS_PER_REQUEST):
            batch = port_ids[start : start + PORTS_PER_REQUEST]
            ports = self._list('/ports', _PORT_FIELDS, id=batch)
            self._sight.ports |= dict.fromkeys(batch) | {p['id']: p for p in ports}
            new = {each['network_id'] for each in ports} - self._sight.networks.keys()
            ids = sorted(new)[: self._room]
            self._read_networks(self._list('/networks', _NETWORK_FIELDS, id=ids))
        if not self._sight.has_answered:
            # There was nothing to ask, and "up" must have been seen.
            self._list('/networks', (), id=[uuidutils.generate_uuid()])

    @property
    def _room(self) -> int:
        return MAX_NETWORKS - len(self._sight.networks)

    def _read_configured(self) -> None:
        wanted = configured_networks()
        values = sorted(set(wanted.values()))
        ids = list(filter(uuidutils.is_uuid_like, values))
        found = self._list('/networks', _NETWORK_FIELDS, id=ids)
        names = sorted(set(values) - {each['id'] for each in found})
        found += self._list('/networks', _NETWORK_FIELDS, name=names)
        self._sight.configured = {
            option: sorted({n['id'] for n in found if value in (n['id'], n['name'])})
            for option, value in wanted.items()
        }
        # Any tenant can give a network the same name, and Ironic then uses neither.
        sole = {each[0] for each in self._sight.configured.values() if len(each) == 1}
        self._read_networks(
            list({n['id']: n for n in found if n['id'] in sole}.values())
        )

    def _read_networks(self, networks: list[Resource]) -> None:
        fields = ('network_id', 'cidr', 'enable_dhcp', 'ip_version', 'segment_id')
        ids = [each['id'] for each in networks]
        subnets = self._list('/subnets', fields, network_id=ids)
        for each in networks:
            own = {s['id']: s for s in subnets if s['network_id'] == each['id']}
            network = Network(each['id'], each['name'], each['admin_state_up'], own)
            self._sight.networks[network.id] = self._with_agents(network)

    def _with_agents(self, network: Network) -> Network:
        agents, hidden_by = [], None
        try:
            # Not /agents, which is empty, and not refused, for all but an admin.
            agents = self._list(f'/networks/{network.id}/dhcp-agents', _AGENT_FIELDS)
        except neutron_client.Forbidden:
            hidden_by = "Neutron's policy denies get_dhcp-agents to the [neutron] user"
        except neutron_client.NoSuchRoute:
            hidden_by = "Neutron's back end schedules no DHCP agents"
        ovn = [] if at_work(agents) else self._ovn_controllers()
        return dataclasses.replace(network, agents=agents, ovn=ovn, hidden_by=hidden_by)

    def _ovn_controllers(self) -> list[Resource]:
        if self._ovn is None:
            try:
                self._ovn = self._list('/agents', _AGENT_FIELDS, agent_type=_OVN_AGENTS)
            except (neutron_client.Forbidden, neutron_client.NoSuchRoute):
                self._ovn = []
        return self._ovn
