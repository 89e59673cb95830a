"""What Neutron's ports and networks mean for a boot, judged from a sight alone."""

from collections.abc import Mapping
from collections.abc import Sequence
import dataclasses

from ironic.common import states

from ironic_netboot import holder
from ironic_netboot.common import redact
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import vifs
from ironic_netboot.compat.neutron_client import Resource
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import neutron
from ironic_netboot.diagnostics import host_addresses
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.fleet.kea_sight import State
from ironic_netboot.diagnostics.fleet.neutron_sight import Network
from ironic_netboot.diagnostics.fleet.neutron_sight import Sight
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.holder import Operation
from ironic_netboot.serving import gate

STEPS = ('vif', 'binding', 'options', 'dhcp-agent')

_KIND_OF = {
    Operation.INSPECT: 'inspection',
    Operation.CLEAN: 'cleaning',
    Operation.DEPLOY: 'provisioning',
    Operation.RESCUE: 'rescuing',
    Operation.SERVICE: 'servicing',
}
# The flat interface does all else on the tenant's VIF.
_OWN_ON_FLAT = ('inspection', 'cleaning')
#: By number, and in dnsmasq's spelling.
_BOOT_FILE = {4: ('67', 'bootfile-name'), 6: ('59', 'bootfile-url')}
_WORST_FIRST = (Status.FAILED, Status.WARNING, Status.UNCHECKED, Status.OK)


@dataclasses.dataclass(frozen=True)
class Sign:
    status: Status
    detail: str
    #: A warning has one if it may be why a machine is late.
    cause: Cause | None = None

    @property
    def state(self) -> State:
        if self.status is Status.UNCHECKED:
            return State.UNCHECKED
        return State.DOWN if self.status is Status.FAILED else State.UP


@dataclasses.dataclass(frozen=True)
class Conductors:
    """What tells whether a host in a port's options is one conductor's."""

    #: The names and addresses of each, as far as they are known.
    addresses: Mapping[str, set[str]] = dataclasses.field(default_factory=dict)
    gone: frozenset[str] = frozenset()
    #: Those whose addresses may be more than their names.
    untold: frozenset[str] = frozenset()
    #: The hosts that this process's own settings would put into the options.
    expected: frozenset[str] = frozenset()


def _ok(detail: str) -> Sign:
    return Sign(Status.OK, detail)


def _failed(cause: Cause, detail: str) -> Sign:
    return Sign(Status.FAILED, detail, cause)


def _listed(names: Sequence[str]) -> str:
    more = f' and {len(names) - 3} more' if names[3:] else ''
    return redact.printable(', '.join(each[:80] for each in names[:3])) + more


def needs_dhcp(node: fleet_rows.Node) -> bool:
    """Has Ironic prepared a network boot, for an operation or for the instance?"""
    if not (holder.boots_by_dhcp(node) and holder.operation_of(node)):
        return False
    if node.provision_state == states.ACTIVE:
        return bool(holder.live(node))
    return node.provision_state in gate.WAIT_STATES


def _due_kind(node: fleet_rows.Node, wiring: vifs.Wiring) -> str:
    record = holder.live(node)
    has_provisioning = any(each.kind == 'provisioning' for each in wiring.vifs)
    # Anaconda on Ironic 35 installs over the tenant's network.
    if record and record.kind == holder.Kind.INSTANCE and not has_provisioning:
        return vifs.TENANT
    operation = holder.operation_of(node)
    kind = _KIND_OF.get(operation, vifs.TENANT) if operation else vifs.TENANT
    is_flat = wiring.network_interface == 'flat'
    return vifs.TENANT if is_flat and kind not in _OWN_ON_FLAT else kind


def boot_vifs(node: fleet_rows.Node, wiring: vifs.Wiring) -> list[vifs.Vif]:
    """Return the VIFs that the machine may boot from in its present state."""
    kind = _due_kind(node, wiring)
    found = [each for each in wiring.vifs if each.kind == kind]
    if not found:
        # Ironic gives its options to these, whatever they were made for.
        found = [each for each in wiring.vifs if each.kind != vifs.TENANT]
    return [each for each in found if each.pxe_enabled] or found


def of_node(
    node: fleet_rows.Node, wiring: vifs.Wiring, sight: Sight, conductors: Conductors
) -> dict[str, Sign]:
    """Judge the node's best VIF, in as many of ``STEPS`` as can be."""
    judged = [
        (vif, _of_vif(node, wiring, vif, sight, conductors))
        for vif in boot_vifs(node, wiring)
    ]
    if not judged:
        detail = (
            f'Ironic has no {_due_kind(node, wiring)} VIF for the node, whose network '
            f'interface is {wiring.network_interface}'
        )
        return {'vif': _failed(Cause.NO_VIF, detail)}
    # The firmware tries each NIC, and a tenant's second network need not have DHCP.
    judged.sort(key=lambda each: -_WORST_FIRST.index(worst(each[1]).status))
    (_, best), *others = judged
    broken = [worst(signs) for _, signs in others]
    broken = [each for each in broken if each.status is Status.FAILED]
    if broken and best['vif'].status is Status.OK:
        detail = f'{best["vif"].detail}; but on another NIC {broken[0].detail}'
        best['vif'] = Sign(Status.WARNING, detail)
    return best


def worst(signs: Mapping[str, Sign]) -> Sign:
    return min(
        signs.values(),
        key=lambda sign: (_WORST_FIRST.index(sign.status), not sign.cause),
    )


def _of_vif(
    node: fleet_rows.Node,
    wiring: vifs.Wiring,
    vif: vifs.Vif,
    sight: Sight,
    conductors: Conductors,
) -> dict[str, Sign]:
    label = f'the {vif.kind} port {redact.printable(vif.id)}'
    unread = Sign(Status.UNCHECKED, sight.why_unread)
    if vif.id not in sight.ports:
        return dict.fromkeys(STEPS, unread)
    if (port := sight.ports[vif.id]) is None:
        detail = f'{label} is not in Neutron, or the [neutron] user may not see it'
        return {'vif': _failed(Cause.VIF_DELETED, detail)}
    network = sight.networks.get(port['network_id'])
    first = _port(label, vif, port, network) or unread
    if first.status is Status.OK and vif.kind != (due := _due_kind(node, wiring)):
        detail = f'{first.detail}; it is left over, and hides any {due} VIF'
        first = Sign(Status.WARNING, detail, Cause.NO_VIF)
    signs = (
        first,
        _binding(label, port, wiring.network_interface),
        _options(label, port, node, conductors),
        dhcp_of(network) if network else unread,
    )
    return dict(zip(STEPS, signs, strict=True))


def _port(
    label: str, vif: vifs.Vif, port: Resource, network: Network | None
) -> Sign | None:
    mac, fixed = port['mac_address'].lower(), port['fixed_ips']
    if mac not in vif.macs:
        detail = f'{label} has the MAC {mac}, not {" or ".join(vif.macs) or "a NIC"}'
        return _failed(Cause.VIF_WRONG_MAC, detail)
    if not port['admin_state_up']:
        return _failed(Cause.VIF_DISABLED, f'{label} is disabled')
    if not fixed:
        return _failed(Cause.VIF_NO_ADDRESS, f'{label} has no address')
    if network is None:
        return None
    known = network.subnets
    subnets = [known[each['subnet_id']] for each in fixed if each['subnet_id'] in known]
    if len(subnets) == len(fixed) and not any(each['enable_dhcp'] for each in subnets):
        names = list(dict.fromkeys(each['id'] for each in subnets))
        detail = f'{label} has its address on subnet {_listed(names)}, with DHCP off'
        return _failed(Cause.DHCP_DISABLED, detail)
    addresses = _listed([each['ip_address'] for each in fixed])
    return _ok(f'{label} gives {mac} {addresses}, on network {network.label}')


def _binding(label: str, port: Resource, interface: str | None) -> Sign:
    kind = port.get('binding:vif_type')
    if kind is None:
        return Sign(
            Status.UNCHECKED, "Neutron's policy hides it from the [neutron] user"
        )
    if kind not in ('unbound', 'binding_failed'):
        return _ok(redact.printable(f'bound as {kind}, and {port["status"]}'))
    if interface == 'flat':
        if kind == 'unbound':
            detail = 'unbound, though Ironic bound it; a flat network may work without'
            return Sign(Status.WARNING, detail, Cause.VIF_UNBOUND)
        return _ok('binding_failed, which is usual on a flat network and stops no DHCP')
    effect = "so no switch was told to put the machine's NIC on its network"
    if kind == 'unbound':
        return _failed(Cause.VIF_UNBOUND, f'{label} is unbound, {effect}')
    detail = f'the binding of {label} failed, {effect}'
    if CONF.neutron.fail_on_port_binding_failure:
        return _failed(Cause.BINDING_FAILED, detail)
    detail += '; [neutron]fail_on_port_binding_failure is off, so that may be meant'
    return Sign(Status.WARNING, detail, Cause.BINDING_FAILED)


def _options(
    label: str, port: Resource, node: fleet_rows.Node, conductors: Conductors
) -> Sign:
    versions = {6 if ':' in each['ip_address'] else 4 for each in port['fixed_ips']}
    named = _named_hosts(port.get('extra_dhcp_opts') or [], sorted(versions))
    if not named:
        detail = f'{label} has no option that names a boot file for its address'
        return _failed(Cause.NO_BOOT_OPTIONS, detail)
    usable = [version for version in named if _reaches_loader(named[version])]
    record = holder.live(node)

    def judge(*chosen: int) -> Sign:
        hosts = {each.host for v in chosen for each in named[v] if each.is_reachable}
        held_by = record.conductor if record else None
        return of_hosts(label, sorted(hosts), held_by, conductors)

    sign = judge(*(usable or named))
    if sign.status is Status.FAILED:
        if spared := [v for v in usable if judge(v).status is not Status.FAILED]:
            detail = f'{sign.detail}; but those for IPv{spared[0]} do not'
            return Sign(Status.WARNING, detail, sign.cause)
    elif not usable:
        # No failure, since a NIC with iPXE in its ROM needs no loader.
        detail = f'the options of {label} name a loader on the other IP version'
        return Sign(Status.WARNING, detail, Cause.NO_BOOT_OPTIONS)
    return sign


def _named_hosts(
    options: Sequence[neutron.Option], versions: Sequence[int]
) -> dict[int, list[neutron.NamedHost]]:
    """Return them for each of these IP versions that has a boot file."""
    found = {}
    for version in versions:
        own = [each for each in options if each.get('ip_version', 4) == version]
        names = {each['opt_name'].rpartition(',')[2] for each in own}
        if names.intersection(_BOOT_FILE[version]):
            found[version] = neutron.named_hosts(own)
    return found


def _reaches_loader(hosts: Sequence[neutron.NamedHost]) -> bool:
    loaders = [each for each in hosts if each.serves == 'loader']
    return not loaders or any(each.is_reachable for each in loaders)


def of_hosts(
    label: str, hosts: Sequence[str], held_by: str | None, conductors: Conductors
) -> Sign:
    """Judge the hosts that a port's options name."""
    # A tenant can write these, so they are never looked up or called.
    owners = {
        host: host_addresses.sole_owner({host.lower()}, conductors.addresses)
        for host in hosts
    }
    known = conductors.expected.union(*conductors.addresses.values())
    strange = [each for each in hosts if each.lower() not in known]
    owned = {name: host for host, name in owners.items() if name}
    start = f'the options of {label} name'
    if lost := sorted(owned.keys() & conductors.gone):
        host = _listed([owned[lost[0]]])
        detail = f'{start} {host}, the host of conductor {lost[0]}, which is gone'
        return _failed(Cause.OPTIONS_HOST_GONE, detail)
    if strange and held_by in conductors.gone & conductors.untold:
        detail = (
            f'{start} {_listed(strange)}, which no running conductor has, and '
            f'conductor {held_by}, which prepared the boot, is gone'
        )
        return _failed(Cause.OPTIONS_HOST_GONE, detail)
    if owned and len(conductors.addresses) > 1:
        name = min(owned)
        detail = (
            f'{start} {_listed([owned[name]])}, so the boot fails with the host of '
        )
        return Sign(Status.WARNING, f'{detail}conductor {name}')
    if strange and conductors.untold:
        detail = f'{start} {_listed(strange)}, which may be the host of conductor '
        return Sign(Status.UNCHECKED, detail + ' or '.join(sorted(conductors.untold)))
    return _ok(f'they name a boot file, and {_listed(hosts) or "no host"}')


def dhcp_of(network: Network) -> Sign:
    """Does anything answer DHCP on it?"""
    label = f'network {network.label}'
    if not network.is_enabled:
        return _failed(Cause.NETWORK_DISABLED, f'{label} is disabled')
    if not any(each['enable_dhcp'] for each in network.subnets.values()):
        return _failed(Cause.DHCP_DISABLED, f'{label} has no subnet with DHCP on')

    def hosts(agents: Sequence[Resource]) -> str:
        return _listed(sorted(each['host'] for each in agents))

    dead = [each for each in network.agents if not each['alive']]
    if working := neutron_sight.at_work(network.agents):
        detail = f'{label} has a live DHCP agent on {hosts(working)}'
        if dead:
            # The dead one may have been alone on the machine's segment.
            cause = Cause.DHCP_AGENT_DEAD if network.has_several_segments else None
            detail += f', and a dead one on {hosts(dead)}'
            return Sign(Status.WARNING, detail, cause)
        return _served(network, detail)
    if network.ovn:
        return _ovn(label, network)
    if network.hidden_by:
        return Sign(
            Status.UNCHECKED, f'the DHCP agents of {label}: {network.hidden_by}'
        )
    if not network.agents:
        return _failed(Cause.NO_DHCP_AGENT, f'{label} is scheduled to no DHCP agent')
    if disabled := [each for each in network.agents if each['alive']]:
        detail = f'the DHCP agent of {label} on {hosts(disabled)} is disabled'
        return _failed(Cause.DHCP_AGENT_DISABLED, detail)
    detail = f'the DHCP agent of {label} on {hosts(dead)} is dead'
    return _failed(Cause.DHCP_AGENT_DEAD, detail)


def _ovn(label: str, network: Network) -> Sign:
    if not any(each['alive'] for each in network.ovn):
        detail = f'{label} has no DHCP agent at work, and every OVN controller is dead'
        return _failed(Cause.DHCP_AGENT_DEAD, detail)
    if network.agents:
        detail = (
            f'no DHCP agent of {label} is at work, which matters only with '
            '[ovn]disable_ovn_dhcp_for_baremetal_ports'
        )
        return Sign(Status.WARNING, detail, Cause.DHCP_AGENT_DEAD)
    live = {each['agent_type'] for each in network.ovn if each['alive']}
    if neutron_sight.OVN_GATEWAY not in live:
        detail = f"OVN's DHCP on {label}: no live controller is listed as a gateway"
        return Sign(Status.UNCHECKED, detail)
    detail = f'OVN answers DHCP on {label} with no agent, and has a live gateway'
    return _served(network, detail)


def _served(network: Network, detail: str) -> Sign:
    if network.has_several_segments:
        return Sign(Status.UNCHECKED, f'DHCP on each of several segments: {detail}')
    return _ok(detail)
