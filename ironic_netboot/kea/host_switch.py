"""The site-wide switch for whether machines with no reservation are answered.

With the flex_id hook, every client that has no row of its own falls back on one
shared row, which silences it. Before 3.0 that hook is not open source, and nothing
in the host database can match an unknown client: there the switch is a class.
"""

import sqlalchemy as sa

from ironic_netboot.kea import control
from ironic_netboot.kea import host_ledger
from ironic_netboot.kea import host_overlay
from ironic_netboot.kea import host_tables
from ironic_netboot.kea.host_tables import hosts
from ironic_netboot.kea.options import Json

HOOK = 'libdhcp_flex_id.so'
IDENTIFIER = 'netboot-unknown'

_DROP = 'DROP'
_OR_UNKNOWN = " or member('UNKNOWN')"
_ROW = host_tables.identified(host_tables.BY_FLEX_ID, [IDENTIFIER.encode()]) & (
    hosts.c.dhcp4_subnet_id == host_tables.GLOBAL
)


def drop_class() -> Json:
    return {'name': _DROP, 'test': f"member('{host_overlay.SILENCED_CLASS}')"}


def read(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(hosts.c.host_id).where(_ROW)) is None


def write(connection: sa.Connection, answer: bool) -> None:
    if read(connection) == answer:
        return
    if answer:
        connection.execute(hosts.delete().where(_ROW))
        return
    connection.execute(
        hosts.insert().values(
            dhcp_identifier=IDENTIFIER.encode(),
            dhcp_identifier_type=host_tables.BY_FLEX_ID,
            dhcp4_subnet_id=host_tables.GLOBAL,
            dhcp6_subnet_id=host_tables.GLOBAL,
            dhcp4_client_classes=host_overlay.SILENCED_CLASS,
            dhcp6_client_classes=host_overlay.SILENCED_CLASS,
            user_context=host_ledger.MARK,
        )
    )


def push(client: control.Client, answer: bool) -> None:
    """Set the switch in each daemon that cannot read it from the database.

    A restart undoes this, so call it on every pass. It costs a ``config-get``,
    and a ``config-set`` only where the switch stands the wrong way.
    """
    reached = False
    failures = []
    for version in control.VERSIONS:
        for daemon in client.daemons(version):
            try:
                _push(daemon, answer)
                reached = True
            except control.NotServed:
                continue
            except control.ControlError as error:
                failures.append(error)
    if reached:
        # The next pass catches up with a daemon that is down.
        failures = [e for e in failures if not isinstance(e, control.Unreachable)]
    if failures:
        raise type(failures[0])('; '.join(map(str, failures)))


def _push(daemon: control.Daemon, answer: bool) -> None:
    config = daemon.config_get()
    if any(
        hook['library'].endswith(HOOK) and IDENTIFIER in str(hook.get('parameters'))
        for hook in config.get('hooks-libraries', ())
    ):
        return
    for each in config.get('client-classes', ()):
        if each['name'] == _DROP and host_overlay.SILENCED_CLASS in each.get(
            'test', ''
        ):
            test = each['test'].removesuffix(_OR_UNKNOWN)
            test += '' if answer else _OR_UNKNOWN
            if test != each['test']:
                each['test'] = test
                daemon.config_set(config)
            return
    raise control.Rejected(
        f'{daemon} has no class {_DROP} for {host_overlay.SILENCED_CLASS}: write its '
        'configuration with "ironic-netboot kea config"'
    )
