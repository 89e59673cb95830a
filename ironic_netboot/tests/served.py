"""Compares a script that the API served with the file that Ironic wrote."""

import re

_LOOP = '\n\nexit 0\n\n# Added by ironic-netboot: '
_GUARDED = re.compile(
    r'(?m)^(kernel|initrd) --timeout 10000 (.*) \|\| goto netboot-download-failed\b'
)


def as_on_disk(served):
    """Take out exactly what the API must add to Ironic's template by default."""
    text = served if isinstance(served, str) else served.decode()
    script, _, loop = text.partition(_LOOP)
    script, count = _GUARDED.subn(r'\1 \2', script)
    if count != 2 or not loop.endswith('\nreboot\n'):
        raise AssertionError(f'the kernel and ramdisk have no way back:\n{text}')
    return script if isinstance(served, str) else script.encode()
