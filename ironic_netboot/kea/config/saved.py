"""A configuration file of Kea's, as it lies on disk."""

import json
import pathlib
import re

from ironic_netboot.common import exception
from ironic_netboot.kea.options import Json

__all__: list[str] = []

# Kea's JSON has comments of three kinds, and may have a comma after its last item.
_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf'{_STRING}|(?:#|//)[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMA = re.compile(rf'{_STRING}|,(?=\s*[]}}])')


def read(path: pathlib.Path) -> tuple[int, Json]:
    """Return the IP version, and what is inside ``Dhcp4`` or ``Dhcp6``."""
    try:
        text = path.read_text(encoding='utf-8-sig', errors='replace')
        whole = json.loads(_LAST_COMMA.sub(r'\1', _COMMENT.sub(r'\1', text)))
    except OSError as error:
        raise exception.InvalidConfiguration(
            f'cannot read {path}: {error.strerror}'
        ) from None
    except json.JSONDecodeError as error:
        raise exception.InvalidConfiguration(
            f'{path} is not JSON, or has an include: {error.msg}'
        ) from None
    for version in (4, 6):
        if isinstance(whole, dict) and isinstance(whole.get(f'Dhcp{version}'), dict):
            return version, whole[f'Dhcp{version}']
    raise exception.InvalidConfiguration(f'{path} has neither Dhcp4 nor Dhcp6')
