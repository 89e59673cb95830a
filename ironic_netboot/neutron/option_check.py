"""Ask Kea which options it would refuse: one such would cost the whole network."""

from collections.abc import Collection
from collections.abc import Sequence
import pathlib
import re

from ironic_netboot.common import exception
from ironic_netboot.kea import classes
from ironic_netboot.kea import option_data
from ironic_netboot.kea import option_table
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import culprits
from ironic_netboot.neutron import programs

Value = tuple[int, bytes]

_BOOT_TEXTS = {4: tuple(option_table.BOOTP_FIELDS), 6: (option_table.LOADER[6],)}
_MAX_VERDICTS = 100_000
_accepted: dict[tuple[str, Value], bool] = {}


def definitions(version: int) -> list[Json]:
    """Return the global ``option-def`` of the driver's daemons."""
    return option_data.kea_definitions(version) + [classes.IPXE_FEATURES] * (
        version == 4
    )


def _is_boot_text(version: int, code: int, data: bytes) -> bool:
    """Kea takes any. These are the values that change most, and its test is slow."""
    return code in _BOOT_TEXTS[version] and bool(re.fullmatch(b'[!-~]+', data))


def refused(
    program: str, version: int, values: Collection[Value], folder: pathlib.Path
) -> set[Value]:
    """Return those of the (code, data) pairs that do not fit Kea's definitions."""

    def loads(batch: Sequence[Value]) -> bool:
        daemon = {
            'option-def': definitions(version),
            'client-classes': [
                {'name': f'c{n}', 'option-data': [option_data.kea_entry(version, *v)]}
                for n, v in enumerate(batch)
            ],
        }
        done = programs.try_config(program, version, daemon, folder)
        if done.returncode < 0 or (done.returncode and not batch):
            raise exception.NetbootError(
                f'{program} -t ended with status {done.returncode}: '
                f'{done.stdout.strip()[-500:]!r}'
            )
        return not done.returncode

    verdicts = {
        value: _accepted.get((program, value))
        for value in values
        if not _is_boot_text(version, *value)
    }
    new = [value for value, verdict in verdicts.items() if verdict is None]
    bad = set(culprits.find(new, loads))
    if bad:
        # A Kea that can read no file at all would seem to refuse every option.
        loads([])
    if len(_accepted) > _MAX_VERDICTS:
        _accepted.clear()
    _accepted.update({(program, value): value not in bad for value in new})
    return bad | {value for value, verdict in verdicts.items() if verdict is False}
