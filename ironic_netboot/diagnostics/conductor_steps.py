"""Puts into words what the endpoint met on its way to the node's script."""

import time

from ironic.common import exception

from ironic_netboot import holder
from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.compat import nodes
from ironic_netboot.compat import rpcapi
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import dry_run
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.report import Finding
from ironic_netboot.drivers.modules import formats
from ironic_netboot.serving import conductors
from ironic_netboot.serving.refusal import Reason
from ironic_netboot.serving.refusal import Refusal

_AGAIN = "abort the node's operation and start it again"


def ring(
    node: nodes.Node, observer: dry_run.Observer, answer: str | Refusal
) -> Finding:
    try:
        return report.ok(f'the hash ring gives it to {observer.owner_of(node)}')
    except (exception.NoValidHost, exception.TemporaryFailure):
        detail = (
            f'no live conductor serves the hardware type {node.driver} in the '
            f'conductor group "{node.conductor_group}"'
        )
    except Exception as error:
        detail = f'the hash ring cannot be loaded: {redact.summary(error)}'
    needless = isinstance(answer, Refusal) and answer.reason is Reason.NO_SCRIPT
    if observer.called or needless:
        return report.warning(detail)
    return report.failed(
        'no-conductor',
        detail,
        'Start a conductor that has this hardware type and conductor group.',
    )


def held_by(
    node: nodes.Node, observer: dry_run.Observer, answer: str | Refusal
) -> Finding:
    if observer.called is None:
        if isinstance(answer, Refusal) and answer.reason is Reason.NO_SCRIPT:
            return report.failed(
                'no-script',
                str(answer),
                'Nothing, if it should boot from its disk or the fallback script; '
                'otherwise start an operation in which Ironic manages its boot.',
            )
        # The node, the rules or the ring changed between two of our steps.
        return report.failed('changed', str(answer), 'Ask again.')
    if record := holder.live(node):
        return report.ok(f'{record.conductor} holds its {record.kind} boot files')
    detail = f"no holder is on record, so the ring's owner {observer.called} is asked"
    if formats.of_interface(holder.boot_interface_of(node)):
        return report.warning(
            f'{detail}; a conductor without the plug-in may have begun the operation'
        )
    return report.ok(detail)


def _takeover(node: nodes.Node, observer: dry_run.Observer) -> str:
    """Say what a real request would do about the failure."""
    record = holder.live(node)
    if record is None:
        return ''
    if not CONF.netboot.enable_takeover:
        return '; [netboot]enable_takeover is off'
    failures = ''
    if record.failed_takeovers:
        failures = f"; the node's history shows {record.failed_takeovers} failed "
        failures += 'takeover(s)'
    if observer.successor:
        return (
            f"{failures}; the machine's next request will ask {observer.successor} "
            'to rebuild the files'
        )
    if (pause := record.next_takeover - time.time()) > 0:
        return f'{failures}; the next is due in {pause:.0f} s'
    return f'{failures}; {conductors.NO_SUCCESSOR}'


def rpc(node: nodes.Node, observer: dry_run.Observer) -> Finding:
    conductor, failure = observer.called, observer.failure
    # Ironic raises the second for another host's conductor while RPC is off.
    silent = isinstance(
        failure, rpcapi.ConductorUnreachable | exception.ServiceUnavailable
    )
    answered = isinstance(failure, exception.IronicException | dry_run.OutOfSight)
    if failure and (silent or not answered):
        said = redact.summary(failure)
        if isinstance(failure, rpcapi.PluginMissing):
            cause, said = 'no-plug-in', 'it runs without the plug-in'
            fix = (
                f'Start {conductor} with ironic-netboot-conductor or '
                'ironic-netboot-combined.'
            )
        elif isinstance(failure, rpcapi.ConductorDenied):
            cause = 'conductor-denied'
            fix = f'Put the credentials that {conductor} expects into [json_rpc].'
        elif isinstance(failure, rpcapi.NoToken):
            cause, fix = 'conductor-error', 'Start Keystone, or mend the way to it.'
        elif observer.finding and observer.finding.has_pulse:
            return report.failed(
                'conductor-busy',
                f'conductor {conductor} is alive but too busy to answer, so it keeps '
                'the node',
                f'Wait, or look in the log of {conductor} for the calls that hang.',
            )
        elif silent:
            cause = 'conductor-unreachable'
            fix = f'Start {conductor}, or mend the RPC connection to it.'
        else:
            cause, fix = (
                'conductor-error',
                f'Look for the error in the log of {conductor}.',
            )
        detail = f'conductor {conductor}: {said}{_takeover(node, observer)}'
        return report.failed(cause, detail, fix)
    if connections.conductor_is_out_of_reach():
        return report.unchecked(
            'with [DEFAULT]rpc_transport = none only its own API can call the '
            'conductor: GET /v1/netboot_status/<MAC> does'
        )
    return report.ok(f'{conductor} answers')


def script(
    node: nodes.Node, observer: dry_run.Observer, answer: str | Refusal
) -> Finding:
    conductor, failure = observer.called, observer.failure
    if failure is None:
        on_disk = connections.conductor_is_out_of_reach()
        source = "read from this host's disk" if on_disk else f'sent by {conductor}'
        title = formats.of_node(node).title
        return report.ok(f'{title} of {len(str(answer).encode())} bytes, {source}')
    said = redact.summary(failure)
    if isinstance(failure, dry_run.OutOfSight):
        return report.unchecked(said)
    detail = f'conductor {conductor}: {said}'
    if rpcapi.is_invalid(failure):
        return report.failed(
            'invalid-script',
            detail,
            f'Mend {formats.of_node(node).template_option} on {conductor}, '
            f'then {_AGAIN}.',
        )
    if isinstance(failure, exception.UnsupportedDriverExtension):
        return report.failed(
            'boot-interface',
            f'the boot interface {holder.boot_interface_of(node)} has no script '
            'to serve',
            f'Set boot_interface to {" or ".join(formats.interface_names())}, '
            f'then {_AGAIN}.',
        )
    detail += _takeover(node, observer)
    if not rpcapi.is_absent(failure):
        return report.failed(
            'conductor-error',
            detail,
            f'Mend this on {conductor}, whose log may say more.',
        )
    record = holder.live(node)
    if record and observer.successor and not record.failed_takeovers:
        fix = 'Let the machine ask again, or reboot it: the files are then rebuilt.'
    else:
        fix = f'To have the files made anew, {_AGAIN}.'
    return report.failed('files-missing', detail, fix)
