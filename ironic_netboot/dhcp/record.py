"""The DHCP options that Ironic last asked for, kept in Ironic's own database.

Ironic names them only once, and Kea's rows must be made from them again after
a loss. A node's are in its ``driver_internal_info``, a port's own in its
``internal_info``.
"""

from collections.abc import Mapping
import dataclasses
from typing import Any

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import boot_options

KEY = inventory.RECORD_KEY
FORMAT = 1


class Unreadable(exception.NetbootError):
    """A record that another release wrote, or that was damaged."""


@dataclasses.dataclass(frozen=True)
class Record:
    """The options of one node or port, keyed by ``boot_options.key``."""

    options: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The boot interface that a node's options were made by.
    interface: str | None = None
    #: The node's state, if they were set outside any operation.
    state: str | None = None

    def changed(self, changes: boot_options.Changes) -> 'Record':
        merged = {**self.options, **changes}
        options = {name: value for name, value in merged.items() if value is not None}
        return dataclasses.replace(self, options=options)

    def replaced(
        self, new: boot_options.Changes, interface: str | None, state: str | None
    ) -> 'Record':
        """Keep the other IP version's options, for callers that send each alone."""
        kept = {
            boot_options.key(version, code): value
            for version in (4, 6)
            if new and interface == self.interface
            if not boot_options.of_version(new, version)
            for code, value in boot_options.of_version(self.options, version).items()
        }
        return Record(kept, interface, state).changed(new)

    def to_json(self) -> dict[str, Any]:
        return {'format': FORMAT} | dataclasses.asdict(self)

    @classmethod
    def from_json(cls, value: Any) -> 'Record':
        if value is None:
            return cls()
        readable = (
            isinstance(value, dict)
            and value.get('format') == FORMAT
            and isinstance(value.get('options'), dict)
            and all(isinstance(each, str) for each in value['options'].values())
        )
        if not readable:
            raise Unreadable(f'its {KEY} is not in format {FORMAT}')
        return cls(value['options'], value.get('interface'), value.get('state'))
