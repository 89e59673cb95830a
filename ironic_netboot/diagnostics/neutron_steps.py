"""What Neutron has for a machine: its port, binding, options and DHCP agent."""

from __future__ import annotations

from collections.abc import Iterator
from collections.abc import Mapping

from ironic import objects
from ironic.common import states
from ironic.common.context import RequestContext

from ironic_netboot import holder
from ironic_netboot import trail
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import vifs
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.fleet import neutron_probe
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import standing
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.diagnostics.fleet.neutron_signs import Sign
from ironic_netboot.diagnostics.report import Finding
from ironic_netboot.diagnostics.report import Status

__all__: list[str] = []


def look(context: RequestContext, node: objects.Node) -> dict[str, Sign]:
    row = fleet_rows.from_object(node)
    if not neutron_signs.needs_dhcp(row):
        return {}
    conductors = {
        each.hostname: fleet_rows.Conductor(each.hostname, '', [], each.updated_at)
        for each in objects.Conductor.list(context)
    }
    # The list lacks a holder that has shut down.
    if (record := holder.live(row)) and record.conductor not in conductors:
        name = str(record.conductor)
        conductors[name] = fleet_rows.Conductor(name, '', [], None)
    wirings = {row.id: vifs.of_node(context, node)}
    outcome = neutron_probe.look(
        [row], wirings, list(conductors.values()), survey.patience()
    )
    return outcome.signs[row.id]


def walk(
    node: objects.Node, signs: Mapping[str, Sign], line: list[trail.Event]
) -> Iterator[tuple[str, Finding]]:
    if not signs:
        yield 'vif', report.skipped('Ironic has prepared no boot by DHCP')
    excuse = None
    if node.provision_state == states.ACTIVE:
        if node.deploy_interface != 'ramdisk':
            excuse = 'it may not need DHCP to boot'
    elif standing.last_request({each.kind: each for each in line}):
        excuse = 'it has got as far as asking for its script'
    for name, sign in signs.items():
        if sign.status is not Status.FAILED or not sign.cause:
            yield name, Finding(sign.status, sign.detail)
        elif excuse:
            yield name, report.warning(f'{sign.detail}; but {excuse}')
        else:
            yield name, report.failed(sign.cause.word, sign.detail, sign.cause.fix)
