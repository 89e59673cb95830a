"""The verdict on each conductor of the site."""

from concurrent import futures
import functools
import time

from ironic_netboot import trail
from ironic_netboot.compat import connections
from ironic_netboot.compat import fleet_rows
from ironic_netboot.conductor import verdicts
from ironic_netboot.conductor.verdicts import Finding
from ironic_netboot.conductor.verdicts import Verdict
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import deadline

SIGNED_OFF = Finding(Verdict.GONE, 'it has shut down', answered=False)
_UNANSWERED = Finding(Verdict.BUSY, 'it could not be asked in time', answered=False)


def _examine(conductor: fleet_rows.Conductor) -> Finding:
    if not connections.conductor_is_out_of_reach():
        return verdicts.settled(conductor.hostname)
    age = time.time() - trail.seconds(conductor.updated_at)
    if age > CONF.conductor.heartbeat_timeout:
        return Finding(Verdict.GONE, 'its heartbeat has timed out', answered=False)
    reason = 'by its heartbeat alone, as there is no RPC'
    return Finding(Verdict.SERVING, reason, answered=False)


class Inquiry:
    """Asks all conductors at once. ``result`` takes what has come in by then."""

    def __init__(self, conductors: list[fleet_rows.Conductor]) -> None:
        self._asked = {
            each.hostname: deadline.start(functools.partial(_examine, each))
            for each in conductors
        }

    @property
    def pending(self) -> list[futures.Future[Finding]]:
        return list(self._asked.values())

    def result(self) -> dict[str, Finding]:
        return {
            name: each.result() if each.done() else _UNANSWERED
            for name, each in self._asked.items()
        }


def is_orphaned(reservation: str | None, findings: dict[str, Finding]) -> bool:
    """Is this a lock that its conductor will not give back?"""
    # One that has lost only its file server works on.
    return bool(reservation) and all(
        finding.is_gone and not finding.answered
        for name, finding in findings.items()
        if fleet_rows.has_locked(name, reservation)
    )
