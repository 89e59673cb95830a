"""An option's payload as Kea must be told it."""

from ironic_netboot.kea.options import Json


def kea_entry(version: int, code: int, data: bytes) -> Json:
    return {'code': code, 'csv-format': False, 'data': data.hex()}


def kea_definitions(version: int) -> list[Json]:
    """Return the server's global ``option-def``."""
    return (
        [{'name': 'vendor-encapsulated-options', 'code': 43, 'type': 'binary'}]
        if version == 4
        else []
    )
