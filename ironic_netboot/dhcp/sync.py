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

from ironic_netboot import exception
from ironic_netboot.dhcp import inventory
from ironic_netboot.dhcp import rows
from ironic_netboot.kea import control
from ironic_netboot.kea import host_switch
from ironic_netboot.kea import hosts
from ironic_netboot.kea import reservations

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


class Synchronizer:
    def __init__(self, database: hosts.HostDatabase, client: control.Client) -> None:
        self._database = database
        self._client = client
        self._problems: set[str] = set()

    def run(self, policy: rows.Policy, owns: Callable[[inventory.Node], bool]) -> None:
        """Make one pass. Each problem is logged when it first shows."""
        problems: set[str] = set()
        self._nudge()
        try:
            seen = self._database.listing()
            nodes = inventory.every_node()
            changes = self._plan(nodes, seen, policy, owns, problems.add)
            written = self._write(changes, seen, problems.add)
            self._set_switch(nodes, {*seen, *written}, policy)
        except exception.NetbootError as error:
            problems.add(str(error))
        for problem in sorted(problems - self._problems):
            LOG.warning('Cannot bring Kea up to date: %s', problem)
        if self._problems and not problems:
            LOG.info('Kea is up to date again')
        self._problems = problems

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

    def _set_switch(
        self, nodes: list[inventory.Node], known: set[str], policy: rows.Policy
    ) -> None:
        was_open = self._database.answers_unknown()
        if not policy.inspection_filter:
            if not was_open:
                self.answer_unknown(True)
            return
        # Until it has its row, an active node is an unknown machine to Kea.
        too_early = was_open and any(
            port.address not in known
            for node in nodes
            if not rows.is_idle(node, policy)
            for port in node.ports
        )

        def called_for() -> bool:
            on_inspection = inventory.nodes_in(rows.INSPECTION_STATES)
            return rows.answers_unknown(on_inspection, policy)

        if too_early or called_for():
            self.answer_unknown(True)
            return
        try:
            self.answer_unknown(False)
        finally:
            # An inspection may have started meanwhile, and found it still open.
            if called_for():
                self.answer_unknown(True)

    def answer_unknown(self, answer: bool) -> None:
        self._database.set_answers_unknown(answer)
        host_switch.push(self._client, answer)
