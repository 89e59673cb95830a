"""What a running daemon says of itself and its partner in an HA pair."""

import dataclasses
from typing import Self

from ironic_netboot.kea import control
from ironic_netboot.kea.options import Json

__all__: list[str] = []


@dataclasses.dataclass(frozen=True)
class State:
    mode: str
    role: str
    state: str
    partner: str | None

    @classmethod
    def of(cls, status: Json) -> Self | None:
        """Read an answer to ``status-get``."""
        for relationship in status.get('high-availability', []):
            servers = relationship['ha-servers']
            remote = servers.get('remote', {})
            partner = remote.get('last-state') or None
            if remote.get('communication-interrupted'):
                partner = 'unavailable'
            local = servers['local']
            return cls(relationship['ha-mode'], local['role'], local['state'], partner)
        return None

    @property
    def normal(self) -> bool:
        return self.state in (self.mode, 'backup')


def ask(daemon: control.Daemon) -> State | None:
    return State.of(daemon.call('status-get'))
