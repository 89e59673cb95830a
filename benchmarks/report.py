"""What every benchmark prints."""

import os
import pathlib
import platform
import re
import time


def machine() -> str:
    model = re.search(r'model name\s*: (.*)', pathlib.Path('/proc/cpuinfo').read_text())
    cores = len(os.sched_getaffinity(0))
    return f'{cores} cores of {model[1] if model else platform.machine()}'


class Goals:
    def __init__(self) -> None:
        self._missed = 0
        self._started = time.monotonic()

    def check(self, text: str, reached: bool) -> None:
        print(f'  {"met   " if reached else "MISSED"}  {text}', flush=True)
        self._missed += not reached

    def conclude(self) -> int:
        """Return the exit status."""
        seconds = time.monotonic() - self._started
        print(f'\n{self._missed} goals missed, in {seconds:.0f} s')
        return 1 if self._missed else 0
