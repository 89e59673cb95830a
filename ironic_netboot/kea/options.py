"""Entries of Kea's ``option-data`` lists."""

from collections.abc import Iterable
from typing import Any

from ironic_netboot.kea.addresses import Address

Json = dict[str, Any]


def text(name: str, value: str) -> Json:
    # Kea reads the data as CSV, and silently cuts it at a bare comma.
    return {'name': name, 'data': value.replace('\\', '\\\\').replace(',', '\\,')}


def binary(name: str, value: bytes) -> Json:
    return {'name': name, 'csv-format': False, 'data': value.hex()}


def addresses(name: str, values: Iterable[Address]) -> Json:
    return {'name': name, 'data': ', '.join(map(str, values))}


def always(option: Json) -> Json:
    """Send the option even to a client that does not ask for it."""
    return option | {'always-send': True}
