"""The machine that gets deployed, as the lab sees it: console, power and disk."""

from collections.abc import Iterator
import contextlib
import json
import pathlib
import sys
from typing import NamedTuple
import uuid

import psutil

from ironic_netboot.lab import boards
from ironic_netboot.lab import client
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab.deploy import image
from ironic_netboot.lab.deploy import ramdisk

# The agent waits half a minute for a disk of at least 4 GiB. The file is sparse.
_DISK_SIZE = 5 * 2**30


class PowerRequest(NamedTuple):
    time: float
    reset_type: str
    boot_device: str


class Server(process.Process):
    """The process is the BMC, which starts and kills QEMU."""

    def __init__(
        self,
        folder: pathlib.Path,
        bridge: network.Bridge,
        agent: ramdisk.Ramdisk,
        board: boards.Board | None = None,
        http_boot: bool = False,
    ) -> None:
        folder.mkdir()
        self.mac = client.random_mac()
        self.endpoint = network.Endpoint('127.0.0.1')
        self._uuid = str(uuid.uuid4())
        self._disk = folder / 'disk'
        with self._disk.open('wb') as disk:
            disk.write(image.boot_sector("A former tenant's system"))
            disk.truncate(_DISK_SIZE)
        self._power_log = folder / 'power.log'
        self._power_log.touch()
        #: While this file exists, the machine powers on and runs no instruction.
        self.hang_flag = folder / 'hang'
        uefi = machine.Firmware.UEFI_HTTP if http_boot else machine.Firmware.UEFI_PXE
        firmware = uefi if board else machine.Firmware.BIOS
        self._vm = machine.Machine(
            'console', folder, [self.mac], bridge, firmware, board
        )
        self._vm.log_path.touch()
        spec = {
            'uuid': self._uuid,
            'mac': self.mac,
            'secure_boot': bool(board and board.secure_boot),
            'host': self.endpoint.host,
            'port': self.endpoint.port,
            'power_log': str(self._power_log),
            'hang_flag': str(self.hang_flag),
            'commands': {
                'Pxe': self._qemu_command(agent, ''),
                'Hdd': self._qemu_command(agent, ',bootindex=0'),
            },
        }
        command = [sys.executable, '-m', f'{__package__}.bmc', json.dumps(spec)]
        super().__init__('bmc', command, folder)

    def _qemu_command(self, agent: ramdisk.Ramdisk, disk_options: str) -> list[str]:
        own = f'id=own,file={self._disk},format=raw,if=none,cache=unsafe'
        root = f'id=agent,file={agent.root_disk},format=raw,if=none,readonly=on'
        return [
            # A real server comes back when iPXE gives up and reboots.
            *(str(word) for word in self._vm.command if word != '-no-reboot'),
            # With RDRAND, Linux does not stop to gather entropy.
            *('-cpu', 'qemu64,+rdrand', '-boot', 'strict=on'),
            *('-drive', own, '-device', f'virtio-blk-pci,drive=own{disk_options}'),
            *('-drive', root, '-device', 'virtio-blk-pci,drive=agent'),
        ]

    @property
    def driver_info(self) -> dict[str, str]:
        return {
            'redfish_address': self.endpoint.url,
            'redfish_system_id': f'/redfish/v1/Systems/{self._uuid}',
            'redfish_auth_type': 'basic',
        }

    def console(self) -> str:
        """All that the machine has printed, in all its boots."""
        return self._vm.log()

    def power_requests(self) -> list[PowerRequest]:
        """What the BMC was asked to do, even where that changed nothing."""
        lines = self._power_log.read_text().split('\n')[:-1]
        return [PowerRequest(*json.loads(line)) for line in lines]

    def read_disk(self, size: int) -> bytes:
        with self._disk.open('rb') as disk:
            return disk.read(size)

    def _qemu(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children() if self.running else []

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Hold the machine still. Its BMC goes on saying that it is on."""
        held = self._qemu()
        for each in held:
            each.suspend()
        try:
            yield
        finally:
            for each in held:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.resume()

    def kill(self) -> None:
        for each in self._qemu():
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        super().kill()
