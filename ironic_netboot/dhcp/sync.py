"""Squares Kea's host database with Ironic's nodes and ports.

No conductor locks a node for this. A change is saved in Ironic first and written
to Kea second; a pass reads them in the other order, and writes only rows that
nobody has written since. So it never undoes a newer change.
"""

from collections.abc import Callable
from collections.abc import Mapping
import contextlib
import itertools

from oslo_log import log

from ironic_netboot.common import exception
from ironic_netboot.compat import inventory
from ironic_netboot.dhcp import rows
from ironic_netboot.kea import control
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.kea.hostdb import switch

LOG = log.getLogger(__name__)

_NODES_PER_TRANSACTION = 100

Seen = Mapping[str, reservations.Stored]


def split(wanted: rows.Rows) -> tuple[list[reservations.Reservation], list[str]]:
    """Return the rows to write, and the MACs whose rows are to go."""
    return (
        [row for row in wanted.values() if row],
        [mac for mac, row in wanted.items() if not row],
    )


def _differences(wanted: rows.Rows, seen: Seen) -> rows.Rows:
    def stands(mac: str, row: reservations.Reservation | None) -> bool:
        if stored := seen.get(mac):
            return stored.intact and stored.reservation == row
        return row is None

    return {mac: row for mac, row in wanted.items() if not stands(mac, row)}


def _unheard(node: inventory.Node, seen: Seen, policy: rows.Policy) -> list[str]:
    """Return the MACs of a node in use that Kea drops, or would with a shut switch."""

    def is_heard(stored: reservations.Stored | None) -> bool:
        if stored and stored.reservation.silenced:
            return False
        return not policy.inspection_filter or bool(stored and stored.intact)

    if rows.is_idle(node, policy):
        return []
    return [port.address for port in node.ports if not is_heard(seen.get(port.address))]


def _must_be_open(seen: Seen, nodes: list[inventory.Node], policy: rows.Policy) -> bool:
    # Until it has its row, an active node is an unknown machine to Kea.
    return rows.answers_unknown(nodes, policy) or any(
        _unheard(node, seen, policy) for node in nodes
    )


class Synchronizer:
    def __init__(self, database: hosts.HostDatabase, client: control.Client) -> None:
        self._database = database
        self._client = client
        self._problems: set[str] = set()
        self._unchecked = [
            daemon for version in control.VERSIONS for daemon in client.daemons(version)
        ]

    def run(self, policy: rows.Policy, owns: Callable[[inventory.Node], bool]) -> None:
        """Make one pass. Each problem is logged when it first shows."""
        problems: set[str] = set()
        try:
            self._square(policy, owns, problems.add)
        except exception.NetbootError as error:
            problems.add(str(error))
        finally:
            # After the rows, which a hung Kea must not hold up.
            self._nudge()
        if policy.inspection_filter and not policy.discovery:
            self._check_daemons()
        for problem in sorted(problems - self._problems):
            LOG.warning('Cannot bring Kea up to date: %s', problem)
        if self._problems and not problems:
            LOG.info('Kea is up to date again')
        self._problems = problems

    def _square(
        self,
        policy: rows.Policy,
        owns: Callable[[inventory.Node], bool],
        report: Callable[[str], None],
    ) -> None:
        seen, nodes = self._read()
        # Before any row goes, and before a restore that may take long.
        if _must_be_open(seen, nodes, policy):
            self._database.set_answers_unknown(True)
        written = self._write(
            self._plan(nodes, seen, policy, owns, report), seen, report
        )
        unheard = {mac for node in nodes for mac in _unheard(node, seen, policy)}
        if unheard.difference(written):
            self._rescue(policy, report)
        if not policy.inspection_filter:
            # A conductor that still has the filter on may have shut it meanwhile.
            self._database.set_answers_unknown(True)
        elif not rows.answers_unknown(nodes, policy):
            self._shut(policy)

    def _read(self) -> tuple[Seen, list[inventory.Node]]:
        return self._database.listing(), inventory.every_node()

    def _rescue(self, policy: rows.Policy, report: Callable[[str], None]) -> None:
        """Get every node in use answered, whoever owns it: the owner may be dead."""
        seen, nodes = self._read()
        unheard = [
            (node, macs) for node in nodes if (macs := _unheard(node, seen, policy))
        ]
        proper = []
        for node, macs in unheard:
            with contextlib.suppress(rows.BadPort):
                wanted = rows.for_node(node, policy)
                proper.append({mac: wanted[mac] for mac in macs})
        written = set(self._write(proper, seen, report))
        makeshifts: list[rows.Rows] = []
        for node, macs in unheard:
            for mac in set(macs) - written:
                # An address that is no MAC can have no row. Its owner reports it.
                with contextlib.suppress(reservations.InvalidReservation):
                    makeshifts.append({mac: rows.makeshift(node, mac, seen.get(mac))})
        self._write(makeshifts, seen, report)

    def _shut(self, policy: rows.Policy) -> None:
        if not self._database.answers_unknown() or _must_be_open(*self._read(), policy):
            return
        reopen = True
        try:
            self._database.set_answers_unknown(False)
            # An inspection may have started meanwhile, and found it still open.
            reopen = _must_be_open(*self._read(), policy)
        finally:
            if reopen:
                self._database.set_answers_unknown(True)

    def _check_daemons(self) -> None:
        """Warn, once for each, of the daemons that ignore the switch."""
        ignoring = []
        for daemon in list(self._unchecked):
            try:
                if not switch.is_obeyed(daemon.config_get()):
                    ignoring.append(str(daemon))
            except control.NotServed:
                pass
            except control.ControlError:
                continue
            self._unchecked.remove(daemon)
        if ignoring:
            LOG.warning(
                'Unknown machines always get DHCP and the static boot from %s. '
                'Shutting them out needs Kea 3.0, with a configuration written '
                'while [kea]inspection_filter is on. Idle nodes are still silenced.',
                ', '.join(ignoring),
            )

    def _nudge(self) -> None:
        """Give kea-dhcp6 a turn of its main loop in which no packet fails.

        Until then 2.2 does not reconnect to a MariaDB that was restarted, and
        clients that keep asking would put that off.
        """
        for daemon in self._client.daemons(6):
            with contextlib.suppress(control.ControlError):
                daemon.call('version-get')

    def _plan(
        self,
        nodes: list[inventory.Node],
        seen: Seen,
        policy: rows.Policy,
        owns: Callable[[inventory.Node], bool],
        report: Callable[[str], None],
    ) -> list[rows.Rows]:
        """Return the changes, in groups that must not be written in part."""
        changes = []
        # Only the ring's owner writes: conductors' settings may differ.
        for node in filter(owns, nodes):
            try:
                changes.append(_differences(rows.for_node(node, policy), seen))
            except rows.BadPort as error:
                report(f'node {node.uuid}: {error}')
        enrolled = {port.address for node in nodes for port in node.ports}
        changes += [
            {mac: None}
            for mac, stored in seen.items()
            if stored.reservation.node and mac not in enrolled
        ]
        return [each for each in changes if each]

    def _write(
        self, changes: list[rows.Rows], seen: Seen, report: Callable[[str], None]
    ) -> list[str]:
        def attempt(groups: list[rows.Rows]) -> list[str]:
            wanted = dict(itertools.chain.from_iterable(map(dict.items, groups)))
            try:
                if self._database.compare_and_set(seen, *split(wanted)):
                    return list(wanted)
            except exception.NetbootError as error:
                # This ends the pass if the fault is the database's, not a row's.
                self._database.answers_unknown()
                if len(groups) == 1:
                    report(f'{", ".join(wanted)}: {error}')
            if len(groups) == 1:
                return []
            half = len(groups) // 2
            return attempt(groups[:half]) + attempt(groups[half:])

        written = []
        for start in range(0, len(changes), _NODES_PER_TRANSACTION):
            written += attempt(changes[start : start + _NODES_PER_TRANSACTION])
        if written:
            LOG.info('Wrote or removed the rows of %d MACs in Kea', len(written))
        return written
