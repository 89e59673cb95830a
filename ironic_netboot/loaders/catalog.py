"""Which loaders a site needs, under which names, and where packages have them."""

import dataclasses
import enum
import pathlib
import posixpath

from ironic_netboot.dhcp import site
from ironic_netboot.kea.boot import Firmware

# A message of GRUB's HTTP module. A signed GRUB can load no module that it lacks.
_HTTP_MARK = b'unsupported HTTP response'
NO_HTTP_FIX = (
    'take it from Debian 13 or later, with "ironic-netboot loaders --suite trixie", or '
    'from other packages with --from'
)
DEFAULT_ARM64_IPXE = 'ipxe-arm64.efi'


class Program(enum.StrEnum):
    IPXE = 'iPXE'
    SHIM = 'shim'
    GRUB = 'GRUB'


@dataclasses.dataclass(frozen=True)
class Architecture:
    #: Ironic's name for it.
    name: str
    firmware: Firmware
    debian: str
    #: What the names of its EFI programs end in.
    efi: str

    @property
    def packages(self) -> list[str]:
        return ['ipxe', 'shim-signed', f'grub-efi-{self.debian}-signed']

    def grub_beside(self, shim: str) -> str:
        """shim asks for this name, in its own folder."""
        return posixpath.join(posixpath.dirname(shim), f'grub{self.efi}.efi')


X86_64 = Architecture('x86_64', Firmware.X64, 'amd64', 'x64')
AARCH64 = Architecture('aarch64', Firmware.ARM64, 'arm64', 'aa64')
ARCHITECTURES = {each.name: each for each in (X86_64, AARCH64)}


@dataclasses.dataclass(frozen=True)
class Loader:
    #: What DHCP or shim asks for.
    name: str
    program: Program
    #: Where it may be in unpacked packages, best first.
    patterns: tuple[str, ...]

    def find(self, root: pathlib.Path) -> pathlib.Path | None:
        found = (path for each in self.patterns for path in sorted(root.glob(each)))
        return next(filter(pathlib.Path.is_file, found), None)


def has_http(grub: bytes) -> bool:
    return _HTTP_MARK in grub


def _ipxe(name: str, *builds: str) -> Loader:
    # Debian's folders, and then Fedora's.
    folders = ('usr/lib/ipxe', 'boot', 'usr/share/ipxe')
    patterns = (f'{folder}/{build}' for build in builds for folder in folders)
    return Loader(name, Program.IPXE, tuple(patterns))


def _ipxe_loaders(architecture: Architecture) -> list[Loader]:
    name = site.ipxe_name(architecture.firmware)
    if architecture is AARCH64:
        builds = ('ipxe-arm64.efi', 'arm64-efi/snponly.efi')
        return [_ipxe(name or DEFAULT_ARM64_IPXE, *builds)]
    loaders = []
    if name:
        # A site that asks for this build wants iPXE's own drivers, not the firmware's.
        is_full = posixpath.basename(name) == 'ipxe.efi'
        full = ('ipxe-amd64.efi', 'ipxe-x86_64.efi', 'ipxe.efi')
        thin = ('snponly.efi', 'ipxe-snponly-x86_64.efi')
        loaders.append(_ipxe(name, *(full if is_full else thin)))
    if name := site.ipxe_name(Firmware.BIOS):
        build = posixpath.basename(name)
        is_known = build in ('ipxe.pxe', 'undionly.kkpxe')
        loaders.append(_ipxe(name, build if is_known else 'undionly.kpxe'))
    return loaders


def loaders(architecture: Architecture) -> list[Loader]:
    firmware, efi = architecture.firmware, architecture.efi
    shim = site.shim_name(firmware) or site.DEFAULT_SHIMS[firmware]
    shims = (
        f'usr/lib/shim/shim{efi}.efi.signed.latest',
        f'usr/lib/shim/shim{efi}.efi.signed',
        f'boot/efi/EFI/*/shim{efi}.efi',
    )
    grubs = (
        f'usr/lib/grub/*-efi-signed/grubnet{efi}.efi.signed',
        f'boot/efi/EFI/*/grub{efi}.efi',
    )
    grub = Loader(architecture.grub_beside(shim), Program.GRUB, grubs)
    # A site without Secure Boot may have DHCP name GRUB itself.
    first = [] if grub.name == shim else [Loader(shim, Program.SHIM, shims)]
    return [*_ipxe_loaders(architecture), *first, grub]
