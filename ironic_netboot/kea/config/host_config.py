"""The static part of Kea's configuration that makes reservations work."""

import copy
import pathlib
import re

from ironic_netboot.common import exception
from ironic_netboot.kea import classes
from ironic_netboot.kea import option_data
from ironic_netboot.kea import option_table
from ironic_netboot.kea.hooks import FLEX_OPTION
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import overlays
from ironic_netboot.kea.hostdb import switch
from ironic_netboot.kea.hostdb.fixed_addresses import ANYWHERE
from ironic_netboot.kea.hostdb.fixed_addresses import SETTINGS
from ironic_netboot.kea.options import Json

# iPXE itself replaces this with the option's text.
SCRIPT_SETTING = {
    4: f'${{{option_table.SCRIPT[4]}:string}}',
    6: f'${{netX.dhcpv6/{option_table.SCRIPT[6]}:string}}',
}

_DATABASE_HOOKS = {'mysql': 'libdhcp_mysql.so', 'postgresql': 'libdhcp_pgsql.so'}
_TLS = {'ssl_ca': 'trust-anchor', 'ssl_cert': 'cert-file', 'ssl_key': 'key-file'}
_TIMEOUTS = {'mysql': 'read-timeout', 'postgresql': 'tcp-user-timeout'}
_RECONNECT = {
    # Otherwise Kea exits with its database. Once a second, this lasts for decades.
    'max-reconnect-tries': 2**31 - 1,
    'reconnect-wait-time': 1000,
    # Without its reservations, Kea would hand out wrong addresses and loaders.
    'on-fail': 'stop-retry-exit',
}
_THREADS = {
    'enable-multi-threading': True,
    # A thread mostly waits for the database, on a connection of its own. Kea's default
    # is one thread for each core. That leaves a small host idle, and on a large host
    # uses up the database's connections.
    'thread-pool-size': 8,
    # With Kea's default of 64, a short pause of the database loses packets. So does
    # the first burst, during which the threads connect.
    'packet-queue-size': 512,
}


def add_to(
    config: Json,
    url: str,
    hooks_dir: pathlib.PurePath,
    *,
    kea3: bool | None = None,
    inspection_filter: bool = False,
    by_duid: bool = False,
    fixed_addresses: str = ANYWHERE,
) -> Json:
    """Return a copy of a ``config.build`` result that uses the host database.

    :param url: How Kea reaches the database. Its user needs only to read.
    :param kea3: Whether it is for Kea 3, by default judged by ``hooks_dir``.
    :param inspection_filter: Let Kea 3 obey ``hostdb.switch``. It costs one more
        query for each packet.
    :param by_duid: Serve the operator's DHCPv6 rows that name a DUID. It costs two
        more queries for each packet.
    :param fixed_addresses: Where the operator has them: a key of
        ``hostdb.fixed_addresses.SETTINGS``.
    """
    location = connector.Location(url)
    hook = _DATABASE_HOOKS[location.kind]
    if kea3 is None:
        kea3 = pathlib.Path(hooks_dir, hook).exists()
    config = copy.deepcopy(config)
    version = 4 if 'Dhcp4' in config else 6
    daemon = config[f'Dhcp{version}']

    hooks: dict[str, Json] = {hook: {}} if kea3 else {}
    rewrites = [_flex_option(daemon['client-classes'], version)]
    hooks[FLEX_OPTION] = {'options': rewrites}
    # Each identifier costs a query for the global row and one for the subnet's.
    identifiers = ['duid', 'hw-address'] if by_duid and version == 6 else ['hw-address']
    if version == 4:
        # For InfiniBand. Unlike client-id, it costs no query for firmware or iPXE.
        identifiers.append('duid')
    if kea3 and inspection_filter:
        identifiers.append('flex-id')
        hooks[switch.HOOK] = {'identifier-expression': _literal(switch.IDENTIFIER)}
        if version == 6:
            unknown = _member(switch.NO_BOOT_CLASS)
            rewrites.append({'code': option_table.LOADER[6], 'remove': unknown})
    daemon |= {
        'hosts-database': _database(location, kea3),
        'host-reservation-identifiers': identifiers,
        # early-global-reservations-lookup stays off. With it Kea could take the classes
        # from one row, and the options a moment later from another.
        'reservations-global': True,
        **SETTINGS[fixed_addresses],
        'client-classes': _classes(daemon['client-classes'], version),
        'hooks-libraries': [
            {'library': str(hooks_dir / name)} | ({'parameters': more} if more else {})
            for name, more in hooks.items()
        ]
        + daemon.get('hooks-libraries', []),
    }
    if definitions := option_data.kea_definitions(version):
        daemon['option-def'] = [*daemon.get('option-def', ()), *definitions]
    daemon.setdefault('loggers', _loggers(version))
    if kea3:
        daemon.setdefault('multi-threading', {}).update(_THREADS)
    return config


def _loggers(version: int) -> list[Json]:
    """Log each lease, but not each packet, which costs a fifth of Kea's time."""
    root = f'kea-dhcp{version}'
    severities = {
        root: 'INFO',
        f'{root}.packets': 'WARN',
        f'{root}.dhcp{version}': 'WARN',
    }
    return [
        # The spelling that 2.2 knows, and 3.0 still accepts.
        {'name': name, 'severity': severity, 'output_options': [{'output': 'stdout'}]}
        for name, severity in severities.items()
    ]


def _database(location: connector.Location, kea3: bool) -> Json:
    url = location.url
    access = {
        'type': location.kind,
        'name': location.name,
        'host': location.client_host,
        'user': url.username or '',
        'password': url.password or '',
    }
    for key, value in url.query.items():
        if key in _TLS and location.kind == 'mysql':
            access[_TLS[key]] = str(value)
        elif key != 'charset' and not (key == 'host' and location.socket_dir):
            raise exception.InvalidConfiguration(
                f'{location}: Kea has no setting for the parameter {key!r} of its URL'
            )
    for key, value in access.items():
        # Kea joins these into one string of key=value pairs, and parses that again.
        unfit = r"[^ -~]|['\\]" if key == 'password' else r"[^!-~]|['\\]"
        if re.search(unfit, value):
            raise exception.InvalidConfiguration(
                f'{location}: Kea needs the {key} in printable ASCII, with no '
                f'{"" if key == "password" else "space, "}apostrophe or backslash'
            )
    newer = {'retry-on-startup': True, _TIMEOUTS[location.kind]: 10} if kea3 else {}
    return {**access, 'port': location.port, 'readonly': True} | _RECONNECT | newer


def _classes(site: list[Json], version: int) -> list[Json]:
    """Return the site's classes, with those that reservations need.

    iPXE's class is split in two: for clients with a script of their own, and for those
    that get the site's. A row's BOOTP file field would go to firmware and iPXE alike,
    so only a class can fill it for iPXE alone.
    """
    markers = (
        overlays.SCRIPT_CLASS,
        overlays.TFTP_CLASS,
        overlays.SILENCED_CLASS,
        *([switch.NO_BOOT_CLASS] if version == 6 else []),
    )
    result: list[Json] = [{'name': name} for name in markers]
    drop = switch.drop_class()
    for each in site:
        if each['name'] == drop['name']:
            drop['test'] = f'{each["test"]} or {drop["test"]}'
            continue
        if each['name'] != classes.IPXE:
            result.append(each)
            continue
        has_script = _member(overlays.SCRIPT_CLASS)
        result += [
            {'name': each['name'], 'test': each['test']},
            each
            | {
                'name': f'{classes.IPXE}-site',
                'test': f'{_member(classes.IPXE)} and not {has_script}',
            },
        ]
        if version == 4:
            result.append(
                {
                    'name': f'{classes.IPXE}-reserved',
                    'test': f'{_member(classes.IPXE)} and {has_script}',
                    'boot-file-name': SCRIPT_SETTING[4],
                }
            )
    return [*result, drop]


def _flex_option(site: list[Json], version: int) -> Json:
    """Return the rule that replaces a row's loader for clients that cannot use it.

    iPXE gets the row's script in its place, or it would load itself for ever. A UEFI
    HTTP client gets the site's HTTP loader in place of one on TFTP.
    """
    cases = [(classes.IPXE, overlays.SCRIPT_CLASS, _literal(SCRIPT_SETTING[version]))]
    for each in site:
        if each['name'].startswith(classes.HTTP_PREFIX):
            url = _literal(classes.boot_file_of(each))
            # Firmware may read a DHCPv4 option up to a zero.
            ended = f'concat({url}, 0x00)' if version == 4 else url
            cases.append((each['name'], overlays.TFTP_CLASS, ended))
    # An empty result leaves the option alone.
    expression = "''"
    for client, row, name in reversed(cases):
        test = f'{_member(client)} and {_member(row)}'
        expression = f'ifelse({test}, {name}, {expression})'
    return {'code': option_table.LOADER[version], 'supersede': expression}


def _member(name: str) -> str:
    return f'member({_literal(name)})'


def _literal(text: str) -> str:
    # Kea's expressions have no way to escape a quote.
    return f'0x{text.encode().hex()}' if "'" in text else f"'{text}'"
