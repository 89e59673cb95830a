"""An option's payload as Kea must be told it, and what Kea cannot pass on.

Kea reads even hexadecimal data by its own definition of a standard option, and
writes it out anew. What is refused here passes its test of a configuration, on
2.2 or 3.0, and then reaches the client altered.
"""

import re

from ironic_netboot.kea import option_table
from ironic_netboot.kea.options import Json

_VENDOR_CLASSES = 124


def check(version: int, code: int, data: bytes) -> None:
    """Raise ValueError, without the data, if Kea would not send it as it is."""
    row = option_table.row(version, code)
    if option_table.Taker.NEUTRON not in row.takers and row.why:
        raise ValueError(f'option {code} cannot be sent: {row.why}')
    check_shape(version, code, data)


def check_shape(version: int, code: int, data: bytes) -> None:
    if not data:
        return
    shape = option_table.row(version, code).kea_shape
    if shape and not re.fullmatch(shape.pattern, data, re.DOTALL):
        raise ValueError(f'Kea takes {shape.description} for option {code}')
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
    return [{'name': name, 'code': option_table.VENDOR_OPTIONS, 'type': 'binary'}]
