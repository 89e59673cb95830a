"""Does every conductor run with the plug-in?"""

from collections.abc import Iterator
import pathlib
import threading
import time

from ironic.common import exception as ironic_exception
from ironic.common.context import RequestContext

from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.compat import rpcapi
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import inventory
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import root_script

# Only the plug-in gets as far as saying that there is no such node.
_NO_NODE = '00000000-0000-0000-0000-000000000000'
_START = 'ironic-netboot-conductor or ironic-netboot-combined'


def plug_in(probes: Probes) -> Iterator[Finding]:
    if CONF.rpc_transport == 'none':
        yield _judge_by_root_script()
        return
    try:
        names = inventory.conductors()
    except inventory.Unreadable as error:
        yield finding.failure(str(error), inventory.FIX)
        return
    if not names:
        yield finding.failure('No conductor is running', f'start {_START}')
        return
    errors = _call_all(names, probes.timeout)
    good = [name for name in names if errors[name] is None]
    if good:
        yield finding.note(f'With the plug-in: {", ".join(good)}')
    for name in names:
        if problem := errors[name]:
            yield _judge(name, problem, others_serve=bool(good))


def _call_all(names: list[str], timeout: int) -> dict[str, Exception | None]:
    # The option is meant for firmware, which cannot wait for a busy conductor.
    CONF.set_override('rpc_timeout', timeout, group='netboot')
    connections.start_rpc()
    client = rpcapi.BootConductorAPI()
    errors: dict[str, Exception | None] = dict.fromkeys(
        names, rpcapi.ConductorUnreachable('timed out')
    )

    def call(name: str) -> None:
        try:
            client.get_boot_config(
                RequestContext(is_public_api=True),
                _NO_NODE,
                formats.IPXE.file_name,
                client.topic_of(name),
            )
        except ironic_exception.NodeNotFound:
            pass
        except Exception as error:
            errors[name] = error
            return
        errors[name] = None

    # Not a pool, which is joined at exit: oslo.messaging can hang on its broker.
    threads = [threading.Thread(target=call, args=[n], daemon=True) for n in names]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + 2 * timeout
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return dict(errors)


def _judge(name: str, error: Exception, others_serve: bool) -> Finding:
    cause = redact.summary(error)
    if isinstance(error, rpcapi.PluginMissing):
        return finding.failure(
            f'Conductor {name} runs without the plug-in', f'restart it as {_START}'
        )
    if isinstance(error, rpcapi.NoToken):
        return finding.failure(
            f'Conductor {name} cannot be asked: {cause}',
            'start Keystone, or repair the way to it',
        )
    if not isinstance(error, rpcapi.ConductorUnreachable):
        return finding.failure(
            f'Conductor {name} fails the call: {cause}', 'remove the cause in its log'
        )
    if isinstance(error, rpcapi.ConductorDenied | rpcapi.TlsFailed):
        return finding.failure(
            f'Conductor {name} and this host do not accept each other: {cause}',
            'correct the credentials or the TLS settings in [json_rpc]',
        )
    return (finding.warning if others_serve else finding.failure)(
        f'Conductor {name} does not answer: {cause}',
        'start it, or repair the way to it '
        + ('([json_rpc])' if CONF.rpc_transport == 'json-rpc' else '(the broker)'),
    )


def _judge_by_root_script() -> Finding:
    """No process can call this conductor, but it writes that file as it starts."""

    def unknown(why: str, fix: str) -> Finding:
        return finding.warning(
            f'With rpc_transport = none only its root script shows whether the '
            f'conductor has the plug-in, and {why}',
            fix,
        )

    if not CONF.pxe.ipxe_use_boot_config_api:
        return unknown(
            "that is still Ironic's own", 'set [pxe]ipxe_use_boot_config_api = true'
        )
    expected = root_script.render(urls.api_root_url()).encode()
    if urls.BOOT_PATH.encode() not in expected:
        return unknown(
            '[pxe]ipxe_boot_script does not use the boot API',
            'unset that option, or have the template fetch from /v1/boot',
        )
    name = pathlib.Path(CONF.pxe.ipxe_boot_script).name
    path = pathlib.Path(CONF.deploy.http_root, name)
    try:
        found = path.read_bytes()
    except OSError as error:
        return unknown(
            f'{path} cannot be read: {error.strerror}',
            "start ironic-netboot-combined, and check on its host as Ironic's user",
        )
    if found == expected:
        return finding.note(f'There is no RPC to probe, but the plug-in wrote {path}')
    if root_script.is_ours(found):
        return finding.warning(
            f'The plug-in wrote {path} from other settings than these',
            'restart ironic-netboot-combined',
        )
    return finding.failure(
        f'The conductor runs without the plug-in, or with older settings: {path} is '
        'not what the plug-in would write',
        'restart it as ironic-netboot-combined',
    )
