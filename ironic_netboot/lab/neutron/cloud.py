"""Neutron with its DHCP agents, and the changes that a tenant makes."""

from collections.abc import Iterable
from collections.abc import Sequence
import contextlib
import ipaddress
import itertools
import pathlib
import tempfile
from typing import Any
from typing import Self

from ironic_netboot.common import exception
from ironic_netboot.lab import host as ini
from ironic_netboot.lab import keystone
from ironic_netboot.lab.neutron import server
from ironic_netboot.lab.neutron import wire
from ironic_netboot.lab.neutron.agent import DNSMASQ
from ironic_netboot.lab.neutron.agent import Agent
from ironic_netboot.lab.neutron.api import Api
from ironic_netboot.lab.neutron.api import Resource

# With Neutron's default, ports get no dns_name.
DNS_DOMAIN = 'lab.example.'

# Agents hear of a port's update only if one of these has changed.
_DHCP_FIELDS = ('fixed_ips', 'mac_address', 'extra_dhcp_opts', 'dns_name')
_BULK_SIZE = 100


class Cloud:
    """Enter it inside ``network.private_namespace`` only.

    A change returns once every running agent that it concerns has applied it.
    To go on without waiting, make it through ``api``.
    """

    def __init__(
        self,
        settings: ini.Settings | None = None,
        identity: keystone.Keystone | None = None,
    ) -> None:
        """The settings are those of the server's neutron.conf.

        With ``identity``, its catalog gets a second API, at ``public_url``, which
        wants a token. ``api`` never does.
        """
        self._identity = identity
        self._settings = ini.merge(
            {'DEFAULT': {'dns_domain': DNS_DOMAIN, 'agent_down_time': 75}},
            settings or {},
        )
        self._vlans = itertools.count(100)
        self.agents: dict[str, Agent] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            # Not $TMPDIR: the paths of sockets in it must fit in 107 bytes.
            folder = tempfile.TemporaryDirectory(prefix='n-', dir='/tmp')
            self.folder = pathlib.Path(stack.enter_context(folder))
            self.folder.chmod(0o755)
            private = self.folder / 'server'
            private.mkdir(mode=0o700)
            self._server = stack.enter_context(
                server.run(private, self._settings, self._identity)
            )
            self.public_url = self._server.public_url
            self.api = Api(self._server.url)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    def add_agent(
        self,
        host: str,
        driver: str = DNSMASQ,
        settings: ini.Settings | None = None,
        wait: bool = True,
        **options: Any,
    ) -> Agent:
        """Start an agent. ``Agent`` has the further options."""
        shared = {
            'transport_url': self._server.transport_url,
            'dns_domain': self._settings['DEFAULT']['dns_domain'],
        }
        # The interval is also each report's timeout, so it is no shorter than needed.
        down_time = int(str(self._settings['DEFAULT']['agent_down_time']))
        reports = {'report_interval': max(1, down_time // 3)}
        merged = ini.merge({'DEFAULT': shared, 'agent': reports}, settings or {})
        agent = self.agents[host] = Agent(
            self.folder, host, self.api, merged, **options
        )
        self._stack.callback(agent.kill_host)
        agent.start(driver, wait=wait)
        return agent

    def _marks(self) -> dict[str, int]:
        return {host: a.mark() for host, a in self.agents.items() if a.running}

    def _wait(
        self,
        marks: dict[str, int],
        hosts: Iterable[str],
        handler: str,
        *resources: Resource,
    ) -> None:
        concerned = marks.keys() & set(hosts)
        uuids = [each['id'] for each in resources]
        for host in concerned:
            self.agents[host].wait_applied(handler, uuids, marks[host])
        # One agent's new DHCP port is an event for the others.
        for host in concerned if len(concerned) > 1 else ():
            self.agents[host].wait_idle(marks[host])

    def create_network(self, kind: str = 'vlan', **fields: Any) -> Resource:
        """Make a vlan, flat or vxlan network. The last is bound over a VLAN."""
        provider = {'provider:network_type': kind}
        if kind != 'vxlan':
            provider['provider:physical_network'] = server.PHYSICAL_NETWORKS[0]
        network = self.api.create('network', **provider | fields)
        wire.add_bridge(self.segments(network)[0]['id'])
        return network

    def create_routed_network(
        self, *layout: tuple[Sequence[str], Sequence[str]]
    ) -> tuple[Resource, list[Resource]]:
        """Return a network and its VLAN segments, one for each (hosts, CIDRs)."""
        # Agents must find all subnets at once: on a VLAN segment, the server
        # refuses to add an address to an agent's port, and DHCP then stays down.
        network = self.create_network(admin_state_up=False)
        segments = self.segments(network)
        segments += [self.create_segment(network) for _ in layout[1:]]
        for segment, (hosts, cidrs) in zip(segments, layout, strict=True):
            self.map_segment(segment, hosts)
            for cidr in cidrs:
                self.create_subnet(network, cidr, segment)
        return self.update_network(network, admin_state_up=True), segments

    def update_network(self, network: Resource, **fields: Any) -> Resource:
        marks = self._marks()
        updated = self.api.update('network', network['id'], **fields)
        self._wait(marks, self.api.hosts_of(network['id']), '_network_update', network)
        return updated

    def delete_network(self, network: Resource) -> None:
        """Delete it with its ports and subnets."""
        for port in self.api.find('port', network_id=network['id']):
            if port['device_owner'] != 'network:dhcp':
                self.api.delete('port', port['id'])
        marks = self._marks()
        self.api.delete('network', network['id'])
        self._wait(marks, self.agents, '_network_delete', network)

    def segments(self, network: Resource) -> list[Resource]:
        """Return a network's segments but the dynamic ones, oldest first."""
        query = (
            'SELECT id FROM networksegments '
            'WHERE network_id = %s AND NOT is_dynamic ORDER BY segment_index'
        )
        rows = self.execute(query, network['id'])
        return [self.api.show('segment', uuid) for [uuid] in rows]

    def create_segment(
        self, network: Resource, hosts: Iterable[str] = (), **fields: Any
    ) -> Resource:
        """Add a VLAN on the next physical network, which ``hosts`` are cabled to."""
        defaults = {
            'network_type': 'vlan',
            'physical_network': server.PHYSICAL_NETWORKS[len(self.segments(network))],
            'segmentation_id': next(self._vlans),
        }
        segment = self.api.create(
            'segment', network_id=network['id'], **defaults | fields
        )
        wire.add_bridge(segment['id'])
        self.map_segment(segment, hosts)
        return segment

    def map_segment(self, segment: Resource, hosts: Iterable[str]) -> None:
        """Cable hosts to a segment. Do it before the segment gets a subnet."""
        # The API cannot: Neutron learns it from layer 2 agents, and the lab has none.
        query = 'INSERT INTO segmenthostmappings (segment_id, host) VALUES (%s, %s)'
        for host in hosts:
            self.execute(query, segment['id'], host)

    def execute(self, query: str, *values: str) -> Sequence[Sequence[Any]]:
        """Run SQL on Neutron's database, for what its API cannot do."""
        with self._server.database.connect() as database, database.cursor() as cursor:
            cursor.execute(query, values)
            return cursor.fetchall()

    def binding_levels(self, port: Resource) -> list[str]:
        """Return the type of the segment at each level of a port's binding."""
        query = (
            'SELECT network_type FROM ml2_port_binding_levels '
            'JOIN networksegments ON id = segment_id WHERE port_id = %s ORDER BY level'
        )
        return [kind for [kind] in self.execute(query, port['id'])]

    def _hosts_of_subnet(self, subnet: Resource) -> set[str]:
        hosts = self.api.hosts_of(subnet['network_id'])
        if subnet['segment_id']:
            query = 'SELECT host FROM segmenthostmappings WHERE segment_id = %s'
            hosts &= {host for [host] in self.execute(query, subnet['segment_id'])}
        return hosts

    def create_subnet(
        self,
        network: Resource,
        cidr: str,
        segment: Resource | None = None,
        **fields: Any,
    ) -> Resource:
        """On IPv6 it is stateful, unless ``ipv6_address_mode`` says otherwise."""
        version = ipaddress.ip_network(cidr).version
        body = {'network_id': network['id'], 'cidr': cidr, 'ip_version': version}
        if version == 6:
            body['ipv6_address_mode'] = 'dhcpv6-stateful'
        if segment:
            body['segment_id'] = segment['id']
        body |= fields
        if body.get('ipv6_address_mode') is None:
            body.pop('ipv6_address_mode', None)
        marks = self._marks()
        subnet = self.api.create('subnet', **body)
        self._wait(marks, self._hosts_of_subnet(subnet), '_subnet_update', subnet)
        return subnet

    def update_subnet(self, subnet: Resource, **fields: Any) -> Resource:
        marks = self._marks()
        updated = self.api.update('subnet', subnet['id'], **fields)
        self._wait(marks, self._hosts_of_subnet(updated), '_subnet_update', subnet)
        return updated

    def delete_subnet(self, subnet: Resource) -> None:
        marks, hosts = self._marks(), self.api.hosts_of(subnet['network_id'])
        self.api.delete('subnet', subnet['id'])
        self._wait(marks, hosts, '_subnet_delete', subnet)

    def create_port(self, network: Resource, **fields: Any) -> Resource:
        marks = self._marks()
        port = self.api.create('port', network_id=network['id'], **fields)
        self._wait(marks, self.api.hosts_of(network['id']), '_port_create', port)
        return port

    def create_ports(
        self, network: Resource, bodies: Sequence[Resource]
    ) -> list[Resource]:
        """An agent takes ten a second, so make many before the agent starts."""
        marks = self._marks()
        bodies = [{'network_id': network['id'], **body} for body in bodies]
        ports = []
        for first in range(0, len(bodies), _BULK_SIZE):
            ports += self.api.create_many('port', bodies[first : first + _BULK_SIZE])
        self._wait(marks, self.api.hosts_of(network['id']), '_port_create', *ports)
        return ports

    def update_port(self, port: Resource, **fields: Any) -> Resource:
        marks, before = self._marks(), self.api.show('port', port['id'])
        after = self.api.update('port', port['id'], **fields)
        if any(before[field] != after[field] for field in _DHCP_FIELDS):
            hosts = self.api.hosts_of(port['network_id'])
            self._wait(marks, hosts, '_port_update', port)
        return after

    def delete_port(self, port: Resource) -> None:
        marks = self._marks()
        self.api.delete('port', port['id'])
        self._wait(marks, self.api.hosts_of(port['network_id']), '_port_delete', port)

    def dhcp_ports(self, network: Resource, host: str | None = None) -> list[Resource]:
        ports = self.api.find(
            'port', network_id=network['id'], device_owner='network:dhcp'
        )
        return [port for port in ports if host in (None, port['binding:host_id'])]

    def schedule(self, network: Resource, agent: Agent) -> None:
        marks = self._marks()
        self.api.schedule(network['id'], agent.id)
        self._wait(marks, [agent.host], '_network_create', network)

    def unschedule(self, network: Resource, agent: Agent) -> None:
        marks = self._marks()
        self.api.unschedule(network['id'], agent.id)
        self._wait(marks, [agent.host], '_network_delete', network)

    def wire(
        self,
        network: Resource,
        segment: Resource | None = None,
        version: int | None = None,
    ) -> wire.Wire:
        """Return a segment's wire, with its subnet of that IP version or the lowest."""
        segment_id = (segment or self.segments(network)[0])['id']
        subnets = [
            (subnet['ip_version'], subnet['cidr'])
            for subnet in self.api.find('subnet', network_id=network['id'])
            if subnet['segment_id'] in (None, segment_id)
            and version in (None, subnet['ip_version'])
        ]
        if not subnets:
            raise exception.LabError(f'segment {segment_id} has no such subnet')
        return wire.Wire(segment_id, min(subnets)[1])
