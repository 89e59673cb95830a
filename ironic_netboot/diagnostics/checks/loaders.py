"""Can firmware fetch each loader that DHCP names, and shim the files that follow it?"""

from collections.abc import Iterator
import dataclasses
from urllib import parse

from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.dhcp import site
from ironic_netboot.diagnostics import neutron_plan
from ironic_netboot.diagnostics import neutron_site
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Missing
from ironic_netboot.diagnostics.checks.probes import NoAnswer
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.drivers.modules import grub_root
from ironic_netboot.kea import boot
from ironic_netboot.loaders import catalog

__all__: list[str] = []

_FILL = 'copy it there with "ironic-netboot loaders"'


@dataclasses.dataclass(frozen=True)
class _Named:
    url: str
    #: If the loader is shim: the GRUB that it goes on to fetch.
    grub_url: str | None = None


def _tftp_servers() -> list[str]:
    names = ('tftp_server', 'tftp_server_v6')
    site_wide = [CONF.kea[each] or CONF.netboot[each] for each in names]
    if any(site_wide):
        return list(filter(None, site_wide))
    own = CONF.pxe.tftp_server or ''
    if int(CONF.pxe.ip_version) == 6 and ':' not in own:
        own = CONF.my_ipv6 or own
    return [own] if own else []


def _neutrons_folders(is_bios: bool, http_interface: str) -> Iterator[str]:
    tftp_interface = 'ipxe' if http_interface == 'http-ipxe' else 'pxe'
    for named in neutron_plan.named_hosts([tftp_interface, http_interface]):
        suits_bios = named.version == 4 and named.url.startswith('tftp')
        if named.serves == 'loader' and (suits_bios or not is_bios):
            yield named.url.removesuffix(neutron_plan.LOADER).rstrip('/')


def _folders(firmware: boot.Firmware, http_interface: str) -> Iterator[str]:
    is_bios = firmware is boot.Firmware.BIOS
    if neutron_site.is_in_use():
        yield from _neutrons_folders(is_bios, http_interface)
        return
    for server in _tftp_servers():
        if ':' not in server:
            yield f'tftp://{server}'
        elif not is_bios:
            yield f'tftp://[{server.strip("[]")}]'
    folder = CONF.kea.loader_url or CONF.netboot.loader_url
    if not folder and http_interface in CONF.enabled_boot_interfaces:
        folder = CONF.deploy.http_url
    if folder and not is_bios:
        yield folder.rstrip('/')


def _named() -> Iterator[_Named]:
    """A provider names a loader by the node's interface, and classes name the rest."""
    has_provider = CONF.dhcp.dhcp_provider != 'none'
    for firmware in boot.Firmware:
        name = site.ipxe_name(firmware)
        if name and (has_provider or not site.gets_shim(firmware)):
            for folder in _folders(firmware, 'http-ipxe'):
                yield _Named(f'{folder}/{name.lstrip("/")}')
    for architecture in catalog.ARCHITECTURES.values():
        firmware, name = architecture.firmware, None
        if site.gets_shim(firmware):
            name = site.loader_name(firmware)
        elif has_provider and CONF.netboot.grub_use_boot_config_api:
            name = site.shim_name(firmware)
        if name:
            shim = name.lstrip('/')
            grub = architecture.grub_beside(shim)
            for folder in _folders(firmware, 'http'):
                yield _Named(f'{folder}/{shim}', f'{folder}/{grub}')


def _problem(url: str, what: str, error: Exception) -> tuple[str, str]:
    """Return the cause and the fix."""
    if isinstance(error, Missing):
        return f'{what} {url} is missing: {error}', (
            f'{_FILL}, or correct its name in [pxe]' if what == 'The loader' else _FILL
        )
    is_keas = site.shares_loaders(['kea']) and not neutron_site.is_in_use()
    group = 'kea' if is_keas else 'netboot'
    options = (
        f'[{group}]tftp_server, tftp_server_v6 or [pxe]tftp_server'
        if url.startswith('tftp')
        else f'[{group}]loader_url or [deploy]http_url'
    )
    return (
        f'{what} {url} is unreachable: {error}',
        f'start that server, or name the right one in {options}',
    )


def _after_shim(probes: Probes, grub_url: str) -> Iterator[Finding]:
    try:
        grub = probes.whole(grub_url)
    except (NoAnswer, Missing) as error:
        yield finding.failure(*_problem(grub_url, 'GRUB', error))
        return
    if not CONF.netboot.grub_use_boot_config_api:
        return
    if not catalog.has_http(grub):
        yield finding.failure(
            f'GRUB {grub_url} has no HTTP, so it cannot ask the API',
            catalog.NO_HTTP_FIX,
        )
    parts = parse.urlsplit(grub_url)
    url = f'{parts.scheme}://{parts.netloc}/{grub_root.PATH}'
    try:
        root = probes.whole(url)
    except (NoAnswer, Missing) as error:
        cause, fix = _problem(url, 'The root grub.cfg', error)
        yield finding.failure(
            cause, f"{fix}, and serve that folder at the server's root"
        )
        return
    if urls.BOOT_PATH.encode() not in root:
        yield finding.failure(
            f'The root grub.cfg {url} does not ask the API',
            'remove it, and run "ironic-netboot loaders"',
        )
    elif grub_root.is_ours(root) and root.decode(errors='replace') != grub_root.render(
        urls.api_root_url()
    ):
        yield finding.warning(
            f'The root grub.cfg {url} was made from other settings than these',
            'run "ironic-netboot loaders" again',
        )


def _after_http_boot(url: str) -> Iterator[Finding]:
    is_used = url.startswith('http') and CONF.netboot.grub_use_boot_config_api
    if is_used and not CONF.pxe.boot_retry_timeout:
        yield finding.warning(
            'After HTTP boot, GRUB waits for ever if a host goes dark in a download',
            'set [pxe]boot_retry_timeout, so that Ironic restarts such a machine',
        )


def served(probes: Probes) -> Iterator[Finding]:
    good, problems = [], []
    for named in dict.fromkeys(_named()):
        try:
            probes.beginning(named.url)
        except (NoAnswer, Missing) as error:
            problems.append(_problem(named.url, 'The loader', error))
            continue
        good.append(named.url)
        if named.grub_url:
            yield from _after_shim(probes, named.grub_url)
            yield from _after_http_boot(named.url)
    # A site may have no machine of the kind that needs the others.
    verdict = finding.warning if good else finding.failure
    for cause, fix in problems:
        yield verdict(cause, fix)
    if good:
        yield finding.note(f'Served: {", ".join(good)}')
    elif not problems:
        yield finding.warning(
            'No option names a loader and its server',
            'set [pxe]uefi_ipxe_bootfile_name and [pxe]tftp_server',
        )
