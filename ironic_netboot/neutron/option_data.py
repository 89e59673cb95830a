"""An option's payload as Kea must be told it, and what Kea cannot pass on.

Kea reads even hexadecimal data by its own definition of a standard option, and
writes it out anew. What is refused here passes its test of a configuration, on
2.2 or 3.0, and then reaches the client altered.
"""

import re

from ironic_netboot.kea.options import Json

_FROM_SUBNET = "Kea takes it from the subnet, and ignores a port's"
_NESTED = 'Kea drops or rewrites the options inside it'
_UNSENDABLE = {
    4: {
        **dict.fromkeys((1, 58, 59), _FROM_SUBNET),
        **dict.fromkeys((122, 125), _NESTED),
    },
    6: {
        16: 'dnsmasq writes no enterprise number, and Kea needs one',
        **dict.fromkeys((17, 94, 95, 96), _NESTED),
    },
}
_NAME = rb'(?:[^\0]+\0)'
# The payloads that Kea leaves whole: a pattern, its description, the codes.
_SHAPES = {
    4: [
        (rb'.', '1 octet', (19, 20, 23, 27, 29, 30, 31, 34, 36, 37, 39, 46, 116)),
        (rb'.', '1 octet', (156, 157)),
        (rb'.{2}', '2 octets', (13, 22, 26)),
        (rb'.{3}', '3 octets', (94,)),
        (rb'.{4}', '4 octets', (2, 16, 24, 28, 32, 35, 38, 108, *range(152, 156), 159)),
        (rb'.(?:.{4})+', '1 octet and addresses', (78,)),
        (rb'.{18}(?:.{4})+', '18 octets and addresses', (212,)),
        (_NAME, 'one domain name', (137, 213)),
        # Kea cannot split these, and fails to write the answer: 121 and 143 on 3.0.
        (rb'.{1,253}', 'up to 253 octets', (25, 79, 93, 117, 121, 124, 143)),
    ],
    6: [
        (rb'.{2}', '2 octets', (135,)),
        (rb'.{3}', '3 octets', (62,)),
        (rb'.{4}', '4 octets', (32, 82, 83)),
        (rb'.{16}', '16 octets', (80,)),
        (_NAME, 'one domain name', (51, 57, 64, 65)),
        (
            rb'(?:\0[\x01\x02]\0\x10.{16}|\0\x03..%b)+' % _NAME,
            'addresses or names',
            (56,),
        ),
    ],
}
_VENDOR_OPTIONS, _VENDOR_CLASSES = 43, 124


def check(version: int, code: int, data: bytes) -> None:
    """Raise ValueError, without the data, if Kea would not send it as it is."""
    if reason := _UNSENDABLE[version].get(code):
        raise ValueError(f'option {code} cannot be sent: {reason}')
    if not data:
        return
    for pattern, shape, codes in _SHAPES[version]:
        if code in codes and not re.fullmatch(pattern, data, re.DOTALL):
            raise ValueError(f'Kea takes {shape} for option {code}')
    # An enterprise number, a length and that many octets. Kea 2.2 garbles a second.
    if (version, code) == (4, _VENDOR_CLASSES) and [*data[4:5]] != [len(data) - 5]:
        raise ValueError(f"Kea takes one vendor's class for option {code}")


def kea_entry(version: int, code: int, data: bytes) -> Json:
    """Return an entry of ``option-data``, for a class, a subnet or a reservation."""
    return {
        'space': f'dhcp{version}',
        'code': code,
        'csv-format': False,
        'data': data.hex(),
    }


def kea_definitions(version: int) -> list[Json]:
    """Return the server's global ``option-def``."""
    if version == 6:
        return []
    # Otherwise Kea reads the payload as sub-options, and drops what is not one.
    name = 'vendor-encapsulated-options'
    return [{'name': name, 'code': _VENDOR_OPTIONS, 'type': 'binary'}]
