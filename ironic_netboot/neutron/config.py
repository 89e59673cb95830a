"""Kea's configuration for a plan.

Every port is a global reservation whose classes name its subnet and its *profile*: the
subnet's options, and what differs between firmware and iPXE. Ports with the same
profile share its classes, so a new port is nearly always one new reservation alone.
"""

from collections.abc import Iterator
from collections.abc import Mapping
import hashlib
import ipaddress
import itertools
import json
import pathlib

from ironic_netboot.kea import classes
from ironic_netboot.kea import config
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import option_data
from ironic_netboot.kea import option_table
from ironic_netboot.kea import options
from ironic_netboot.kea.option_table import Quirk
from ironic_netboot.kea.options import Json
from ironic_netboot.neutron import option_check
from ironic_netboot.neutron import plan
from ironic_netboot.neutron import programs
from ironic_netboot.neutron.option_text import Option
from ironic_netboot.neutron.option_text import Stage

Values = Mapping[int, bytes | None]

#: What a reservation may be found by, after its MAC.
CLIENT_ID = {4: 'client-id', 6: 'duid'}

_PORT = 'port'
# By option: the class of the ports whose text for it does not fit the BOOTP field.
_NO_FIELD = {code: f'no-field-{code}' for code in option_table.BOOTP_FIELDS}
# DHCPv6's option for a client's name, and its flag for "the server updates DNS".
_FQDN = 39
_SERVER_UPDATES = b'\x01'
_LOG_BYTES = 2 * 2**20


def subnet_class(kea_id: int) -> str:
    return f'subnet-{kea_id}'


def log_file(folder: pathlib.PurePath, version: int) -> pathlib.PurePath:
    return folder / f'kea-dhcp{version}.log'


def build(
    wanted: plan.Plan,
    folder: pathlib.PurePath,
    installed: programs.Programs,
    server_id: Json,
) -> Json:
    """Return what is inside ``Dhcp4`` or ``Dhcp6``."""
    version, kea3 = wanted.version, installed.release >= (3, 0)
    # Not the metadata address: on each of its sockets Kea answers a broadcast again.
    listening = wanted.own_addresses if version == 4 else wanted.own_addresses[:1]
    daemon = config.frame(
        version, [f'{wanted.interface}/{a}' for a in listening], folder
    )
    daemon |= {
        'hooks-libraries': installed.hooks_libraries,
        # Threads cost memory in each network, and would see half of a change.
        'multi-threading': {'enable-multi-threading': False},
        'loggers': _loggers(folder, version, kea3),
        'valid-lifetime': wanted.lease_seconds,
        'renew-timer': wanted.renew_seconds,
        'rebind-timer': wanted.rebind_seconds,
        # Kea refuses a rebooting client of which it has no lease, so keep them all.
        'expired-leases-processing': {'reclaim-timer-wait-time': 0},
        # A port has no other address to fall back on.
        'decline-probation-period': 60,
        f'subnet{version}': [_subnet(wanted, each, kea3) for each in wanted.subnets],
        **host_settings(wanted),
    }
    if kea3:
        # Otherwise an early renewal gets only what is left of its lease.
        daemon['cache-threshold'] = 0.0
    if version == 4:
        # Otherwise a port's old address is met with silence, and not refused.
        daemon['authoritative'] = True
        daemon['hooks-libraries'].append(installed.flex_option(_fields_only_rules()))
        daemon['subnet4'] += [
            infiniband.twin(each, _guard(f'{subnet_class(each["id"])}-twin', kea3))
            for each in daemon['subnet4']
            if infiniband.can_have_twin(each)
        ]
    else:
        # The link-local metadata address fails on all but one of a network's agents.
        daemon['interfaces-config']['service-sockets-require-all'] = False
        daemon |= {
            'server-id': server_id | {'persist': False},
            'mac-sources': ['client-link-addr-option'],
            'preferred-lifetime': wanted.lease_seconds,
        }
    return daemon


def host_settings(wanted: plan.Plan) -> Json:
    """Return the part that comes from ports, which Kea can test in any namespace."""
    version = wanted.version
    profiles = _Profiles(version, wanted.forced)
    # Ready before the subnet's first port comes.
    for subnet in wanted.subnets:
        profiles.assign(subnet, ())
    reservations = [
        each for host in wanted.hosts for each in _reservations(host, profiles)
    ]
    settings: Json = {
        'host-reservation-identifiers': ['hw-address', CLIENT_ID[version]],
        'early-global-reservations-lookup': True,
        'reservations-global': True,
        'reservations-in-subnet': False,
        'ip-reservations-unique': False,
        'client-classes': [
            {'name': classes.IPXE, 'test': classes.IS_IPXE[version]},
            {'name': 'DROP', 'test': "member('UNKNOWN')"},
            {'name': _PORT},
            *(each for subnet in wanted.subnets for each in _subnet_classes(subnet)),
            *({'name': name} for name in _NO_FIELD.values() if version == 4),
            *profiles.classes,
        ],
        'reservations': reservations,
    }
    if definitions := option_check.definitions(version):
        settings['option-def'] = definitions
    return settings


def _fields_only_rules() -> list[Json]:
    """Keep from firmware the options that a BOOTP field holds too."""
    return [
        {'code': code, 'remove': f"({classes.IS_FIRMWARE}) and not member('{name}')"}
        for code, name in _NO_FIELD.items()
    ]


def _field_text(code: int, data: bytes) -> str | None:
    """Return the option's text, if its BOOTP field can hold that."""
    text = data.rstrip(b'\0').decode('latin-1')
    fits = 0 < len(text) <= option_table.BOOTP_FIELDS[code][1]
    return text if fits and text.isascii() and text.isprintable() else None


def client_id_holders(daemon: Json, version: int) -> dict[bytes, str]:
    """Return the MAC that each client id stands for in a configuration.

    ``_reservations`` puts the reservation for a client id right after that for its MAC.
    """
    return {
        bytes.fromhex(each[CLIENT_ID[version]].replace(':', '')): before['hw-address']
        for before, each in itertools.pairwise(daemon['reservations'])
        if CLIENT_ID[version] in each
    }


def _loggers(folder: pathlib.PurePath, version: int, kea3: bool) -> list[Json]:
    """Log each lease and each client that is turned away, but not each reload."""
    root = f'kea-dhcp{version}'
    drops = {'severity': 'DEBUG', 'debuglevel': 15}
    levels: dict[str, Json] = {
        root: {'severity': 'WARN'},
        f'{root}.leases': {'severity': 'INFO'},
        f'{root}.packets': drops,
        f'{root}.bad-packets': drops,
    }
    file = {'output': str(log_file(folder, version)), 'maxsize': _LOG_BYTES}
    output = {'output-options' if kea3 else 'output_options': [file]}
    return [{'name': name} | output | level for name, level in levels.items()]


def _subnet_classes(subnet: plan.Subnet) -> list[Json]:
    """Return the class of a subnet's ports, and those that guard it and its twin.

    Kea drops a broadcast unless some subnet admits the client before its reservation is
    looked up. So the guard also admits clients that are not yet known to be a port.
    """
    name = subnet_class(subnet.kea_id)
    test = f"member('{name}') or not member('{_PORT}')"
    found = [{'name': name}, {'name': f'{name}-admits', 'test': test}]
    if subnet.network.version == 4:
        found.append(
            {'name': f'{name}-twin', 'test': f'({test}) and {infiniband.TEST}'}
        )
    return found


def _guard(name: str, kea3: bool) -> Json:
    return {'client-classes': [name]} if kea3 else {'client-class': name}


def _subnet(wanted: plan.Plan, subnet: plan.Subnet, kea3: bool) -> Json:
    guard = _subnet_classes(subnet)[1]['name']
    entry: Json = {
        'id': subnet.kea_id,
        'subnet': str(subnet.network),
        **_guard(guard, kea3),
    }
    if subnet.own_address is None:
        return entry
    if wanted.version == 6:
        relay = {'ip-addresses': [str(wanted.own_addresses[0])]}
        return entry | {'relay': relay, 'rapid-commit': True}
    server = options.addresses('dhcp-server-identifier', [subnet.own_address])
    return entry | {'interface': wanted.interface, 'option-data': [server]}


def _reservations(host: plan.Host, profiles: '_Profiles') -> Iterator[Json]:
    profile, own_options = profiles.assign(host.subnet, host.options)
    entry = own_options | {
        'client-classes': [subnet_class(host.subnet.kea_id), profile, _PORT]
    }
    entry['client-classes'] += sorted(
        {
            _NO_FIELD[each.code]
            for each in host.options
            if profiles.version == 4 and each.code in _NO_FIELD
            if each.data and Stage.FIRMWARE in each.stages
            if not _field_text(each.code, each.data)
        }
    )
    if host.name:
        entry['hostname'] = host.name
        named = _name_option(profiles.version, host.name)
        entry['option-data'] = [*entry.get('option-data', ()), named]
    if profiles.version == 4:
        entry['ip-address'] = host.addresses[0]
    elif host.addresses:
        entry['ip-addresses'] = list(host.addresses)
    yield {'hw-address': host.mac} | entry
    if host.client_id:
        yield {CLIENT_ID[profiles.version]: host.client_id.hex(':')} | entry


def _name_option(version: int, name: str) -> Json:
    """Kea itself names only some clients, going by the names that they send."""
    if version == 4:
        return option_data.kea_entry(4, option_table.HOST_NAME, name.encode())
    labels = name.rstrip('.').encode().split(b'.')
    encoded = b''.join(bytes([len(each)]) + each for each in labels)
    return option_data.kea_entry(6, _FQDN, _SERVER_UPDATES + encoded + b'\0')


class _Profiles:
    """Makes the classes that ports with the same options share.

    A profile is up to three classes: one with the subnet's options that the port keeps,
    one for firmware only and one for iPXE only. Its name is a hash of their contents. A
    port's other options go into its reservation.
    """

    def __init__(self, version: int, forced: frozenset[int]) -> None:
        self.version = version
        self._forced = forced
        self._classes: dict[str, list[Json]] = {}
        self._assigned: dict[tuple[str, tuple[Option, ...]], tuple[str, Json]] = {}

    @property
    def classes(self) -> list[Json]:
        return [each for name in sorted(self._classes) for each in self._classes[name]]

    def assign(self, subnet: plan.Subnet, own: tuple[Option, ...]) -> tuple[str, Json]:
        """Return a port's profile, and what is left for its reservation."""
        if (subnet.id, own) not in self._assigned:
            self._assigned[subnet.id, own] = self._split(subnet, own)
        return self._assigned[subnet.id, own]

    def _split(self, subnet: plan.Subnet, own: tuple[Option, ...]) -> tuple[str, Json]:
        defaults = {each.code: each.data for each in subnet.options}
        # Later ones win: the port's over the subnet's, and tagged over untagged.
        ordered = [*subnet.options, *sorted(own, key=lambda each: -len(each.stages))]
        firmware, ipxe = (
            {each.code: each.data for each in ordered if stage in each.stages}
            for stage in (Stage.FIRMWARE, Stage.IPXE)
        )
        common = dict(firmware.items() & ipxe.items())
        shared = {
            code: data
            for code, data in defaults.items()
            if common.get(code) is not None
        }
        name = self._add(
            self._sending(shared),
            self._sending(dict(firmware.items() - common.items())),
            self._sending(dict(ipxe.items() - common.items())),
        )
        return name, self._sending(dict(common.items() - shared.items()))

    def _add(self, shared: Json, firmware: Json, ipxe: Json) -> str:
        content = json.dumps([shared, firmware, ipxe]).encode()
        name = f'options-{hashlib.sha256(content).hexdigest()[:32]}'
        is_ipxe = f"member('{classes.IPXE}')"
        stages = (('firmware', f'not {is_ipxe}', firmware), ('ipxe', is_ipxe, ipxe))
        self._classes[name] = [{'name': name} | shared] + [
            {'name': f'{name}-{stage}', 'test': f"member('{name}') and {test}"} | sent
            for stage, test, sent in stages
            if sent
        ]
        return name

    def _sending(self, values: Values) -> Json:
        """Return the settings, for a class or a reservation, that send the values."""
        settings: Json = {}
        for code, data in sorted(values.items()):
            if data is None:
                continue
            if self.version == 4 and code == option_table.NEXT_SERVER:
                settings['next-server'] = str(ipaddress.IPv4Address(data[:4]))
                continue
            entry = option_data.kea_entry(self.version, code, data)
            quirks = option_table.row(self.version, code).quirks
            if Quirk.UNASKED in quirks or code in self._forced:
                entry = options.always(entry)
            field = option_table.BOOTP_FIELDS.get(code) if self.version == 4 else None
            if field and (text := _field_text(code, data)):
                settings[field[0]] = text
            settings.setdefault('option-data', []).append(entry)
        return settings
