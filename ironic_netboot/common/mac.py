"""MAC addresses, as firmware and people spell them."""

import re
from typing import NewType

#: Six octets in lower case with colons, as Ironic stores a port's address.
MAC = NewType('MAC', str)

_SPELLINGS = re.compile(
    r'[0-9a-f]{1,2}([:-])[0-9a-f]{1,2}(?:\1[0-9a-f]{1,2}){4,18}'
    r'|[0-9a-f]{4}\.[0-9a-f]{4}\.[0-9a-f]{4}'
    r'|(?:[0-9a-f]{2}){6,20}',
    re.ASCII | re.IGNORECASE,
)


def parse(text: str) -> MAC:
    """Return the address of the port that ``text`` names, or raise ValueError."""
    match = _SPELLINGS.fullmatch(text)
    if not match:
        raise ValueError('not a MAC address')
    if separator := match[1]:
        octets = bytes(int(part, 16) for part in text.split(separator))
    else:
        octets = bytes.fromhex(text.replace('.', ''))

    if len(octets) == 7 and octets[0] == 1:
        # PXELINUX and BOOTIF put the hardware type in front.
        octets = octets[1:]
    elif len(octets) in (8, 20):
        # InfiniBand. Ironic enrols the GUID without its two middle octets.
        octets = octets[-8:-5] + octets[-3:]
    if len(octets) != 6:
        raise ValueError(f'an address of {len(octets)} octets is not a MAC address')
    return MAC(octets.hex(':'))
