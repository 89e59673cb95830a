"""What Kea has for a machine: its reservation and its lease."""

from __future__ import annotations

import contextlib
import datetime
import time

from ironic import objects
from ironic.common import states

from ironic_netboot import holder
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.compat import inventory
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import kea
from ironic_netboot.dhcp import rows
from ironic_netboot.dhcp import settings
from ironic_netboot.diagnostics import local_kea
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.machine import Machine
from ironic_netboot.diagnostics.report import Finding
from ironic_netboot.kea import control
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.kea.hostdb import switch
from ironic_netboot.serving import gate

_WHEN_SHUT = {4: 'does not answer them', 6: 'gives them an address but no boot file'}


def reservation(machine: Machine) -> Finding:
    if not CONF.kea.hosts_connection:
        return report.skipped('[kea]hosts_connection is not set')
    if CONF.dhcp.dhcp_provider != 'kea':
        return report.skipped('[dhcp]dhcp_provider is not kea')
    try:
        with contextlib.closing(settings.host_database()) as database:
            stored = database.listing(machine.macs)
            answers_unknown = database.answers_unknown()
    except exception.NetbootError as error:
        return report.failed(
            'kea-database',
            redact.summary(error),
            "Start Kea's host database, or correct [kea]hosts_connection.",
        )
    if machine.node is None:
        if answers_unknown:
            return report.ok('none is needed: Kea answers unknown machines')
        return _shut_out()[0]
    if connections.database_is_behind_rpc():
        return report.unchecked("what it should be takes Ironic's database to tell")
    try:
        node = inventory.one_node(machine.node.id)
        wanted = rows.for_node(node, kea.current_policy()) if node else {}
    except exception.NetbootError as error:
        return report.failed(
            'bad-reservation',
            redact.summary(error),
            "Correct the address or option that this names, and start the node's "
            'operation again.',
        )
    if not answers_unknown and not all(mac in stored for mac in machine.macs):
        answers_unknown = not _shut_out()[1]
    findings = [
        _compare(mac, stored.get(mac), wanted.get(mac), answers_unknown)
        for mac in machine.macs
    ]
    # Any of the ports may be the one that the firmware boots from.
    failure = next((each for each in findings if each.cause), None)
    return failure or report.ok('; '.join(each.detail for each in findings))


def _shut_out() -> tuple[Finding, bool]:
    """Say what the closed switch does, and whether any daemon may obey it."""
    effects: list[str] = []
    obeyed = unsure = False
    try:
        client = settings.control_client()
        daemons = [each for ip in control.VERSIONS for each in client.daemons(ip)]
    except exception.NetbootError:
        daemons = []
    for daemon in daemons:
        try:
            obeys = switch.is_obeyed(daemon.config_get())
        except control.NotServed:
            continue
        except control.ControlError:
            unsure = True
            continue
        obeyed |= obeys
        effect = _WHEN_SHUT[daemon.version] if obeys else 'answers them all the same'
        effects.append(f'{daemon} {effect}')
    detail = '[kea]inspection_filter shuts out unknown machines'
    if unsure or not effects:
        effects.append('not every Kea could be asked whether it obeys, as only 3.0 can')
        obeyed = True
    finding = report.warning if obeyed else report.ok
    return finding(f'{detail}: {"; ".join(effects)}'), obeyed


def _compare(
    mac: str,
    stored: reservations.Stored | None,
    wanted: reservations.Reservation | None,
    answers_unknown: bool,
) -> Finding:
    mend = (
        f'Wait {CONF.kea.sync_interval} s for a conductor to write it, and else '
        'look for "Cannot bring Kea up to date" in the log of the ring\'s owner.'
    )
    if stored is None:
        if wanted is None and answers_unknown:
            return report.ok(f"{mac} needs none, and gets the site's boot options")
        return report.failed('no-reservation', f'{mac} has no reservation', mend)
    found = stored.reservation
    if not stored.intact:
        detail = f"Kea's rows for {mac} were changed or deleted by someone else"
        return report.failed('stale-reservation', detail, mend)
    if found.silenced and wanted and wanted.silenced:
        return report.failed(
            'silenced',
            f'[kea]inspection_filter has Kea ignore {mac}, whose node is idle or '
            'does not boot from this port',
            'Start an inspection, a cleaning or a deployment of the node.',
        )
    # Not the options' values: this host's settings may differ from the writer's.
    if _outline(found) != _outline(wanted):
        detail = f'the reservation of {mac} is for another node or an earlier state'
        return report.failed('stale-reservation', detail, mend)
    options = 'its own' if found.v4 or found.v6 else "the site's"
    return report.ok(f'{mac} is reserved, with {options} boot options')


def _outline(row: reservations.Reservation | None) -> object:
    return row and (row.node, row.silenced, bool(row.v4 or row.v6))


def _without_channel() -> Finding:
    found = local_kea.survey()
    if found and not any(found.values()):
        detail = f'no Kea runs with {" or ".join(found)}, which names the boot API'
        return report.failed('kea-unreachable', detail, 'Start Kea.')
    return report.skipped('[kea]urls is not set')


def lease(machine: Machine, is_due: bool = True) -> Finding:
    """Even where no lease ``is_due``, a Kea that is down is a failure."""
    urls = [url for url in CONF.kea.urls if url]
    if not urls:
        return _without_channel()
    if all(map(local_kea.is_socket_elsewhere, urls)):
        return report.unchecked(
            "the folder of Kea's control socket is out of sight: Kea is stopped, or "
            'runs on another host'
        )
    gaps: list[control.ControlError] = []
    try:
        client = settings.control_client()
        found = leases.of_macs(
            client,
            {*machine.macs, *machine.ports},
            active_only=False,
            on_gap=gaps.append,
            client_ids=machine.client_ids,
        )
    except (control.Unreachable, control.NotServed) as error:
        return report.failed(
            'kea-unreachable', redact.summary(error), 'Start Kea, or correct [kea]urls.'
        )
    except exception.NetbootError as error:
        # Kea may serve DHCP although it does not tell us.
        return report.unchecked(redact.summary(error))

    since = _powered_on_at(machine.node)
    fresh = [each for each in found if since is not None and each.renewed >= since]
    usable = [each for each in fresh or found if each.state != 'declined']
    if not fresh:
        usable = [each for each in usable if each.active]
    if usable:
        return _describe(machine, usable, is_old=since is not None and not fresh)
    if gaps:
        return report.unchecked(f'none was found, but {redact.summary(gaps[0])}')
    if machine.node and not (is_due and holder.boots_by_dhcp(machine.node)):
        return report.skipped('none, and it needs none to go on')
    return _no_lease(machine.node, since, client)


def _powered_on_at(node: objects.Node | None) -> int | None:
    if node is None or node.power_state != states.POWER_ON:
        return None
    try:
        text = node.driver_internal_info['last_power_state_change']
        moment = datetime.datetime.fromisoformat(text)
    except (KeyError, TypeError, ValueError):
        moment = node.provision_updated_at or node.created_at
    return int(moment.replace(tzinfo=datetime.UTC).timestamp())


def _describe(machine: Machine, found: list[leases.Lease], is_old: bool) -> Finding:
    own = [each for each in found if each.mac in machine.macs]
    detail = '; '.join(
        f'{each.mac} has {each.address}' + ('' if each.active else f' ({each.state})')
        for each in own or found
    )
    if not own:
        return report.warning(f'none, but on another port of the node {detail}')
    if is_old:
        return report.warning(f'{detail}, last renewed before the node was powered on')
    return report.ok(detail)


def _no_lease(
    node: objects.Node | None, since: int | None, client: control.Client
) -> Finding:
    if node is None:
        return report.warning(
            'none: the machine is off, or its requests do not arrive or are ignored'
        )
    if since is None:
        power = node.power_state or 'unknown'
        return report.skipped(f'none is due: the node\'s power state is "{power}"')
    if node.provision_state not in gate.WAIT_STATES:
        return report.skipped(
            f'none, and in "{node.provision_state}" Ironic waits for no boot'
        )
    seconds = max(int(time.time()) - since, 0)
    detail = f'none, {seconds} s after the node was powered on'
    if seconds < CONF.netboot.self_test_time:
        return report.warning(f'{detail}: it may still be in its self-test')
    with contextlib.suppress(control.ControlError):
        client.ask(6, control.Daemon.identify)
        return report.warning(f"{detail}, but DHCPv6 often hides a client's MAC")
    return report.failed(Cause.NO_LEASE.word, detail, Cause.NO_LEASE.fix)
