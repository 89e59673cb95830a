"""What ``explain`` found, step by step, and how a terminal shows it."""

import dataclasses
import enum

#: In the order of the walk.
STEPS = (
    *('reservation', 'lease', 'port', 'state', 'policy', 'ring', 'holder'),
    *('rpc', 'script', 'files', 'endpoint'),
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


def failed(cause: str, detail: str, fix: str) -> Finding:
    return Finding(Status.FAILED, detail, cause, fix)


@dataclasses.dataclass
class Report:
    macs: list[str] = dataclasses.field(default_factory=list)
    node_uuid: str | None = None
    node_name: str | None = None
    steps: dict[str, Finding] = dataclasses.field(default_factory=dict)

    @property
    def failure(self) -> Finding | None:
        return next((each for each in self.steps.values() if each.cause), None)

    def steps_with(self, status: Status) -> list[str]:
        return [name for name, each in self.steps.items() if each.status is status]

    def to_text(self) -> str:
        lines = [
            f'{each.status:<10} {name:<12} {each.detail}'
            for name, each in self.steps.items()
        ]
        if failure := self.failure:
            lines += ['', f'Broken: {failure.cause}', f'Fix: {failure.fix}']
        else:
            lines += ['', 'Found no broken step.']
            if names := self.steps_with(Status.UNCHECKED):
                lines.append(f'Could not check: {", ".join(names)}.')
        # A script or a server chose some of this text, and a terminal obeys escapes.
        return '\n'.join(
            line if line.isprintable() else ascii(line)[1:-1] for line in lines
        )
