"""Can the agent reach Ironic, and does any shared address die with one host?"""

from collections.abc import Iterator
from concurrent import futures
import contextlib
from http import HTTPStatus
from urllib import parse

from ironic.drivers.modules import deploy_utils

from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import neutron
from ironic_netboot.diagnostics import host_addresses
from ironic_netboot.diagnostics import neutron_plan
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.checks import api
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import inventory
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import NoAnswer
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import ipxe_script

__all__: list[str] = []

_OPTION = '[service_catalog]endpoint_override'
_SHARE = 'a virtual IP or a load balancer'


def _agents_url() -> str:
    return str(deploy_utils.get_ironic_api_url()).rstrip('/')


def agent_endpoint(probes: Probes) -> Iterator[Finding]:
    try:
        url = _agents_url()
    except Exception as error:
        cause = f"The agent gets no URL for Ironic's API: {redact.summary(error)}"
        yield finding.failure(cause, f'set {_OPTION}')
        return
    if api.is_local(parse.urlsplit(url).hostname or ''):
        yield finding.failure(
            f'The agent is sent to {url}, which no other machine can reach',
            f'give {_OPTION} an address on the provisioning network',
        )
    try:
        reply = probes.get(f'{url}/')
    except NoAnswer as error:
        yield finding.failure(
            f'The agent is sent to {url}, which is unreachable: {error}',
            f"start Ironic's API there, or correct {_OPTION}",
        )
        return
    # Ironic shows its versions to anybody.
    if reply.status == HTTPStatus.OK and reply.body.startswith(b'{'):
        yield finding.note(f"Ironic's API answers at {url}")
    else:
        yield finding.failure(
            f'The agent is sent to {url}, which answers {reply.status} and not as '
            "Ironic's API does",
            f'correct {_OPTION}, or the proxy there',
        )


def _addresses_of(conductors: list[str], timeout: int) -> dict[str, set[str]]:
    """Return them for each conductor that tells."""
    connections.start_rpc()
    inquiry = host_addresses.Inquiry(conductors)
    futures.wait(inquiry.pending, timeout)
    return host_addresses.by_conductor(inquiry.result())


def _shared_urls() -> Iterator[tuple[str, str, str]]:
    """Yield what each is, its URL, and the option that sets it."""
    # The check above reports this.
    with contextlib.suppress(Exception):
        yield "The agent's API", _agents_url(), _OPTION
    if len(roots := api.known_roots()) == 1:
        yield 'The only root URL', roots[0], '[pxe]ipxe_config_api_root_url'
    if fallback := CONF.pxe.ipxe_fallback_script:
        yield 'The fallback script', fallback, '[pxe]ipxe_fallback_script'


def _neutron_fix(named: neutron.NamedHost) -> str:
    if not CONF.pxe.ipxe_use_boot_config_api:
        return 'set [pxe]ipxe_use_boot_config_api = true, and check again'
    if named.serves == 'script':
        return (
            f'point [pxe]ipxe_config_api_root_url at {_SHARE}, and set '
            '[netboot]tftp_server, tftp_server_v6 or loader_url'
        )
    tftp = 'tftp_server' if named.version == 4 else 'tftp_server_v6'
    option = tftp if named.url.startswith('tftp') else 'loader_url'
    return f'serve the loaders at {_SHARE}, and point [netboot]{option} at it'


def _in_neutrons_options(addresses: dict[str, set[str]]) -> Iterator[Finding]:
    interfaces = list(formats.IPXE.interfaces)
    if CONF.netboot.grub_use_boot_config_api:
        interfaces += formats.GRUB.interfaces
    for named in neutron_plan.named_hosts(interfaces):
        host = host_addresses.resolve(named.host)
        if owner := host_addresses.sole_owner(host, addresses):
            yield finding.warning(
                f"Neutron's options name {named.host} for the {named.serves}, so the "
                f'boot fails with the host of conductor {owner}',
                _neutron_fix(named),
            )


def single_hosts(probes: Probes) -> Iterator[Finding]:
    try:
        names = [] if CONF.rpc_transport == 'none' else inventory.conductors()
    except inventory.Unreadable as error:
        yield finding.unseen(str(error))
        return
    if len(names) < 2:
        yield finding.note('There is no second conductor, so the site has one host')
        return
    addresses = _addresses_of(names, probes.timeout)
    if silent := [name for name in names if name not in addresses]:
        yield finding.unseen(f'the addresses of {", ".join(silent)}')
    if neutron_site.is_in_use():
        yield from _in_neutrons_options(addresses)
    for what, url, option in _shared_urls():
        if ipxe_script.is_relative(url):
            own_url = parse.urlsplit(CONF.deploy.http_url or '').hostname or ''
            host, what = own_url, f'{what} is relative, and so'
        else:
            host, what = parse.urlsplit(url).hostname or '', f'{what} {url}'
        if owner := host_addresses.sole_owner(host_addresses.resolve(host), addresses):
            yield finding.warning(
                f'{what} fails with the host of conductor {owner}',
                f'point {option} at {_SHARE}',
            )
