"""Small parts of Kea's configuration, such as the entries of ``option-data``."""

from collections.abc import Iterable
from collections.abc import Iterator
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


def lifetimes(lease: int, version: int) -> Json:
    return {'valid-lifetime': lease} | (
        {'preferred-lifetime': lease} if version == 6 else {}
    )


def passwords(value: object) -> Iterator[str]:
    """Yield those in a configuration: Kea may quote a part that it dislikes."""
    if isinstance(value, dict):
        for key, each in value.items():
            if key.endswith('password') and each and isinstance(each, str):
                yield each
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from passwords(each)
