"""A simulated machine: its power, its disk, and what iPXE does with the root script."""

import random
import re
import threading
import time

import requests

from ironic_netboot.tests.full.chaos import agent
from ironic_netboot.tests.full.chaos import power

KERNEL = random.Random('kernel').randbytes(2**18)
RAMDISK = random.Random('ramdisk').randbytes(2**19)
_POST_SECONDS = (3, 7)
_LINUX_SECONDS = (1, 3)
# The default of [netboot]fetch_timeout, and the root script's longest pause.
_FETCH_SECONDS = 15
_MAX_PAUSE = 16


class Machine:
    def __init__(self, number, api_url, folder, seed):
        self.name = f'node-{number}'
        self.mac = f'52:54:00:00:{number // 256:02x}:{number % 256:02x}'
        self.address = f'127.1.{number // 250}.{number % 250 + 1}'
        self.folder = folder / self.name
        self.folder.mkdir()
        self.random = random.Random(f'{seed} {self.name}')
        self.disk = b''
        self.boots = 0
        #: As on real hardware, Ironic's choice of the network holds for one boot.
        self.next_boot_device = 'disk'
        self._script_url = f'{api_url}/v1/boot/{self.mac}/boot.ipxe'
        self._button = threading.Lock()
        self._uptime = None
        self._post_ends = 0

    @property
    def is_in_post(self):
        return self.is_on and time.monotonic() < self._post_ends

    @property
    def is_on(self):
        return self._uptime is not None

    def power_on(self):
        with self._button:
            if not self._uptime:
                self.boots += 1
                self._uptime = uptime = power.Uptime(self.name)
                uptime.say('power on')
                uptime.spawn(lambda: self._boot(uptime))

    def power_off(self):
        with self._button:
            if self._uptime:
                self._uptime.say('power off')
                self._uptime.ended.set()
                self._uptime = None

    def _boot(self, uptime):
        seconds = self.random.uniform(*_POST_SECONDS)
        self._post_ends = time.monotonic() + seconds
        uptime.sleep(seconds)
        device, self.next_boot_device = self.next_boot_device, 'disk'
        if device == 'pxe' and (arguments := self._load_linux(uptime)):
            uptime.sleep(self.random.uniform(*_LINUX_SECONDS))
            agent.run_as_service(self, uptime, arguments)
        else:
            uptime.say('boots from its disk')

    def _load_linux(self, uptime):
        """Return the kernel's arguments, or None if there is nothing to boot."""
        pause = 1
        while True:
            try:
                if not (script := self._get_script(uptime)):
                    return None
                arguments = _download(uptime, script, 'kernel', KERNEL)
                _download(uptime, script, 'initrd', RAMDISK)
                return dict(re.findall(r'(\S+?)=(\S+)', arguments))
            except requests.RequestException:
                uptime.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE)

    def _get_script(self, uptime):
        """Return None if the API says that there is none."""
        deadline = time.monotonic() + _FETCH_SECONDS
        while (patience := deadline - time.monotonic()) > 0:
            response = uptime.fetch(self._script_url, timeout=patience)
            if pause := response.headers.get('Retry-After'):
                uptime.sleep(min(int(pause), patience))
            elif response.status_code == 404:
                return None
            else:
                response.raise_for_status()
                return response.text
        raise requests.Timeout


def _download(uptime, script, verb, expected):
    """Run the script's first line with that verb, and return the line's arguments."""
    line = re.search(rf'(?m)^{verb} --timeout (\d+) (\S+)(.*)', script)
    milliseconds, url, arguments = line.groups()
    response = uptime.fetch(url, timeout=int(milliseconds) / 1000)
    response.raise_for_status()
    if response.content != expected:
        raise AssertionError(f'{url} is damaged')
    return arguments
