"""Walks what a machine's boot needs, then what it did, up to the first broken step."""

from __future__ import annotations

from collections.abc import Iterator
import functools

from ironic import objects
from ironic.common import states
from ironic.common.context import RequestContext

from ironic_netboot import holder
from ironic_netboot import trail
from ironic_netboot.common import redact
from ironic_netboot.common.mac import MAC
from ironic_netboot.compat import fleet_rows
from ironic_netboot.compat import nodes
from ironic_netboot.compat import rpcapi
from ironic_netboot.diagnostics import conductor_steps
from ironic_netboot.diagnostics import dry_run
from ironic_netboot.diagnostics import http_steps
from ironic_netboot.diagnostics import kea_steps
from ironic_netboot.diagnostics import machine
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics import neutron_steps
from ironic_netboot.diagnostics import progress_steps
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.report import Finding
from ironic_netboot.drivers.modules import formats
from ironic_netboot.serving import gate
from ironic_netboot.serving import policy
from ironic_netboot.serving import scripts
from ironic_netboot.serving.refusal import Refusal

_MAX_WALKS = 3


class Explainer:
    """Makes the reports. A process keeps one, and its threads share it."""

    @functools.cached_property
    def _api(self) -> rpcapi.BootConductorAPI:
        # Made at first use, so after the server has forked.
        return rpcapi.BootConductorAPI('explain')

    def explain(self, subject: str) -> report.Report:
        """``subject`` is a MAC in any spelling, or a node's UUID or name."""
        machine.check_name(subject)
        for _ in range(_MAX_WALKS):
            result, node = self._walk_once(subject)
            # A healthy node that moves on during a walk can look broken, as when the
            # end of its operation removes the script that we go on to ask for.
            if not (result.failure and node and machine.has_moved_on(node)):
                break
        return result

    def _walk_once(self, subject: str) -> tuple[report.Report, objects.Node | None]:
        # The anonymous context of firmware's request, not that of our own caller.
        context = RequestContext(is_public_api=True, overwrite=False)
        observer = dry_run.Observer(self._api)
        endpoint = scripts.NodeScripts(lambda: observer)
        try:
            found = machine.find(context, endpoint, subject)
            events = progress_steps.time_line(context, found.node) if found.node else []
        except Exception as error:
            return report.Report(steps={'port': _no_database(error)}), None

        result = report.Report(list(found.macs), events=events)
        if found.node:
            result.node_uuid, result.node_name = found.node.uuid, found.node.name
        for name, finding in _walk(context, endpoint, observer, found, subject, events):
            result.steps[name] = finding
            if finding.cause:
                break
        return result, found.node


def _walk(
    context: RequestContext,
    endpoint: scripts.NodeScripts,
    observer: dry_run.Observer,
    found: machine.Machine,
    subject: str,
    events: list[trail.Event],
) -> Iterator[tuple[str, Finding]]:
    """The caller stops at the first failure, so each step relies on those before."""
    needless = found.node and progress_steps.is_past_booting(found.node)
    if found.macs:
        yield (
            'reservation',
            report.skipped(needless) if needless else kea_steps.reservation(found),
        )
        yield 'lease', kea_steps.lease(found, is_due=not needless)
    yield 'port', _port(found, subject)
    node, signs = nodes.from_object(found.node), {}
    if needless:
        yield 'state', report.ok(f'in "{node.provision_state}", {needless}')
    else:
        yield 'state', _state(node)
        if neutron_site.is_in_use():
            signs = neutron_steps.look(context, found.node)
            yield from neutron_steps.walk(found.node, signs, events)
        yield from _way_to_script(context, endpoint, observer, node, found)
    yield from progress_steps.walk(context, found, events, signs)


def _way_to_script(
    context: RequestContext,
    endpoint: scripts.NodeScripts,
    observer: dry_run.Observer,
    node: nodes.Node,
    found: machine.Machine,
) -> Iterator[tuple[str, Finding]]:
    interface = holder.boot_interface_of(node)
    if node.provision_state in fleet_rows.BUSY_STATES:
        if not holder.operation_of(node):
            yield 'script', report.skipped('Ironic does not manage this boot')
            return
        why = formats.why_tied(node)
        if why and (
            formats.of_interface(interface) or not dry_run.serves_files(interface)
        ):
            yield 'script', report.skipped(why)
            return
    mac, finding = _policy(node, found.macs)
    yield 'policy', finding

    answer: str | Refusal
    try:
        answer = endpoint.of_node(context, node, mac, formats.of_node(node).file_name)
    except Refusal as refusal:
        answer = refusal
    yield 'ring', conductor_steps.ring(node, observer, answer)
    yield 'holder', conductor_steps.held_by(node, observer, answer)
    yield 'rpc', conductor_steps.rpc(node, observer)
    yield 'script', conductor_steps.script(node, observer, answer)
    if isinstance(answer, str):
        yield 'files', http_steps.files(answer, formats.of_node(node))
    else:
        yield 'files', report.unchecked('only the script names them')
    yield 'endpoint', http_steps.endpoint()


def _no_database(error: Exception) -> Finding:
    return report.failed(
        'database',
        f"cannot read Ironic's database: {redact.summary(error)}",
        'Start the database, or correct [database]connection.',
    )


def _port(found: machine.Machine, subject: str) -> Finding:
    node, macs = found.node, ', '.join(found.macs)
    if node is None and macs:
        return report.failed(
            'unknown-mac',
            f'no port has the address {macs}',
            f'If Ironic should boot it, run "baremetal port create {macs} '
            '--node <UUID>".',
        )
    if node is None:
        return report.failed(
            'unknown-node',
            f'no node has the name or UUID {subject}',
            'Take a name or UUID from "baremetal node list", or give a MAC.',
        )
    label = f'node {node.name} ({node.uuid})' if node.name else f'node {node.uuid}'
    if not macs:
        return report.failed(
            'no-port',
            f'{label} has no port',
            f'Run "baremetal port create <MAC> --node {node.uuid}".',
        )
    if not any(found.ports.get(each) for each in found.macs):
        return report.warning(f'{label} has {macs}, with pxe_enabled off')
    return report.ok(f'{label} has {macs}')


def _state(node: nodes.Node) -> Finding:
    state = node.provision_state
    try:
        gate.check_state(node)
    except Refusal as refusal:
        if state in states.FAILURE_STATES:
            fix = "Mend what the node's last_error names, and start the operation anew."
        elif holder.operation_of(node):
            fix = (
                f'If it should boot from the network now, add "{state}" to '
                '[netboot]extra_states and restart the API.'
            )
        else:
            fix = 'Start an inspection, a cleaning or a deployment of the node.'
        return report.failed(str(refusal.reason), str(refusal), fix)
    return report.ok(f'the gate is open in "{state}"')


def _policy(node: nodes.Node, macs: list[MAC]) -> tuple[MAC, Finding]:
    """The root script tries each NIC, so one MAC that passes is enough."""
    rule, denied = policy.Rule(), []
    for mac in macs:
        try:
            gate.check_policy(rule, node, mac, formats.of_node(node).file_name)
        except Refusal:
            denied.append(mac)
        except Exception as error:
            return mac, report.failed(
                'policy-file',
                f'the rules cannot be loaded: {redact.summary(error)}',
                'Make [oslo_policy]policy_file valid YAML that Ironic may read.',
            )
    denial = f'the rule {policy.GET_CONFIG} denies {", ".join(denied)}'
    allowed = [mac for mac in macs if mac not in denied]
    if not allowed:
        fix = f"Change {policy.GET_CONFIG} in Ironic's policy file to allow the node."
        return macs[0], report.failed('policy', denial, fix)
    if denied:
        return allowed[0], report.warning(f'{denial}, but allows {allowed[0]}')
    return allowed[0], report.ok(f'the rule {policy.GET_CONFIG} allows it')
