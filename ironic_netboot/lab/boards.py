"""The kinds of UEFI machine that the lab has, beside the ordinary x86 one."""

import dataclasses
import pathlib
import shutil

from ironic_netboot.lab import client
from ironic_netboot.lab import guest
from ironic_netboot.lab import packages
from ironic_netboot.lab import process

__all__: list[str] = []

_ARM_QEMU = 'qemu-system-aarch64'


@dataclasses.dataclass(frozen=True)
class Board:
    #: Ironic's name for it.
    arch: str = 'x86_64'
    #: Enforced, with Microsoft's keys, as servers are sold.
    secure_boot: bool = False

    @property
    def is_arm(self) -> bool:
        return self.arch == 'aarch64'

    def loaders(self) -> pathlib.Path:
        return packages.loaders('arm64' if self.is_arm else 'amd64')

    def kernel(self) -> pathlib.Path:
        if not self.is_arm:
            return guest.debian_kernel()
        return next(packages.arm64_guest().glob('boot/vmlinuz-*'))

    def download(self) -> None:
        """Get all that it needs. Call this before entering a network namespace."""
        self.loaders()
        self.kernel()
        self._firmware()

    def linux_images(
        self, folder: pathlib.Path, kernel: pathlib.Path | None = None
    ) -> client.Images:
        busybox = None
        if self.is_arm:
            busybox = next(packages.arm64_guest().glob('**/bin/busybox'))
        folder = folder / self.arch
        folder.mkdir(exist_ok=True)
        return guest.linux_images(folder, kernel or self.kernel(), busybox)

    def kernel_arguments(self, node_name: str) -> str:
        arguments = client.kernel_arguments(node_name)
        return arguments.replace('ttyS0', 'ttyAMA0') if self.is_arm else arguments

    def _firmware(self) -> tuple[pathlib.Path, pathlib.Path]:
        """Return its code, and its variables as they leave the factory."""
        keys = '.ms' if self.secure_boot else ''
        if self.is_arm:
            folder = packages.arm64_machine() / 'usr/share/AAVMF'
            return folder / f'AAVMF_CODE{keys}.fd', folder / f'AAVMF_VARS{keys}.fd'
        folder = packages.x86_firmware() / 'usr/share/OVMF'
        return folder / f'OVMF_CODE_4M{keys}.fd', folder / f'OVMF_VARS_4M{keys}.fd'

    def qemu(self, variables: pathlib.Path) -> list[str]:
        """Return QEMU and its options. ``variables`` becomes the machine's own."""
        code, factory_variables = self._firmware()
        shutil.copyfile(factory_variables, variables)
        if self.is_arm:
            unpacked = packages.arm64_machine() / 'usr/bin' / _ARM_QEMU
            command = [process.find_program(_ARM_QEMU) or str(unpacked)]
            command += ['-machine', 'virt', '-cpu', 'cortex-a57']
        else:
            command = [process.require_program('qemu-system-x86_64', 'qemu-system-x86')]
            command += ['-machine', 'q35,smm=on']
            command += ['-global', 'driver=cfi.pflash01,property=secure,value=on']
        flash = 'if=pflash,format=raw'
        return [
            *command,
            *('-drive', f'{flash},unit=0,readonly=on,file={code}'),
            *('-drive', f'{flash},unit=1,file={variables}'),
        ]
