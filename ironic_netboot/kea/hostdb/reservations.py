"""What Kea should do for one MAC, checked as it is made.

Kea stops answering a host that has one malformed option, so nothing unchecked
may reach the database.
"""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Mapping
import contextlib
import dataclasses
import ipaddress
import json
import re
from typing import Any
from typing import Self

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.hostdb import wire_options
from ironic_netboot.kea.hostdb.wire_options import Option as Option
from ironic_netboot.kea.options import Json

_MAC = re.compile(r'[0-9a-f]{2}([:-]?)[0-9a-f]{2}(\1[0-9a-f]{2}){4}')
_CLIENT_ID = re.compile(r'[0-9a-f]{2}(:[0-9a-f]{2}){7,127}')
#: The key of ``Reservation.note`` for an InfiniBand port's client id, in hexadecimal.
#: There, and not in a field, older releases can still read the ledger.
CLIENT_ID = 'client-id'
_MAX_NOTE = 4096
_MAX_NODE = 255


class InvalidReservation(exception.InvalidConfiguration):
    """Kea could not serve this reservation. The message names the MAC."""


def parse_mac(text: str) -> str:
    """Return the MAC in lower case, with colons."""
    if not _MAC.fullmatch(text.lower()):
        raise InvalidReservation(f'{text!r} is not a MAC address of six octets')
    return bytes.fromhex(re.sub('[:-]', '', text)).hex(':')


def parse_client_id(text: object) -> bytes | None:
    """Return None for anything but octets with colons: Ironic checks nothing."""
    if isinstance(text, str) and _CLIENT_ID.fullmatch(text.strip().lower()):
        return bytes.fromhex(text.replace(':', ''))
    return None


@dataclasses.dataclass(frozen=True)
class Boot:
    """The boot options of one IP version. DHCPv6 has no TFTP fields."""

    # A TFTP file name or a URL; on DHCPv6 always a URL.
    loader: str | None = None
    # What iPXE gets in place of the loader.
    script_url: str | None = None
    # An IPv4 address, for the BOOTP field: Ironic's "option 255".
    next_server: str | None = None
    # Option 66.
    tftp_server_name: str | None = None
    # An IPv4 address, for option 150.
    tftp_server_address: str | None = None
    # Send the vendor class HTTPClient.
    http: bool = False
    # Further options, as ``Option.parse`` makes them.
    options: tuple[Option, ...] = ()

    def check(self, version: int) -> None:
        servers = (self.next_server, self.tftp_server_address)
        if version == 6 and any((*servers, self.tftp_server_name)):
            raise InvalidReservation('DHCPv6 names a TFTP server only in a URL')
        for server in servers:
            if server is not None:
                addresses.check_reachable(ipaddress.ip_address(server), 4)
        for text in (self.loader, self.script_url, self.tftp_server_name):
            if text is not None:
                wire_options.check_word(text, version)
        if self.loader and '://' not in self.loader:
            if version == 6 or self.http:
                raise InvalidReservation(f'the loader {self.loader!r} must be a URL')
            boot.check_file_name(self.loader)
        if self.script_url and '://' not in self.script_url:
            raise InvalidReservation(f'the script {self.script_url!r} must be a URL')
        codes = [option.code for option in self.options]
        for option in self.options:
            option.check(version)
            if codes.count(option.code) > 1:
                raise InvalidReservation(f'option {option.code} is given twice')

    def to_json(self) -> Json:
        options = [[option.code, option.value.hex()] for option in self.options]
        return _without_blanks(vars(self) | {'options': options})

    @classmethod
    def from_json(cls, data: Json) -> Self:
        options = tuple(
            Option(code, bytes.fromhex(value))
            for code, value in data.get('options', ())
        )
        fields: Json = data | {'options': options}
        return cls(**fields)


@dataclasses.dataclass(frozen=True)
class Reservation:
    """What Kea should do for one MAC.

    With no boot options the MAC is merely known to Kea, and gets the boot that the
    static configuration gives every machine.
    """

    mac: str
    # The UUID of the node that owns the MAC.
    node: str | None = None
    v4: Boot | None = None
    v6: Boot | None = None
    # Kea does not answer the MAC at all.
    silenced: bool = False
    # The writer's own JSON, which Kea never sends.
    note: Mapping[str, Any] = dataclasses.field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, 'mac', parse_mac(self.mac))
        with self._naming_the_mac():
            for version in (4, 6):
                if options := self.boot(version):
                    options.check(version)
            if self.node is not None and len(self.node) > _MAX_NODE:
                raise ValueError(f'the node has over {_MAX_NODE} characters')
            note = json.dumps(dict(self.note), allow_nan=False)
            if len(note) > _MAX_NOTE:
                raise ValueError(f'the note has over {_MAX_NOTE} characters')
        # So that it equals what is read back, where a tuple has become a list.
        object.__setattr__(self, 'note', json.loads(note))

    @contextlib.contextmanager
    def _naming_the_mac(self) -> Iterator[None]:
        try:
            yield
        except (exception.InvalidConfiguration, TypeError, ValueError) as error:
            raise InvalidReservation(f'reservation for {self.mac}: {error}') from None

    def boot(self, version: int) -> Boot | None:
        return self.v4 if version == 4 else self.v6

    @property
    def duid(self) -> bytes | None:
        """What kea-dhcp4 knows the port by, if it sends no MAC."""
        client_id = parse_client_id(self.note.get(CLIENT_ID))
        return infiniband.duid(client_id) if client_id else None

    def to_json(self) -> Json:
        boots = _convert_boots(vars(self), Boot.to_json)
        return _without_blanks(vars(self)) | boots

    @classmethod
    def from_json(cls, data: Json) -> Self:
        return cls(**data | _convert_boots(data, Boot.from_json))


@dataclasses.dataclass(frozen=True)
class Stored:
    """A reservation as the database holds it."""

    reservation: Reservation
    # Changes with every write.
    revision: str
    # False if Kea's rows no longer say this, as when the operator has since added
    # or deleted one. Writing the reservation again mends them.
    intact: bool = True


def _convert_boots(data: Json, convert: Callable[[Any], Any]) -> Json:
    return {
        key: convert(data[key]) for key in ('v4', 'v6') if data.get(key) is not None
    }


def _without_blanks(data: Json) -> Json:
    return {key: value for key, value in data.items() if value}
