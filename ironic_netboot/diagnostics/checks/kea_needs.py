"""What the provider needs in the configuration of a Kea daemon."""

from collections.abc import Iterator

from ironic_netboot.kea import classes
from ironic_netboot.kea import option_table
from ironic_netboot.kea.config import host_config
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.options import Json


def lacking(
    config: Json, version: int, database: connector.Location | None
) -> Iterator[str]:
    """Name what is missing from an answer to ``config-get``."""
    yield from _database(config, database)
    if 'hw-address' not in config.get('host-reservation-identifiers', ()):
        yield 'hw-address in host-reservation-identifiers'
    yield from _subnets(config, version)

    tests = {c['name']: c.get('test', '') for c in config.get('client-classes', ())}
    for name in (classes.IPXE, overlays.SCRIPT_CLASS, overlays.TFTP_CLASS):
        if name not in tests:
            yield f'the class {name}'
    if overlays.SILENCED_CLASS not in tests.get('DROP', ''):
        yield f'the class DROP for {overlays.SILENCED_CLASS}'

    if _hook(config, 'lease_cmds') is None:
        yield 'the hook lease_cmds'
    rules = (_hook(config, 'flex_option') or {}).get('options', ())
    if not any(
        host_config.SCRIPT_SETTING[version] in each.get('supersede', '')
        for each in rules
    ):
        yield f'the hook flex_option, set for option {option_table.LOADER[version]}'


def _database(config: Json, ours: connector.Location | None) -> Iterator[str]:
    found = [(d.get('type'), d.get('name')) for d in config.get('hosts-databases', ())]
    if not found:
        yield 'a hosts-database'
    # Not by host: Kea may know the server by another name, or read a replica.
    elif ours and (ours.kind, ours.name) not in found:
        yield f'the {ours.kind} hosts-database {ours.name}, which conductors write'


def subnets(config: Json, version: int) -> list[Json]:
    """Return each subnet with the settings that it inherits."""
    return [
        config | network | subnet
        for network in (config, *config.get('shared-networks', ()))
        for subnet in network.get(f'subnet{version}', ())
    ]


def _subnets(config: Json, version: int) -> Iterator[str]:
    served = subnets(config, version)
    if not served:
        yield 'a subnet'
    needs = {'reservations-global': True}
    if version == 4:
        # Only iPXE sends a client id, so one machine would pass for two.
        needs['match-client-id'] = False
    for name, value in needs.items():
        # Kea may serve other networks too, so one subnet that has it will do.
        if served and all(each.get(name) != value for each in served):
            yield f'{name}: {str(value).lower()}'


def _hook(config: Json, name: str) -> Json | None:
    for hook in config.get('hooks-libraries', ()):
        if hook['library'].endswith(f'libdhcp_{name}.so'):
            return hook.get('parameters') or {}
    return None
