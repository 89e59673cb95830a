"""A survey as JSON, the same from the command and over HTTP."""

from collections.abc import Sequence
import dataclasses
from typing import Any

from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import survey


def _node(row: survey.Row) -> dict[str, Any]:
    cause = row.standing.cause
    return {
        'node_uuid': row.node.uuid,
        'node_name': row.node.name,
        'provision_state': row.node.provision_state,
        'step': row.node.step.get('step'),
        'phase': str(row.standing.phase),
        'since': report.utc(row.standing.since),
        'holder': row.holder,
        'last_request': report.utc(row.last_request) if row.last_request else None,
        'stuck': cause is not None,
        'cause': cause and cause.word,
        'detail': row.standing.detail,
        'fix': cause and cause.fix,
    }


def _network(network: neutron_sight.Network) -> dict[str, Any]:
    sign = neutron_signs.dhcp_of(network)
    return {
        'id': network.id,
        'name': network.name,
        'dhcp': str(sign.state),
        'detail': sign.detail,
        'cause': sign.cause and sign.cause.word,
        'fix': sign.cause and sign.cause.fix,
    }


def _neutron(sight: neutron_sight.Sight) -> dict[str, Any]:
    return {
        'state': str(sight.state),
        'problem': str(sight.error) if sight.error else None,
        'networks': list(map(_network, sight.networks.values())),
    }


def to_json(found: survey.Survey, rows: Sequence[survey.Row]) -> dict[str, Any]:
    return {
        'time': report.utc(found.at),
        'conductors': [
            {
                'hostname': each.hostname,
                'verdict': str(each.finding.verdict),
                'reason': each.finding.reason or None,
                'nodes': each.nodes,
            }
            for each in found.conductors
        ],
        'kea': [
            dataclasses.asdict(each) | {'state': str(each.state)} for each in found.kea
        ],
        'neutron': _neutron(found.neutron) if found.neutron else None,
        'unchecked': found.gaps,
        'nodes': [_node(each) for each in rows],
    }
