"""How full each subnet's pools are."""

import dataclasses

from ironic_netboot.kea import control
from ironic_netboot.kea.options import Json

__all__: list[str] = []


@dataclasses.dataclass(frozen=True)
class Usage:
    subnet: str
    size: int
    #: With those that clients declined, which Kea cannot give out either.
    assigned: int


def of(daemon: control.Daemon, config: Json) -> list[Usage]:
    samples = daemon.call('statistic-get-all')
    unit = 'addresses' if daemon.version == 4 else 'nas'

    twins = control.twins_of(config)

    def newest(subnet_id: int | None, name: str) -> int:
        found = samples.get(f'subnet[{subnet_id}].{name}-{unit}')
        return int(found[0][0]) if found else 0

    return [
        Usage(
            each['subnet'],
            newest(each['id'], 'total'),
            newest(each['id'], 'assigned') + newest(twins.get(each['id']), 'assigned'),
        )
        for each in control.subnets_of(config)
    ]
