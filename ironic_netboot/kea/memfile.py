"""Kea's own lease file, for while Kea is stopped."""

from collections.abc import Iterable
from collections.abc import Iterator
import contextlib
import csv
import dataclasses
import ipaddress
import os
import pathlib

import psutil

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea.config import packaged
from ironic_netboot.kea.options import Json

__all__: list[str] = []

FOREVER = 2**32 - 1

# Those of Kea 2.2. A newer Kea adds its own when it starts.
_COLUMNS = {
    4: 'address,hwaddr,client_id,valid_lifetime,expire,subnet_id,fqdn_fwd,fqdn_rev,'
    'hostname,state,user_context',
    6: 'address,duid,valid_lifetime,expire,subnet_id,pref_lifetime,lease_type,iaid,'
    'prefix_len,fqdn_fwd,fqdn_rev,hostname,hwaddr,state,user_context,hwtype,'
    'hwaddr_source',
}
_ASSIGNED, _DECLINED, _ADDRESS_TYPE = '0', '1', '0'


@dataclasses.dataclass(frozen=True, slots=True)
class Lease:
    address: addresses.Address
    #: Seconds since the epoch, or None for never.
    expires: int | None
    mac: bytes = b''
    #: On IPv6, the DUID.
    client_id: bytes = b''
    iaid: int = 0
    hostname: str = ''
    subnet_id: int = 0
    #: A declined address is nobody's, and Kea offers it to nobody.
    declined: bool = False

    def seconds_left(self, now: int) -> int:
        if self.expires is None:
            return FOREVER
        return min(max(self.expires - now, 0), FOREVER - 1)

    @property
    def client(self) -> tuple[bytes, int]:
        """What tells its holder from others, for our configurations."""
        return self.mac or self.client_id, self.iaid


def path_of(daemon: Json, version: int) -> pathlib.Path:
    database = daemon.get('lease-database', {})
    if database.get('type', 'memfile') != 'memfile' or database.get('persist') is False:
        raise exception.InvalidConfiguration('this Kea keeps no leases in a file')
    name = database.get('name') or f'kea-leases{version}.csv'
    return pathlib.Path(packaged.STATE_DIR, name)


def read(path: pathlib.Path, now: int) -> dict[addresses.Address, Lease]:
    """Return the leases that hold an address now."""
    # Kea's clean-up moves older lines to these files.
    done = path.with_name(f'{path.name}.completed')
    older = [done] if done.exists() else [f'{path}.2', f'{path}.1']
    found: dict[addresses.Address, Lease | None] = {}
    for each in (*older, path):
        for row in _rows(pathlib.Path(each)):
            # Kea too passes over a line that it cannot read.
            with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
                found[ipaddress.ip_address(row['address'])] = _lease(row)
    return {key: each for key, each in found.items() if each and each.seconds_left(now)}


def _rows(path: pathlib.Path) -> Iterator[dict[str, str]]:
    try:
        with path.open(newline='', errors='replace') as file:
            yield from csv.DictReader(file, quoting=csv.QUOTE_NONE)
    except FileNotFoundError:
        return
    except (OSError, csv.Error) as error:
        raise exception.NetbootError(f'cannot read {path}: {error}') from None


def _lease(row: dict[str, str]) -> Lease | None:
    lifetime = int(row['valid_lifetime'])
    is_address = row.get('lease_type', _ADDRESS_TYPE) == _ADDRESS_TYPE
    if not (lifetime and is_address and row['state'] in (_ASSIGNED, _DECLINED)):
        return None
    is_ipv6 = 'duid' in row
    return Lease(
        ipaddress.ip_address(row['address']),
        None if lifetime == FOREVER else int(row['expire']),
        b'' if is_ipv6 else bytes.fromhex(row['hwaddr'].replace(':', '')),
        bytes.fromhex(row['duid' if is_ipv6 else 'client_id'].replace(':', '')),
        int(row.get('iaid', 0)),
        row['hostname'],
        int(row['subnet_id']),
        row['state'] == _DECLINED,
    )


def check_closed(path: pathlib.Path) -> None:
    """A running Kea would not see new lines, and would drop them at its clean-up."""
    real = os.path.realpath(path)
    for each in psutil.process_iter(['open_files']):
        if any(file.path == real for file in each.info['open_files'] or ()):
            raise exception.NetbootError(
                f'process {each.pid} has {path} open: stop Kea first'
            )


def append(path: pathlib.Path, version: int, new: Iterable[Lease], now: int) -> None:
    """A new file gets the owner of its folder, so that Kea's user can write it."""
    try:
        is_new = not path.exists()
        with path.open('a+', newline='', errors='surrogateescape') as file:
            file.seek(0)
            header = file.readline().strip()
            if is_new and os.geteuid() == 0:
                folder = path.parent.stat()
                os.chown(path, folder.st_uid, folder.st_gid)
            if not header:
                file.write(f'{_COLUMNS[version]}\n')
            elif os.pread(file.fileno(), 1, path.stat().st_size - 1) != b'\n':
                file.write('\n')
            columns = (header or _COLUMNS[version]).split(',')
            for row in (_row(each, now) for each in new):
                file.write(','.join(str(row.get(key, '')) for key in columns) + '\n')
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise exception.NetbootError(f'cannot write {path}: {error.strerror}') from None


def _row(lease: Lease, now: int) -> Json:
    left = lease.seconds_left(now)
    return {
        'address': lease.address,
        'hwaddr': lease.mac.hex(':'),
        'client_id': lease.client_id.hex(':'),
        'duid': lease.client_id.hex(':'),
        'valid_lifetime': left,
        'pref_lifetime': left,
        'expire': now + left,
        'subnet_id': lease.subnet_id,
        'hostname': lease.hostname,
        'state': _DECLINED if lease.declined else _ASSIGNED,
        'lease_type': _ADDRESS_TYPE,
        'iaid': lease.iaid,
        'prefix_len': 128,
        **dict.fromkeys(('fqdn_fwd', 'fqdn_rev', 'pool_id'), 0),
    }
