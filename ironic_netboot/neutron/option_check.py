"""Ask Kea which options it would refuse: one such would cost the whole network."""

from collections.abc import Collection
import pathlib

from ironic_netboot import exception
from ironic_netboot.neutron import option_data
from ironic_netboot.neutron import programs

Value = tuple[int, bytes]

_MAX_VERDICTS = 100_000
_accepted: dict[tuple[str, Value], bool] = {}


def refused(
    program: str, version: int, values: Collection[Value], folder: pathlib.Path
) -> set[Value]:
    """Return those of the (code, data) pairs that do not fit Kea's definitions."""

    def loads(batch: list[Value]) -> bool:
        daemon = {
            'option-def': option_data.kea_definitions(version),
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

    def search(batch: list[Value]) -> set[Value]:
        if loads(batch):
            return set()
        if len(batch) == 1:
            return set(batch)
        return search(batch[::2]) | search(batch[1::2])

    verdicts = {value: _accepted.get((program, value)) for value in values}
    new = [value for value, verdict in verdicts.items() if verdict is None]
    bad = search(new) if new else set()
    if bad:
        # A Kea that can read no file at all would seem to refuse every option.
        loads([])
    if len(_accepted) > _MAX_VERDICTS:
        _accepted.clear()
    _accepted.update({(program, value): value not in bad for value in new})
    return bad | {value for value, verdict in verdicts.items() if verdict is False}
