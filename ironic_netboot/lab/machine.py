"""A QEMU machine with real firmware, under software emulation."""

from collections.abc import Sequence
import enum
import pathlib
import re

from ironic_netboot.common import exception
from ironic_netboot.lab import boards
from ironic_netboot.lab import guest
from ironic_netboot.lab import network
from ironic_netboot.lab import process

QEMU = 'qemu-system-x86_64'
_OVMF = pathlib.Path('/usr/share/ovmf/OVMF.fd')
_ESCAPES = re.compile(r'\x1b\[[0-9;?=]*[A-Za-z]|\r')
# The BIOS breaks lines at the screen's edge.
_WRAPPED = re.compile(r'^(.{80})\n', re.MULTILINE)


class Firmware(enum.StrEnum):
    BIOS = 'bios'
    UEFI_PXE = 'uefi-pxe'
    UEFI_HTTP = 'uefi-http'


def _qemu(firmware: Firmware) -> list[str]:
    command = [process.require_program(QEMU, 'qemu-system-x86')]
    if firmware is Firmware.BIOS:
        return command
    if not _OVMF.exists():
        raise exception.LabError(f'{_OVMF} is missing: install the package ovmf')
    return [*command, '-machine', 'q35', '-bios', str(_OVMF)]


def _uefi_options(firmware: Firmware, ipv6: bool) -> list[str]:
    # OVMF does not start its network stack without a source of randomness.
    options = ['-device', 'virtio-rng-pci']
    wanted = (6 if ipv6 else 4) if firmware is Firmware.UEFI_PXE else None
    for version in {4, 6} - {wanted}:
        options += [
            '-fw_cfg',
            f'name=opt/org.tianocore/IPv{version}PXESupport,string=n',
        ]
    return options


class Machine(process.Process):
    """Its log is its serial console. It exits when the guest reboots."""

    def __init__(
        self,
        name: str,
        folder: pathlib.Path,
        macs: Sequence[str],
        plug: network.Bridge | str,
        firmware: Firmware = Firmware.BIOS,
        board: boards.Board | None = None,
    ) -> None:
        """Plug it into a bridge, or have QEMU's own DHCP hand out the URL ``plug``."""
        command = board.qemu(folder / f'{name}.vars') if board else _qemu(firmware)
        command += ['-accel', 'tcg', '-m', '512', '-nodefaults', '-nographic']
        command += ['-serial', 'stdio', '-no-reboot']
        if firmware is not Firmware.BIOS:
            ipv6 = not isinstance(plug, str) and plug.subnet.version == 6
            command += _uefi_options(firmware, ipv6)
        for index, mac in enumerate(macs):
            if isinstance(plug, str):
                # The guest sees this host at 127.0.0.1, so one URL fits both.
                backend = 'user,net=127.0.0.0/24,host=127.0.0.1,dhcpstart=127.0.0.100'
                backend += f',dns=127.0.0.3,bootfile={plug}'
            else:
                backend = f'tap,ifname={plug.add_tap()},script=no,downscript=no'
            device = f'virtio-net-pci,netdev=net{index},mac={mac}'
            device += ',bootindex=1' if index == 0 else ''
            # Without QEMU's iPXE ROM, OVMF has to download its loader.
            device += '' if firmware is Firmware.BIOS else ',romfile='
            command += ['-netdev', f'{backend},id=net{index}', '-device', device]
        super().__init__(name, command, folder)

    def add_disk(self, image: pathlib.Path) -> None:
        """The firmware tries it after the network. Call this before ``start``."""
        drive = f'id=disk,file={image},format=raw,if=none,snapshot=on'
        self.command += ['-drive', drive]
        self.command += ['-device', 'virtio-blk-pci,drive=disk,bootindex=2']

    def log(self) -> str:
        return _WRAPPED.sub(r'\1', _ESCAPES.sub('', super().log()))

    def wait_for_guest(self, timeout: float = 300) -> str:
        """Return what the booted guest says about itself."""
        return self.wait_until(lambda: guest.report(self.log()), 'it booted', timeout)

    def wait_for_console(self, text: str, timeout: float = 300) -> None:
        self.wait_until(lambda: text in self.log(), f'it printed {text!r}', timeout)
