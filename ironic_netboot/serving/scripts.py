"""From a MAC to the node's script: find, gate, fetch, and else take over."""

from collections.abc import Callable
import functools
import time
from typing import NamedTuple

from ironic.common.context import RequestContext

from ironic_netboot import bulkhead
from ironic_netboot import holder
from ironic_netboot.common import redact
from ironic_netboot.common.mac import MAC
from ironic_netboot.compat import database
from ironic_netboot.compat import nodes
from ironic_netboot.compat import rpcapi
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats
from ironic_netboot.serving import conductors
from ironic_netboot.serving import gate
from ironic_netboot.serving import policy
from ironic_netboot.serving import request_trail
from ironic_netboot.serving.refusal import Reason
from ironic_netboot.serving.refusal import Refusal


class _Answer(NamedTuple):
    #: As it was last read.
    node: nodes.Node
    conductor: str
    script: str


class NodeScripts:
    """Answers "what should this MAC boot?" with a script, or raises Refusal.

    A process keeps one, and its threads share it: it holds the connections to the
    conductors, and knows which of them failed lately.
    """

    def __init__(
        self, connect: Callable[[], conductors.Conductors] = conductors.Conductors
    ) -> None:
        self._connect = connect
        self._rule = policy.Rule()
        self._database = bulkhead.Bulkhead('the database', database.CONNECTIONS)

    @functools.cached_property
    def _conductors(self) -> conductors.Conductors:
        # Made at first use, so after the server has forked.
        return self._connect()

    def get(
        self,
        context: RequestContext,
        mac: MAC,
        name: str,
        asker: request_trail.Asker | None = None,
    ) -> str:
        """With an ``asker``, the outcome goes into the node's trail."""
        node = self.find(context, mac)
        try:
            answer = self._answer(context, node, mac, name)
        except Refusal as refusal:
            if asker:
                request_trail.refused(node, mac, name, asker, refusal)
            raise
        if asker:
            request_trail.served(answer.node, mac, name, asker, answer.conductor)
        return answer.script

    def of_node(
        self, context: RequestContext, node: nodes.Node, mac: MAC, name: str
    ) -> str:
        return self._answer(context, node, mac, name).script

    def _answer(
        self, context: RequestContext, node: nodes.Node, mac: MAC, name: str
    ) -> _Answer:
        gate.check_policy(self._rule, node, mac, name)
        try:
            gate.check_state(node)
            return self._fetch(context, node, mac, name)
        except Refusal as refusal:
            if node.provision_state in gate.BEFORE_WAIT_STATES:
                refusal.advise_retry()
            raise

    def check_database(self, context: RequestContext) -> None:
        """Raise Refusal unless the query that every boot needs works."""
        self._query(context, MAC('00:00:00:00:00:00'))

    def _query(self, context: RequestContext, mac: MAC) -> nodes.Node | None:
        try:
            with self._database.slot():
                return nodes.find(context, mac)
        except Exception as error:
            raise Refusal(Reason.DATABASE, redact.summary(error)) from None

    def find(self, context: RequestContext, mac: MAC) -> nodes.Node:
        node = self._query(context, mac)
        if node is None:
            raise Refusal(Reason.UNKNOWN_MAC, f'no port has the address {mac}')
        return node

    def _fetch(
        self, context: RequestContext, node: nodes.Node, mac: MAC, name: str
    ) -> _Answer:
        gate.check_script_expected(node, name)
        record = holder.live(node)
        conductor = record.conductor if record else None
        try:
            conductor = conductor or self._conductors.owner_of(node)
            script = self._conductors.get_boot_config(context, conductor, node, name)
        except Exception as error:
            failure = error
        else:
            if record:
                self._check_file_server(context, node, record)
            return _Answer(node, conductor, script)

        detail = f'node {node.uuid}, conductor {conductor}: {redact.summary(failure)}'
        absent = rpcapi.is_absent(failure)
        if isinstance(failure, bulkhead.Busy):
            raise Refusal(Reason.CONDUCTOR, detail)
        is_script = name == formats.of_node(node).file_name
        if record and is_script and absent:
            # The files may have moved to another conductor since the node was read.
            fresh = self.find(context, mac)
            if (moved := holder.live(fresh)) and moved.stamp > record.stamp:
                return self._answer(context, fresh, mac, name)
        if record and is_script and not rpcapi.is_invalid(failure):
            unanswered = isinstance(failure, rpcapi.ConductorUnreachable)
            if may_be_busy := unanswered or rpcapi.is_overloaded(failure):
                finding = self._conductors.verdict(str(conductor), answers=False)
                if finding and finding.has_pulse:
                    raise Refusal(Reason.CONDUCTOR, f'{detail}; it is busy, not gone')
            # A holder that only lost its files can make them again itself.
            excluded = set() if absent else {str(conductor)}
            raise self._take_over(context, node, record, excluded, detail, may_be_busy)
        if absent and conductor:
            raise Refusal(Reason.NO_SCRIPT, detail)
        raise Refusal(
            Reason.INVALID_SCRIPT if rpcapi.is_invalid(failure) else Reason.CONDUCTOR,
            detail,
        )

    def _check_file_server(
        self, context: RequestContext, node: nodes.Node, record: holder.Record
    ) -> None:
        """Refuse a script whose downloads would fail, if another can be made."""
        name = str(record.conductor)
        finding = self._conductors.verdict(name, answers=True)
        if not (finding and finding.files_are_lost and CONF.netboot.enable_takeover):
            return
        # A conductor may be unable to reach a file server that machines can. So serve
        # the script after all unless a successor is better off and can make the files.
        others = self._conductors.successors(node, record, {name})
        findings = (self._conductors.verdict(each, answers=True) for each in others)
        if record.next_takeover <= time.time() and any(
            each and each.takes_work for each in findings
        ):
            detail = f'node {node.uuid}, conductor {name}: {finding.reason}'
            raise self._take_over(context, node, record, {name}, detail)

    def _take_over(
        self,
        context: RequestContext,
        node: nodes.Node,
        record: holder.Record,
        excluded: set[str],
        detail: str,
        only_if_gone: bool = False,
    ) -> Refusal:
        if not CONF.netboot.enable_takeover:
            return Refusal(Reason.CONDUCTOR, f'{detail}; takeover is turned off')
        if (pause := record.next_takeover - time.time()) > 0:
            refusal = Refusal(
                Reason.CONDUCTOR,
                f"{detail}; a takeover failed, as the node's history shows, "
                f'and the next is due in {pause:.0f} s',
            )
            refusal.advise_retry(at_least=pause)
            return refusal
        try:
            successor = self._conductors.start_takeover(
                context, node, record, excluded, only_if_gone
            )
        except Exception as error:
            detail += f'; no takeover: {redact.summary(error)}'
            return Refusal(Reason.CONDUCTOR, detail)
        return Refusal(Reason.TAKEOVER, f'{detail}; asking {successor} to take over')
