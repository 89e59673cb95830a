"""A report as JSON, the same from the command and over HTTP."""

import dataclasses
from typing import Any

from wsme import types as wtypes
from wsme.rest import json as wsme_json

from ironic_netboot.diagnostics import report


class Step(wtypes.Base):
    name = wtypes.Enum(str, *report.STEPS)
    status = wtypes.Enum(str, *map(str, report.Status))
    detail = str
    cause = str
    fix = str


class Event(wtypes.Base):
    time = str
    last_time = str
    type = str
    text = str


class NetbootStatus(wtypes.Base):
    ok = bool
    complete = bool
    cause = str
    fix = str
    macs = [str]
    node_uuid = str
    node_name = str
    steps = [Step]
    events = [Event]


def to_json(found: report.Report) -> dict[str, Any]:
    failure = found.failure
    status = NetbootStatus(
        ok=failure is None,
        complete=not found.steps_with(report.Status.UNCHECKED),
        cause=failure and failure.cause,
        fix=failure and failure.fix,
        macs=found.macs,
        node_uuid=found.node_uuid,
        node_name=found.node_name,
        steps=[
            Step(name=name, **dataclasses.asdict(each) | {'status': str(each.status)})
            for name, each in found.steps.items()
        ],
        events=[
            Event(
                time=report.utc(each.first),
                last_time=report.utc(each.last),
                type=each.kind,
                text=each.text,
            )
            for each in found.events
        ],
    )
    return wsme_json.tojson(NetbootStatus, status)
