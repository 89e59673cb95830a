"""A Redfish BMC: sushy-tools, with QEMU behind its power button.

It is a program of its own. Its one argument is the JSON that ``server.py`` makes.
"""

from concurrent import futures
import json
import pathlib
import sys
import time
from typing import Any

from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems import fakedriver

from ironic_netboot.lab import process


class QemuDriver(fakedriver.FakeDriver):
    """The fake driver keeps the boot device and mode. Power is QEMU's."""

    def __init__(self) -> None:
        super().__init__()
        self._spec = self._config['LAB_SERVER']
        self._qemu = process.Process('console', [], pathlib.Path.cwd())
        # A child dies with the thread that started it, and a request's is brief.
        self._button = futures.ThreadPoolExecutor(1)

    def get_power_state(self, identity: str) -> str:
        return 'On' if self._qemu.running else 'Off'

    def set_power_state(self, identity: str, state: str) -> None:
        self._button.submit(self._press, state, self.get_boot_device(identity)).result()

    def _press(self, state: str, boot_device: str) -> None:
        if not state.endswith('On'):
            self._qemu.kill()
        if state.endswith(('On', 'Restart')) and not self._qemu.running:
            self._qemu.command = self._spec['commands'][boot_device]
            if pathlib.Path(self._spec['hang_flag']).exists():
                self._qemu.command = [*self._qemu.command, '-S']
            self._qemu.start()
        with open(self._spec['power_log'], 'a') as log:
            print(json.dumps([time.time(), state, boot_device]), file=log)


def serve(spec: dict[str, Any]) -> None:
    system = {
        'uuid': spec['uuid'],
        'name': 'server',
        'boot_mode': 'UEFI' if spec['secure_boot'] else 'Legacy',
        'secure_boot': spec['secure_boot'],
        'nics': [{'mac': spec['mac']}],
    }
    emulator.app.configure(
        extra_config={
            'LAB_SERVER': spec,
            'SUSHY_EMULATOR_FAKE_DRIVER': True,
            'SUSHY_EMULATOR_FAKE_SYSTEMS': [system],
            'SUSHY_EMULATOR_STATE_DIR': 'bmc-state',
        }
    )
    # sushy-tools has no entry point for a driver.
    fakedriver.FakeDriver = QemuDriver
    emulator.app.run(spec['host'], spec['port'])


if __name__ == '__main__':
    serve(json.loads(sys.argv[1]))
