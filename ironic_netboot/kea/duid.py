"""The identity of a DHCPv6 server. Its clients renew with no other."""

from ironic_netboot.common import exception
from ironic_netboot.kea.options import Json

__all__: list[str] = []

_LLT, _EN, _LL = 1, 2, 3
_ETHERNET = 1


def of_mac(mac: bytes) -> bytes:
    return _LL.to_bytes(2) + _ETHERNET.to_bytes(2) + mac


def is_usable(duid: bytes) -> bool:
    return 8 < len(duid) <= 128 and int.from_bytes(duid[:2]) in (_LLT, _EN, _LL)


def parse(text: str) -> bytes:
    try:
        duid = bytes.fromhex(text.replace(':', ' '))
    except ValueError:
        duid = b''
    if not is_usable(duid):
        raise exception.InvalidConfiguration(
            f'{text!r} is not a DUID of type 1, 2 or 3, such as '
            '00:03:00:01:52:54:00:12:34:56'
        )
    return duid


def server_id(duid: bytes) -> Json:
    """Return the DUID as Kea's ``server-id``."""
    kind = int.from_bytes(duid[:2])
    if kind == _EN:
        enterprise = int.from_bytes(duid[2:6])
        return {'type': 'EN', 'enterprise-id': enterprise, 'identifier': duid[6:].hex()}
    link = {'htype': int.from_bytes(duid[2:4])}
    if kind == _LL:
        return link | {'type': 'LL', 'identifier': duid[4:].hex()}
    made = int.from_bytes(duid[4:8])
    return link | {'type': 'LLT', 'time': made, 'identifier': duid[8:].hex()}


def of_server_id(entry: Json) -> bytes | None:
    """The reverse of ``server_id``. None if Kea is left to choose a part."""
    try:
        identifier = bytes.fromhex(entry['identifier'])
        if entry['type'] == 'EN':
            return _EN.to_bytes(2) + entry['enterprise-id'].to_bytes(4) + identifier
        link = entry['htype'].to_bytes(2)
        if entry['type'] == 'LL':
            return _LL.to_bytes(2) + link + identifier
        return _LLT.to_bytes(2) + link + entry['time'].to_bytes(4) + identifier
    except KeyError:
        return None
