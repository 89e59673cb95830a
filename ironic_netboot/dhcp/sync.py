"""The periodic pass that makes Kea's host database match Ironic's nodes and ports.

The provider writes a node's reservations as soon as Ironic asks. The pass does the
rest: it restores what Kea's database has lost, removes the reservations of deleted
ports, and keeps the inspection filter up to date.

It locks no node, yet never undoes a newer change, because of the order of steps:

* The provider saves a change in Ironic's database first, and in Kea's second.
* The pass reads Kea's database first, and Ironic's second. It then writes a MAC's
  reservation only if nobody has written it since that first read.

So if the pass read a node too early to see a change, the provider's write to Kea comes
after the pass's read of Kea. Either it is there already and the pass skips the MAC, or
it comes later and replaces what the pass wrote.
"""

from collections.abc import Callable
from collections.abc import Mapping
import contextlib
import itertools

from oslo_log import log

from ironic_netboot.common import exception
from ironic_netboot.compat import database as ironic_database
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
    """Return the wanted rows that Kea does not have yet."""

    def is_right(mac: str, row: reservations.Reservation | None) -> bool:
        if stored := seen.get(mac):
            return stored.intact and stored.reservation == row
        return row is None

    return {mac: row for mac, row in wanted.items() if not is_right(mac, row)}


def _unanswered(node: inventory.Node, seen: Seen, policy: rows.Policy) -> list[str]:
    """Return the MACs of a node in use that Kea cannot be relied on to answer.

    Kea ignores a MAC whose reservation is silenced. With the inspection filter on, it
    also ignores a MAC that has no intact reservation, whenever the switch for unknown
    machines is shut.
    """

    def is_answered(stored: reservations.Stored | None) -> bool:
        if stored and stored.reservation.silenced:
            return False
        return not policy.inspection_filter or bool(stored and stored.intact)

    if rows.is_idle(node, policy):
        return []
    return [
        port.address for port in node.ports if not is_answered(seen.get(port.address))
    ]


def _must_be_open(seen: Seen, nodes: list[inventory.Node], policy: rows.Policy) -> bool:
    """Must Kea answer unknown machines now? See ``kea.hostdb.switch``."""
    # Until it has its row, an active node is an unknown machine to Kea.
    return rows.answers_unknown(nodes, policy) or any(
        _unanswered(node, seen, policy) for node in nodes
    )


class Synchronizer:
    """Makes the passes. Each conductor has one, which a periodic task runs.

    One pass does this, in order:

    1. Read all our reservations from Kea, then all nodes from Ironic.
    2. Open the switch for unknown machines, if a machine needs that to boot.
    3. Write the reservations that differ, for the nodes that this conductor owns in the
       hash ring. Remove those of MACs that are no longer enrolled.
    4. If Kea might still ignore a node in use, give it a reservation, whoever owns it.
    5. Shut the switch, if the inspection filter is on and no machine needs it open.

    Between passes it remembers only what it has logged, so as not to log it again.
    """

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
            self._make_pass(policy, owns, problems.add)
        except exception.NetbootError as error:
            problems.add(str(error))
        except ironic_database.ERRORS:
            # Not in the error's words, which change from pass to pass.
            problems.add("Ironic's database does not answer")
        finally:
            # Last, so that a Kea that hangs does not delay the writes.
            self._nudge()
        if policy.inspection_filter and not policy.discovery:
            self._check_daemons()
        for problem in sorted(problems - self._problems):
            LOG.warning('Cannot bring Kea up to date: %s', problem)
        if self._problems and not problems:
            LOG.info('Kea is up to date again')
        self._problems = problems

    def _make_pass(
        self,
        policy: rows.Policy,
        owns: Callable[[inventory.Node], bool],
        report: Callable[[str], None],
    ) -> None:
        seen, nodes = self._read()
        # Open it first. A MAC whose row is about to be removed becomes unknown to Kea,
        # and so is each MAC that still waits for its row in a long restore.
        if _must_be_open(seen, nodes, policy):
            self._database.set_answers_unknown(True)
        written = self._write(
            self._plan(nodes, seen, policy, owns, report), seen, report
        )
        unanswered = {mac for node in nodes for mac in _unanswered(node, seen, policy)}
        if unanswered.difference(written):
            self._rescue(policy, report)
        if not policy.inspection_filter:
            # Another conductor that still has the filter on may have shut the switch
            # during this pass.
            self._database.set_answers_unknown(True)
        elif not rows.answers_unknown(nodes, policy):
            self._shut_switch(policy)

    def _read(self) -> tuple[Seen, list[inventory.Node]]:
        return self._database.listing(), inventory.every_node()

    def _rescue(self, policy: rows.Policy, report: Callable[[str], None]) -> None:
        """Get every node in use answered, whoever owns it: the owner may be dead.

        A port whose proper reservation cannot be made or written gets a makeshift one.
        """
        seen, nodes = self._read()
        unanswered = [
            (node, macs) for node in nodes if (macs := _unanswered(node, seen, policy))
        ]
        proper = []
        for node, macs in unanswered:
            with contextlib.suppress(rows.BadPort):
                wanted = rows.for_node(node, policy)
                proper.append({mac: wanted[mac] for mac in macs})
        written = set(self._write(proper, seen, report))
        makeshifts: list[rows.Rows] = []
        for node, macs in unanswered:
            for mac in set(macs) - written:
                # An address that is no MAC can have no row. Its owner reports it.
                with contextlib.suppress(reservations.InvalidReservation):
                    makeshifts.append({mac: rows.makeshift(node, mac, seen.get(mac))})
        self._write(makeshifts, seen, report)

    def _shut_switch(self, policy: rows.Policy) -> None:
        """Stop answering unknown machines, unless a fresh read shows a need for it."""
        if not self._database.answers_unknown() or _must_be_open(*self._read(), policy):
            return
        reopen = True
        try:
            self._database.set_answers_unknown(False)
            # An inspection may have started since the read above. It found the switch
            # still open, and so will not open it again.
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
        """Send each kea-dhcp6 a harmless command, to help it reconnect to MariaDB.

        After MariaDB has restarted, Kea 2.2 reconnects only in a turn of its main loop
        in which no packet fails. Clients that keep asking would put that off, and a
        command gives it such a turn.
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
        """Return the changes in groups, such as a node's ports, to be written whole."""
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
        """Write the groups in batches, and return the MACs that were written.

        A batch fails as a whole if one of its MACs was written since ``seen``, or has a
        bad row. It is then halved until only the groups at fault are left out.
        """

        def attempt(groups: list[rows.Rows]) -> list[str]:
            wanted = dict(itertools.chain.from_iterable(map(dict.items, groups)))
            try:
                if self._database.compare_and_set(seen, *split(wanted)):
                    return list(wanted)
            except exception.NetbootError as error:
                # A trivial query. If the database is down it raises too, which ends the
                # pass. If it works, the fault is in one of these rows.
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
