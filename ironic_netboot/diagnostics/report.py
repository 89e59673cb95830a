"""What ``explain`` found, step by step, and how a terminal shows it."""

import dataclasses
import enum
import time

from ironic_netboot import trail
from ironic_netboot.common import redact

#: In the order of the walk.
STEPS = (
    *('reservation', 'lease', 'port', 'state'),
    *('vif', 'binding', 'options', 'dhcp-agent'),
    *('policy', 'ring', 'holder', 'rpc', 'script', 'files', 'endpoint'),
    *('dhcp', 'loader', 'kernel', 'agent', 'image', 'lock'),
)


class Status(enum.StrEnum):
    OK = 'ok'
    #: Odd, but the boot may well work.
    WARNING = 'warning'
    FAILED = 'failed'
    #: The step is no part of this boot.
    SKIPPED = 'skipped'
    #: It is, but it cannot be seen from here.
    UNCHECKED = 'unchecked'
    #: It has not happened yet, and is not late.
    WAITING = 'waiting'


@dataclasses.dataclass(frozen=True)
class Finding:
    status: Status
    detail: str
    #: A word for scripts to test. Only a failure has one.
    cause: str | None = None
    fix: str | None = None


def ok(detail: str) -> Finding:
    return Finding(Status.OK, detail)


def warning(detail: str) -> Finding:
    return Finding(Status.WARNING, detail)


def skipped(detail: str) -> Finding:
    return Finding(Status.SKIPPED, detail)


def unchecked(detail: str) -> Finding:
    return Finding(Status.UNCHECKED, detail)


def waiting(detail: str) -> Finding:
    return Finding(Status.WAITING, detail)


def utc(seconds: float) -> str:
    return time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(seconds))


def failed(cause: str, detail: str, fix: str) -> Finding:
    return Finding(Status.FAILED, detail, cause, fix)


@dataclasses.dataclass
class Report:
    macs: list[str] = dataclasses.field(default_factory=list)
    node_uuid: str | None = None
    node_name: str | None = None
    steps: dict[str, Finding] = dataclasses.field(default_factory=dict)
    #: What happened in the node's latest boot, oldest first.
    events: list[trail.Event] = dataclasses.field(default_factory=list)

    @property
    def failure(self) -> Finding | None:
        return next((each for each in self.steps.values() if each.cause), None)

    def steps_with(self, status: Status) -> list[str]:
        return [name for name, each in self.steps.items() if each.status is status]

    def to_text(self) -> str:
        lines = [*map(_event_line, self.events), ''] if self.events else []
        lines += [
            f'{each.status:<10} {name:<12} {each.detail}'
            for name, each in self.steps.items()
        ]
        if failure := self.failure:
            lines += ['', f'Broken: {failure.cause}', f'Fix: {failure.fix}']
        else:
            lines += ['', 'Found no broken step.']
            if names := self.steps_with(Status.WAITING):
                lines.append(f'Not there yet, and not late: {", ".join(names)}.')
            if names := self.steps_with(Status.UNCHECKED):
                lines.append(f'Could not check: {", ".join(names)}.')
        # A script or a server chose some of this text, and a terminal obeys escapes.
        return '\n'.join(map(redact.printable, lines))


def _event_line(event: trail.Event) -> str:
    repeated = f' (last at {utc(event.last)})' if event.last > event.first else ''
    return f'{utc(event.first)}  {event.text}{repeated}'
