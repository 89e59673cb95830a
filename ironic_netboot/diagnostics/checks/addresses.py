"""Can the agent reach Ironic, and does any shared address die with one host?"""

import collections
from collections.abc import Iterator
from concurrent import futures
import contextlib
import functools
from http import HTTPStatus
import socket
from urllib import parse

from ironic.common.context import RequestContext
from ironic.drivers.modules import deploy_utils

from ironic_netboot.common import redact
from ironic_netboot.compat import connections
from ironic_netboot.compat import rpcapi
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics.checks import api
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import inventory
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import NoAnswer
from ironic_netboot.diagnostics.checks.probes import Probes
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


def _resolve(name: str) -> set[str]:
    with contextlib.suppress(OSError, ValueError):
        return {str(each[4][0]) for each in socket.getaddrinfo(name, None)}
    return {name}


def _addresses_of(conductors: list[str], timeout: int) -> dict[str, set[str]]:
    """Return them for each conductor that tells."""
    connections.start_rpc()
    client = rpcapi.BootConductorAPI()

    def ask(name: str) -> set[str]:
        facts = client.describe_netboot_host(RequestContext(), client.topic_of(name))
        return set().union(*map(_resolve, facts['addresses']))

    asked = {name: deadline.start(functools.partial(ask, name)) for name in conductors}
    futures.wait(asked.values(), timeout)
    return {
        name: each.result()
        for name, each in asked.items()
        if each.done() and not each.exception()
    }


def _shared_urls() -> Iterator[tuple[str, str, str]]:
    """Yield what each is, its URL, and the option that sets it."""
    # The check above reports this.
    with contextlib.suppress(Exception):
        yield "The agent's API", _agents_url(), _OPTION
    if len(roots := api.known_roots()) == 1:
        yield 'The only root URL', roots[0], '[pxe]ipxe_config_api_root_url'
    if fallback := CONF.pxe.ipxe_fallback_script:
        yield 'The fallback script', fallback, '[pxe]ipxe_fallback_script'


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
    owners = collections.defaultdict(list)
    for name, own in addresses.items():
        for address in own:
            owners[address].append(name)
    for what, url, option in _shared_urls():
        if ipxe_script.is_relative(url):
            own_url = parse.urlsplit(CONF.deploy.http_url or '').hostname or ''
            host, what = own_url, f'{what} is relative, and so'
        else:
            host, what = parse.urlsplit(url).hostname or '', f'{what} {url}'
        found = _resolve(host)
        # An address that several conductors give as their own is one that they share.
        sole = {owners[each][0] for each in found if len(owners[each]) == 1}
        if len(sole) == 1 and all(owners[each] for each in found):
            yield finding.warning(
                f'{what} fails with the host of conductor {sole.pop()}',
                f'point {option} at {_SHARE}',
            )
