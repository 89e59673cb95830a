"""Is Kea there, and set up for the provider?"""

from collections.abc import Iterator
import contextlib

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import files
from ironic_netboot.dhcp import settings
from ironic_netboot.dhcp import site
from ironic_netboot.diagnostics import local_kea
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import kea_fixed
from ironic_netboot.diagnostics.checks import kea_needs
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.kea import control
from ironic_netboot.kea.control import health
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.options import Json


def _is_provider() -> bool:
    return CONF.dhcp.dhcp_provider == 'kea'


def servers(probes: Probes) -> Iterator[Finding]:
    for fault in files.repeated_options():
        yield finding.warning(f'{fault}, and only the last counts', 'keep one line')
    if not _is_provider():
        if CONF.kea.inspection_filter:
            yield finding.failure(
                '[kea]inspection_filter is on, but Kea is not the provider',
                'set [dhcp]dhcp_provider = kea, or turn the filter off',
            )
        if not any(CONF.kea.urls):
            yield from _on_this_host()
            return
    client = settings.control_client()
    statuses = health.survey(client)
    alive = {each.url for each in statuses if each.uptime is not None}
    for status in statuses:
        if status.uptime is None or status.ip_version is None:
            yield _silent(status, agent_answers=status.url in alive)
            continue
        [daemon, *_] = (
            each for each in client.daemons(status.ip_version) if each.url == status.url
        )
        yield from _running(daemon, status)
    if _is_provider():
        site.check()


def _on_this_host() -> Iterator[Finding]:
    found = local_kea.survey()
    for path, runs in found.items():
        if runs:
            yield finding.note(f'A Kea runs with {path}')
            yield finding.unseen('whether it answers, as [kea]urls is not set')
        else:
            yield (finding.warning if any(found.values()) else finding.failure)(
                f'No Kea runs with {path}, which names the boot API',
                'start Kea, or take that file out of [kea]config_files',
            )
    if not found and neutron_site.is_in_use():
        yield finding.note('Neutron serves DHCP, and has checks of its own')
    elif not found:
        yield finding.unseen(
            'the DHCP server, as [kea]urls is not set, and no file in '
            '[kea]config_files names the boot API'
        )


def _silent(status: health.Status, agent_answers: bool) -> Finding:
    if agent_answers:
        # A stock control agent offers both versions even where only one runs.
        return finding.warning(
            f'kea-dhcp{status.ip_version} at {status.url} is unreachable: '
            f'{status.problem}',
            "start it, or take it out of the control agent's configuration",
        )
    return finding.failure(
        f'Kea at {status.url} is unreachable: {status.problem}',
        'start Kea, or correct the URL, credentials or certificates in [kea]',
    )


def _running(daemon: control.Daemon, status: health.Status) -> Iterator[Finding]:
    if isinstance(status, health.SocketsClosed):
        yield finding.failure(
            f'{daemon} serves nobody: {status.problem}',
            'bring its interface up with an address, and restart it',
        )
    elif status.problem:
        yield finding.warning(
            f'{daemon} answers, but {status.problem}',
            'start its partner, or repair the link between them',
        )
    lacking, faults = [], []
    if _is_provider():
        database = None
        # The next check reports this.
        with contextlib.suppress(exception.InvalidConfiguration):
            database = connector.Location(settings.hosts_connection())
        config = daemon.config_get()
        lacking = list(kea_needs.lacking(config, daemon.version, database))
        if database and not lacking:
            faults = _fixed_addresses(daemon, config)
    yield from faults
    if lacking:
        yield finding.failure(
            f'{daemon} lacks what the provider needs: {"; ".join(lacking)}',
            'write its file with "ironic-netboot kea config --state-dir DIR" from this '
            'configuration, and restart it',
        )
    elif not (status.problem or faults):
        yield finding.note(f'{daemon} is ready')


def _fixed_addresses(daemon: control.Daemon, config: Json) -> list[Finding]:
    try:
        with contextlib.closing(settings.host_database()) as database:
            rows = database.fixed_rows(daemon.version)
    except connector.DatabaseError:
        # The next check reports this.
        return []
    return list(kea_fixed.findings(str(daemon), config, daemon.version, rows))


def host_database(probes: Probes) -> Iterator[Finding]:
    if not _is_provider():
        yield finding.unseen('[dhcp]dhcp_provider is not kea, so none is in use')
        return
    try:
        with contextlib.closing(settings.host_database()) as database:
            yield finding.note(f'{database} has the schema of Kea {database.series()}')
    except connector.NoSchema as error:
        yield finding.failure(error.fault, error.fix)
    except connector.UnsupportedSchema as error:
        yield finding.failure(str(error), 'use the database of a supported Kea')
    except connector.DatabaseError as error:
        yield finding.failure(
            str(error), 'start the database, or correct [kea]hosts_connection'
        )
