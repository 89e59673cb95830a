"""The versions of Kea that a lab can run, and where their parts are."""

import dataclasses
import functools
import os
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.kea import hooks
from ironic_netboot.lab import process


def unpacked(name: str, part: str) -> pathlib.Path:
    """Find something that ``tools/unpack-servers`` provides."""
    cache = os.environ.get('NETBOOT_SERVERS') or '/var/cache/ironic-netboot'
    found = next(pathlib.Path(cache, name).glob(part), None)
    if found is None:
        raise exception.LabError(
            f'{cache}/{name} has no {part}: '
            f'run `tools/unpack-servers {name}` in the source tree'
        )
    return found


@dataclasses.dataclass(frozen=True)
class Release:
    # With neither, it is the one that is installed on this host.
    unpacked_as: str | None = None
    prefix: pathlib.Path | None = None

    def program(self, name: str) -> str:
        """Find kea-dhcp4, kea-dhcp6, kea-ctrl-agent, kea-admin or perfdhcp."""
        if self.unpacked_as:
            return str(unpacked(self.unpacked_as, f'launchers/{name}'))
        if self.prefix:
            return str(self.prefix / 'sbin' / name)
        if name.startswith('kea-dhcp'):
            return process.require_program(name, f'{name}-server')
        return process.require_program(
            name, 'kea-admin' if name == 'perfdhcp' else name
        )

    @property
    def program_dir(self) -> str:
        return os.path.dirname(self.program('kea-dhcp4'))

    @functools.cached_property
    def version(self) -> str:
        """Such as ``2.2``."""
        return process.run(self.program('kea-dhcp4'), '-v').rpartition('.')[0]

    @property
    def hooks_dir(self) -> pathlib.Path:
        if self.unpacked_as:
            return unpacked(self.unpacked_as, 'usr/lib/*/kea/hooks')
        if self.prefix:
            return next(self.prefix.glob('lib*/**/kea/hooks'))
        if found := hooks.installed():
            return found
        raise exception.LabError("Kea's hooks are missing: install kea-common")


# Debian 12 has 2.2.
INSTALLED = Release()
V2_6 = Release('kea-2.6')
V3_0 = Release('kea-3.0')


def given() -> list[Release]:
    """Return those that Debian lacks, whose prefixes the tester has named."""
    prefixes = os.environ.get('NETBOOT_KEA_PREFIXES', '').split(os.pathsep)
    return [Release(prefix=pathlib.Path(each)) for each in prefixes if each]
