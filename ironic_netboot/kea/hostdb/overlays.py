"""How a reservation is written over one of Kea's rows, and taken off it again.

A MAC can have several rows in ``hosts``: a global one, and one in each subnet where the
operator fixed an address for it. Kea does not merge them. It takes options and classes
from the subnet's row if there is one, and else from the global row. So the whole
reservation is written to every row of the MAC, whoever made that row.

What we write to a row is its *overlay*. The operator's values that it overwrites are
*covered*: the ledger keeps them, and they return when the reservation is removed.
"""

import dataclasses
import ipaddress
import re
from typing import Any

from ironic_netboot.kea import boot
from ironic_netboot.kea import classes
from ironic_netboot.kea import option_table
from ironic_netboot.kea.hostdb import reservations

# Classes that mark a row, for the static configuration (``config.host_config``) to act
# on. This one says that the row has a script for iPXE.
SCRIPT_CLASS = 'netboot-script'
# Its loader is iPXE by TFTP, which a UEFI HTTP client cannot fetch.
TFTP_CLASS = 'netboot-tftp'
SILENCED_CLASS = 'netboot-silenced'

CLASSES = {4: 'dhcp4_client_classes', 6: 'dhcp6_client_classes'}
NEXT_SERVER = 'dhcp4_next_server'
FILE = 'dhcp4_boot_file_name'
COLUMNS = {4: (CLASSES[4], NEXT_SERVER, FILE), 6: (CLASSES[6],)}

_OUR_CLASSES = re.compile(
    rf'(^|,)\s*({SCRIPT_CLASS}|{TFTP_CLASS}|{SILENCED_CLASS})\s*(?=,|$)'
)
_MAX_CLASSES = 255
# Kea 2.2 splits a longer DHCPv4 option.
_MAX_OPTION = 253

Fields = dict[str, Any]
# For each column that was changed: the operator's value, then ours.
Covered = dict[str, list[Any]]


@dataclasses.dataclass(frozen=True)
class Overlay:
    """What a reservation adds to each of its MAC's rows, for one IP version."""

    classes: tuple[str, ...] = ()
    fields: Fields = dataclasses.field(default_factory=dict)
    # By code: the value, and whether a client that does not ask gets it too.
    options: dict[int, tuple[bytes, bool]] = dataclasses.field(default_factory=dict)


def build(reservation: reservations.Reservation, version: int) -> Overlay:
    wanted = reservation.boot(version) or reservations.Boot()
    names = [SILENCED_CLASS] if reservation.silenced else []
    if wanted.script_url:
        names.append(SCRIPT_CLASS)
        if wanted.loader and not wanted.loader.startswith(('http://', 'https://')):
            names.append(TFTP_CLASS)
    fields = _bootp_fields(wanted) if version == 4 else {}
    return Overlay(tuple(names), fields, _options(wanted, version))


def _bootp_fields(wanted: reservations.Boot) -> Fields:
    fields: Fields = {}
    if wanted.next_server:
        fields[NEXT_SERVER] = int(ipaddress.IPv4Address(wanted.next_server))
    if wanted.script_url:
        # iPXE prefers this field to option 67, and would load itself for ever.
        # Left empty, it is filled by the client's class.
        fields[FILE] = None
    elif wanted.loader:
        fits = len(wanted.loader) <= boot.MAX_FILE_FIELD
        fields[FILE] = wanted.loader if fits else None
    return fields


def _options(wanted: reservations.Boot, version: int) -> dict[int, tuple[bytes, bool]]:
    options = {option.code: (option.value, False) for option in wanted.options}
    if wanted.loader:
        options[option_table.LOADER[version]] = (_ended(wanted.loader, version), True)
    if wanted.script_url:
        options[option_table.SCRIPT[version]] = (wanted.script_url.encode(), True)
    if wanted.http:
        options[option_table.VENDOR_CLASS[version]] = (
            classes.HTTP_CLIENT[version],
            True,
        )
    if name := wanted.tftp_server_name:
        options[option_table.TFTP_SERVER_NAME] = (_ended(name, version), False)
    if address := wanted.tftp_server_address:
        packed = ipaddress.IPv4Address(address).packed
        options[option_table.TFTP_SERVER_ADDRESS] = (packed, False)
    return options


def _ended(text: str, version: int) -> bytes:
    """Firmware may read a DHCPv4 option up to a zero, whatever its length says.

    Kea strips zeros from the end, so a space follows ours. The BOOTP field is no way
    round this: a row's goes to iPXE too.
    """
    ended = text.encode() + b'\0 '
    return ended if version == 4 and len(ended) <= _MAX_OPTION else text.encode()


def uncover(fields: Fields, covered: Covered, version: int) -> Fields:
    """Return the row's columns as they would be without our overlay.

    A column that the operator has edited since we wrote it keeps the edited value.
    """
    theirs = dict(fields)
    for column, (before, ours) in covered.items():
        # Kea's own commands write a NULL back as an empty string or a zero.
        if (fields[column] or None) == ours:
            theirs[column] = before
    names = theirs[CLASSES[version]]
    if names and _OUR_CLASSES.search(names):
        theirs[CLASSES[version]] = _OUR_CLASSES.sub('', names).lstrip(', ') or None
    return theirs


def cover(theirs: Fields, overlay: Overlay, version: int) -> tuple[Fields, Covered]:
    """Return the row's columns with the overlay, and the values that it covers."""
    fields = theirs | overlay.fields
    if overlay.classes:
        column = CLASSES[version]
        fields[column] = ','.join(filter(None, [theirs[column], *overlay.classes]))
        if len(fields[column]) > _MAX_CLASSES:
            raise reservations.InvalidReservation(
                f'{column} holds {_MAX_CLASSES} characters, and has no room for '
                f'{",".join(overlay.classes)}'
            )
    covered = {
        column: [theirs[column], value]
        for column, value in fields.items()
        if value != theirs[column]
    }
    return fields, covered
