"""Debian's packages that the lab needs, unpacked into the user's cache.

Installing a kernel or a boot loader would change what this machine itself boots.
These functions may download, so call them before entering a network namespace.
"""

from collections.abc import Callable
import fcntl
import os
import pathlib
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.loaders import apt

__all__: list[str] = []

# Debian 12's signed GRUB has no HTTP, and its iPXE has no build for arm64.
_LOADERS_SUITE = 'trixie'


def cache_folder() -> pathlib.Path:
    cache = os.environ.get('XDG_CACHE_HOME') or pathlib.Path.home() / '.cache'
    return pathlib.Path(cache, 'ironic-netboot')


def unpacked(
    name: str,
    architecture: str,
    choose: Callable[[apt.Archive], list[str]],
    suite: str | None = None,
) -> pathlib.Path:
    """Return the root of the packages that ``choose`` names, which is made once."""
    root = cache_folder() / name
    root.parent.mkdir(parents=True, exist_ok=True)
    with root.with_suffix('.lock').open('w') as lock:
        # Of labs that start together, one downloads and the others wait.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if root.exists():
            return root
        try:
            with (
                apt.archive(architecture, suite) as archive,
                tempfile.TemporaryDirectory(dir=root.parent) as scratch,
            ):
                archive.unpack(choose(archive), pathlib.Path(scratch, name))
                pathlib.Path(scratch, name).rename(root)
        except apt.AptError as error:
            raise exception.LabError(f'cannot get {name}: {error}') from None
    return root


def loaders(architecture: str) -> pathlib.Path:
    """iPXE, and the signed shim and GRUB. ``architecture`` is Debian's name."""
    names = ['ipxe', 'shim-signed', f'grub-efi-{architecture}-signed']
    name = f'loaders-{architecture}'
    return unpacked(name, architecture, lambda archive: names, _LOADERS_SUITE)


def arm64_guest() -> pathlib.Path:
    """The cloud kernel, and BusyBox."""
    return unpacked(
        'guest-arm64',
        'arm64',
        lambda archive: [*archive.depends('linux-image-cloud-arm64'), 'busybox-static'],
    )


def arm64_machine() -> pathlib.Path:
    """QEMU, which needs only the libraries of the one for x86, and its firmware."""
    names = ['qemu-system-arm', 'qemu-efi-aarch64']
    return unpacked('machine-arm64', 'amd64', lambda archive: names)


def x86_firmware() -> pathlib.Path:
    if pathlib.Path('/usr/share/OVMF/OVMF_CODE_4M.secboot.fd').exists():
        return pathlib.Path('/')
    return unpacked('machine-amd64', 'amd64', lambda archive: ['ovmf'])
