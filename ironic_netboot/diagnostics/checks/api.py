"""Does something answer ``/v1/boot`` at the URLs that firmware is given?"""

from collections.abc import Iterator
import contextlib
from http import HTTPStatus
import ipaddress
from urllib import parse

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import NoAnswer
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.drivers.modules import ipxe_script

_TURN_ON = (
    "add netboot to [api]middleware and restart Ironic's API, or point the root URL "
    'at the boot-only listener'
)
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def known_roots() -> list[str]:
    roots = list(CONF.netboot.extra_root_urls)
    with contextlib.suppress(exception.InvalidConfiguration):
        roots.insert(0, urls.api_root_url())
    return list(dict.fromkeys(filter(None, roots)))


def _has_listeners_port(root: str) -> bool:
    url = parse.urlsplit(root)
    return (url.port or (443 if url.scheme == 'https' else 80)) == CONF.netboot.port


def _is_boot_api(probes: Probes, root: str) -> bool:
    # Unlike the scripts, this answers clients outside [netboot]allowed_networks.
    reply = probes.get(root + urls.HEALTH_PATH)
    return (reply.status, reply.body) in (
        (HTTPStatus.OK, b'OK\n'),
        (HTTPStatus.SERVICE_UNAVAILABLE, b'Service Unavailable\n'),
    )


def middleware(probes: Probes) -> Iterator[Finding]:
    if 'netboot' in CONF.api.middleware:
        return
    roots = known_roots()
    if not roots:
        yield finding.failure('The middleware is off', _TURN_ON)
    for root in roots:
        yield _without_middleware(probes, root)


def _without_middleware(probes: Probes, root: str) -> Finding:
    try:
        served = _is_boot_api(probes, root)
        # Ironic shows its versions to anybody; the listener has no such page.
        by_ironic = served and probes.get(f'{root}/').body.startswith(b'{')
    except NoAnswer:
        if _has_listeners_port(root):
            return finding.unseen(
                f"{root} has the boot-only listener's port, and is silent"
            )
        served = by_ironic = False
    if not served:
        return finding.failure(
            f'The middleware is off, and no boot-only listener serves {root}', _TURN_ON
        )
    if by_ironic:
        return finding.warning(
            f"The middleware is off in this configuration, although Ironic's API at "
            f'{root} runs with it',
            'add netboot to [api]middleware, or a restart with this file ends that',
        )
    return finding.note(f'Off, but {root} serves the boot API by itself')


def root_urls(probes: Probes) -> Iterator[Finding]:
    try:
        urls.api_root_url()
    except urls.NoRootURL as error:
        yield finding.failure(
            f'There is no root URL: {error.cause}',
            'set [pxe]ipxe_config_api_root_url to the address at which machines '
            'reach the boot API',
        )
    for root in known_roots():
        if is_local(parse.urlsplit(root).hostname or ''):
            yield finding.failure(
                f'{root} is not an address that another machine can reach',
                "use the host's address on the provisioning network",
            )
        final = root
        try:
            final = probes.get(root + urls.HEALTH_PATH).url
            yield _answer(probes, root)
        except NoAnswer as error:
            yield finding.failure(f'{root} is unreachable: {error}', _start(root))
        if 'https' in (parse.urlsplit(each).scheme for each in (root, final)):
            yield finding.warning(
                f'{root} {"is" if root.startswith("https") else "redirects to"} HTTPS, '
                'which stock iPXE lacks, or trusts only for public certificates',
                "use the boot-only listener's plain HTTP, or build iPXE to trust "
                'the certificate',
            )


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == 'localhost'
    return address.is_loopback or address.is_unspecified


def _start(root: str) -> str:
    if not _has_listeners_port(root):
        return "start the API there, or correct the URL or the firewall's rules"
    if CONF.rpc_transport == 'none':
        return 'run ironic-netboot-combined with [netboot]listen_in_combined = true'
    return "start ironic-netboot-api there, or correct the URL or the firewall's rules"


def _answer(probes: Probes, root: str) -> Finding:
    health = probes.get(root + urls.HEALTH_PATH)
    script = probes.get(urls.root_script_url(root))
    for reply in (script, health):
        if reply.status in _REFUSALS:
            return finding.failure(
                f'{root} answers {reply.status}, and firmware cannot log in',
                'turn the middleware on there, let /v1/boot pass any proxy without '
                'authentication, or use the boot-only listener',
            )
    is_boot_api = _is_boot_api(probes, root)
    if is_boot_api and health.status != HTTPStatus.OK:
        return finding.failure(
            f"The boot API at {root} cannot read Ironic's database, or is overloaded",
            "bring the database back; that host's log has the cause",
        )
    if script.status == HTTPStatus.OK and ipxe_script.has_magic(script.body):
        return finding.note(f'{root} serves the root script')
    if not is_boot_api:
        return finding.failure(
            f'{root} is not the boot API: it answers {script.status} with no script',
            'correct the URL or its proxy, or restart the API there with netboot in '
            '[api]middleware',
        )
    if CONF.netboot.allowed_networks:
        return finding.unseen(
            f'{root} is healthy, but gives this host no root script, as is right '
            'outside [netboot]allowed_networks'
        )
    return finding.failure(
        f'{root} is healthy, but refuses the root script',
        "correct that host's [netboot]allowed_networks or [pxe]ipxe_boot_script; "
        'its log says which',
    )
