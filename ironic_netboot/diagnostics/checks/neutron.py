"""Can Neutron give machines an address, and send them on to boot?"""

import collections
from collections.abc import Iterator
import functools

from ironic.common import states

from ironic_netboot import holder
from ironic_netboot.compat import connections
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import neutron_client
from ironic_netboot.compat import vifs
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import neutron
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import inventory
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.diagnostics.fleet import neutron_probe
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import standing
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.serving import gate

__all__: list[str] = []

_MAX_NAMED = 3
_SHARE = (
    'have the options name shared hosts, as "Single hosts" says; a port keeps its '
    "old ones until the node's next operation"
)


def _read_site() -> tuple[
    list[fleet_rows.Node], dict[int, vifs.Wiring], list[fleet_rows.Conductor]
]:
    nodes = [
        each
        for each in fleet_rows.busy_locked_or_held()
        if neutron_signs.needs_dhcp(each) and not standing.why_no_boot(each)
    ]
    nodes.sort(key=lambda each: each.provision_state == states.ACTIVE)
    holders = {record.conductor for each in nodes if (record := holder.live(each))}
    return (
        nodes,
        vifs.of_nodes_in({each.provision_state for each in nodes}),
        [c for c in fleet_rows.conductors() if c.online or c.hostname in holders],
    )


@functools.lru_cache(maxsize=1)
def _look(
    probes: Probes,
) -> tuple[neutron_probe.Outcome, list[fleet_rows.Node] | inventory.Unreadable]:
    """Both checks judge one look. Neutron is asked even without Ironic's database."""
    try:
        nodes, wirings, conductors = inventory.read(_read_site)
    except inventory.Unreadable as error:
        return neutron_probe.look([], {}, [], probes.timeout), error
    connections.start_rpc()
    return neutron_probe.look(nodes, wirings, conductors, probes.timeout), nodes


def _not_in_use() -> Finding:
    if neutron.is_chosen():
        return finding.unseen('Neutron, as [neutron] lacks credentials or an address')
    return finding.note('[dhcp]dhcp_provider is not neutron, so no boot needs it')


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def _fix(cause: Cause) -> str:
    """A cause's fix is a sentence, and a finding's is the clause after "Fix:"."""
    clause = cause.fix.removesuffix('.')
    return clause[0].lower() + clause[1:]


def _api(sight: neutron_sight.Sight) -> Iterator[Finding]:
    if sight.error is None:
        return
    if isinstance(sight.error, neutron_client.Unauthorized | neutron_client.Forbidden):
        yield finding.failure(
            f'Neutron cannot be read: {sight.error}',
            'correct the credentials in [neutron], and give that user the role admin',
        )
    elif sight.has_answered:
        yield finding.unseen(f'some networks, as {sight.why_unread}')
    else:
        yield finding.failure(
            f'Neutron is unreachable: {sight.error}',
            'start Neutron and Keystone, or correct their addresses in [neutron]',
        )


def networks(probes: Probes) -> Iterator[Finding]:
    if not neutron_site.is_in_use():
        yield _not_in_use()
        return
    sight = _look(probes)[0].sight
    yield from _api(sight)
    for option, ids in sight.configured.items():
        if len(ids) != 1:
            yield finding.failure(
                f'[neutron]{option} is {CONF.neutron[option]}, and Neutron shows '
                f'{len(ids) or "no"} such networks',
                'set it to a UUID from "openstack network list"',
            )
    # The others are tenants' networks, which the next check judges with their ports.
    own = {each for ids in sight.configured.values() for each in ids}
    for network in (sight.networks[each] for each in sorted(own & set(sight.networks))):
        sign = neutron_signs.dhcp_of(network)
        text = _sentence(sign.detail)
        if sign.status is Status.OK:
            yield finding.note(text)
        elif sign.status is Status.UNCHECKED:
            yield finding.unseen(sign.detail)
        else:
            kind = finding.failure if sign.status is Status.FAILED else finding.warning
            yield kind(text, _fix(sign.cause or Cause.DHCP_AGENT_DEAD))
    if not (sight.error or sight.configured):
        yield finding.unseen('the DHCP agents, as [neutron] names no network')


def _matters(node: fleet_rows.Node, step: str, sign: Sign) -> bool:
    if sign.status is Status.OK:
        return False
    if node.provision_state in gate.WAIT_STATES:
        is_noise = sign.status is Status.WARNING and not sign.cause
        return step == 'options' or not is_noise
    # A deployed node may well boot from its disk, on a network with no DHCP.
    return step == 'options' and sign.cause is not Cause.NO_BOOT_OPTIONS


def ports(probes: Probes) -> Iterator[Finding]:
    if not neutron_site.is_in_use():
        yield _not_in_use()
        return
    outcome, nodes = _look(probes)
    if isinstance(nodes, inventory.Unreadable):
        yield finding.unseen(str(nodes))
        return
    alike = collections.defaultdict(list)
    for node in nodes:
        signs = outcome.signs.get(node.id, {})
        if found := {k: v for k, v in signs.items() if _matters(node, k, v)}:
            sign = neutron_signs.worst(found)
            alike[sign.status, sign.cause].append((node.label, sign.detail))
    for (status, cause), group in alike.items():
        (first, detail), others = group[0], [name for name, _ in group[1:]]
        text = f'{first}: {detail}'
        if others:
            named = ', '.join(others[:_MAX_NAMED]) + ', ...' * bool(others[_MAX_NAMED:])
            text += f'; likewise {len(others)} more ({named})'
        if status is Status.UNCHECKED:
            yield finding.unseen(f'node {text}')
        else:
            kind = finding.failure if status is Status.FAILED else finding.warning
            yield kind(f'Node {text}', _fix(cause) if cause else _SHARE)
    if not alike:
        yield finding.note(
            f'Nodes that Ironic has prepared to boot by DHCP: {len(nodes)}'
        )
