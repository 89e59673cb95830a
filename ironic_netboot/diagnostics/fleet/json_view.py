"""A survey as JSON, the same from the command and over HTTP."""

from collections.abc import Sequence
import dataclasses
from typing import Any

from ironic_netboot.diagnostics import report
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
        'unchecked': found.gaps,
        'nodes': [_node(each) for each in rows],
    }
