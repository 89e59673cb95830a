"""The programs that the driver runs, found once when the agent starts."""

import dataclasses
import json
import logging
import pathlib
import subprocess
import tempfile
from typing import Self

from ironic_netboot.common import exception
from ironic_netboot.kea import hooks
from ironic_netboot.kea import program as kea_program
from ironic_netboot.kea.options import Json

LOG = logging.getLogger(__name__)

OLDEST_KEA = (2, 2)
_EDITING_HOOKS = (hooks.HOST_COMMANDS, hooks.CLASS_COMMANDS)


def try_config(
    program: str, version: int, daemon: Json, folder: pathlib.Path
) -> subprocess.CompletedProcess[str]:
    """Have Kea test a configuration, from a file in ``folder``."""
    with tempfile.NamedTemporaryFile('w', dir=folder, suffix='.conf') as file:
        json.dump(
            {f'Dhcp{version}': {k: v for k, v in daemon.items() if v != []}}, file
        )
        file.flush()
        return kea_program.run(program, '-t', file.name)


@dataclasses.dataclass(frozen=True)
class Programs:
    #: By IP version. DHCPv6 is left out if this host cannot serve it.
    kea: dict[int, str]
    release: tuple[int, int]
    hooks_dir: pathlib.Path
    dnsmasq: str | None

    @classmethod
    def find(cls, program_dir: str | None, hooks_dir: str | None) -> Self:
        dhcp4 = kea_program.find('kea-dhcp4', program_dir)
        if dhcp4 is None:
            raise exception.InvalidConfiguration(
                f'there is no kea-dhcp4 in {program_dir or "PATH or /usr/sbin"}: '
                'install Kea, or set [kea]program_dir'
            )
        kea = {4: dhcp4}
        dhcp6, dnsmasq = (
            kea_program.find('kea-dhcp6', program_dir),
            kea_program.find('dnsmasq'),
        )
        if dhcp6 and dnsmasq and _relays_to_a_port(dnsmasq):
            kea[6] = dhcp6
        else:
            LOG.warning(
                'IPv6 subnets will get no DHCP: this host lacks %s',
                'dnsmasq 2.87 or later, as a relay' if dhcp6 else 'kea-dhcp6',
            )
        return cls(kea, _release(dhcp4), _hooks_dir(hooks_dir), dnsmasq)

    @property
    def edits_hosts(self) -> bool:
        """Whether a port's reservation and classes can change without a reload."""
        return self.release >= (3, 0) and all(
            (self.hooks_dir / each).exists() for each in _EDITING_HOOKS
        )

    @property
    def hooks_libraries(self) -> list[Json]:
        names = [hooks.LEASE_COMMANDS, *(_EDITING_HOOKS if self.edits_hosts else ())]
        return [{'library': str(self.hooks_dir / name)} for name in names]

    def flex_option(self, rules: list[Json]) -> Json:
        library = str(self.hooks_dir / hooks.FLEX_OPTION)
        return {'library': library, 'parameters': {'options': rules}}

    def check(self, folder: pathlib.Path) -> None:
        """Fail once as the agent starts, and not later for every network."""
        for version, program in self.kea.items():
            daemon = {'hooks-libraries': [*self.hooks_libraries, self.flex_option([])]}
            done = try_config(program, version, daemon, folder)
            if done.returncode:
                lines = done.stdout.splitlines()
                cause = next((e for e in lines if 'error' in e.lower()), done.stdout)
                raise exception.InvalidConfiguration(
                    f'{program} cannot load a configuration in {folder} with the '
                    f'hooks in {self.hooks_dir}. Is [kea]hooks_dir that of this Kea, '
                    f'and does AppArmor or SELinux let it read both? {cause[-500:]!r}'
                )


def _relays_to_a_port(dnsmasq: str) -> bool:
    trial = ('--test', '--conf-file=/dev/null', '--dhcp-relay=::1,::1#1')
    return kea_program.run(dnsmasq, *trial).returncode == 0


def _release(program: str) -> tuple[int, int]:
    printed = kea_program.run(program, '-v').stdout.strip()
    release = kea_program.parse_release(printed)
    if release < OLDEST_KEA:
        raise exception.InvalidConfiguration(
            f'the driver needs Kea {OLDEST_KEA[0]}.{OLDEST_KEA[1]} or later, '
            f'but {program} -v says {printed[:200]!r}'
        )
    return release[0], release[1]


def _hooks_dir(given: str | None) -> pathlib.Path:
    folder = pathlib.Path(given).absolute() if given else hooks.installed()
    if folder is None or not (folder / hooks.LEASE_COMMANDS).is_file():
        raise exception.InvalidConfiguration(
            f'there is no {hooks.LEASE_COMMANDS} in {folder or "/usr"}: install '
            "Kea's hook libraries, or set [kea]hooks_dir"
        )
    return folder
