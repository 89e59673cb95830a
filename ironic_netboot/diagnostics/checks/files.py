"""Are the files there that every machine needs before its own script?"""

from collections.abc import Iterator
import os
from urllib import parse

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Missing
from ironic_netboot.diagnostics.checks.probes import NoAnswer
from ironic_netboot.diagnostics.checks.probes import Probes
from ironic_netboot.drivers.modules import grub_root
from ironic_netboot.drivers.modules import ipxe_script
from ironic_netboot.drivers.modules import root_script as root_template
from ironic_netboot.serving import root_script as served_script


def root_script(probes: Probes) -> Iterator[Finding]:
    if not CONF.pxe.ipxe_use_boot_config_api:
        yield finding.warning(
            "The conductors' root script is Ironic's own, which ignores the boot API",
            'set [pxe]ipxe_use_boot_config_api = true once all conductors have the '
            'plug-in',
        )
    root_template.render(served_script.SAME_HOST, served_by_api=True)
    if CONF.netboot.grub_use_boot_config_api:
        grub_root.render(urls.api_root_url())
    elif CONF.netboot.shim_architectures:
        yield finding.warning(
            'DHCP names shim, but GRUB does not use the boot API',
            'set [netboot]grub_use_boot_config_api = true once all conductors have the '
            'plug-in',
        )


def fallback_script(probes: Probes) -> Iterator[Finding]:
    if CONF.netboot.grub_use_boot_config_api and (url := grub_root.fallback_url()):
        yield _fetch_grub_fallback(probes, url)
    yield from _ipxe_fallback(probes)


def _fetch_grub_fallback(probes: Probes, url: str) -> Finding:
    try:
        start = probes.beginning(url)
    except (NoAnswer, Missing) as error:
        return finding.failure(
            f"GRUB's fallback script {url} cannot be fetched: {error}",
            'put it there and start its server, or correct '
            '[netboot]grub_fallback_config',
        )
    if grub_root.is_ours(start) or ipxe_script.has_magic(start):
        return finding.failure(
            f"GRUB's fallback script {url} is the root grub.cfg, or is for iPXE",
            'name a GRUB script that boots something, such as the inspection ramdisk',
        )
    return finding.note(f'{url} is there')


def _ipxe_fallback(probes: Probes) -> Iterator[Finding]:
    url = CONF.pxe.ipxe_fallback_script
    if not url:
        if CONF.auto_discovery.enabled:
            yield finding.warning(
                'Discovery is on, but unknown machines have no fallback script to boot',
                'set [pxe]ipxe_fallback_script',
            )
        else:
            yield finding.note('None is set: unknown machines try their next device')
        return
    if ipxe_script.is_relative(url):
        if not CONF.deploy.http_url:
            raise exception.InvalidConfiguration(
                '[pxe]ipxe_fallback_script is relative, but [deploy]http_url is not set'
            )
        url = ipxe_script.resolve(url, CONF.deploy.http_url.rstrip('/') + '/')
    if '${' in url or parse.urlsplit(url).scheme not in ('http', 'https', 'tftp'):
        yield finding.unseen(f'only iPXE can fetch {url}')
        return
    yield _fetch_fallback(probes, url)


def _is_root_script(url: str, start: bytes) -> bool:
    name = os.path.basename(CONF.pxe.ipxe_boot_script)
    return (
        root_template.is_ours(start)
        or url == f'{(CONF.deploy.http_url or "").rstrip("/")}/{name}'
        or parse.urlsplit(url).path.endswith(urls.root_script_url(''))
    )


def _fetch_fallback(probes: Probes, url: str) -> Finding:
    try:
        start = probes.beginning(url)
    except NoAnswer as error:
        return finding.failure(
            f'The fallback script {url} is unreachable: {error}',
            'start its server, or correct [deploy]http_url or ipxe_fallback_script',
        )
    except Missing as why:
        return finding.failure(
            f'The fallback script {url} is missing: {why}',
            'put it there, or correct [pxe]ipxe_fallback_script',
        )
    if _is_root_script(url, start):
        return finding.failure(
            f'The fallback script {url} is the root script, so an unknown machine '
            'would run it in circles',
            "name a script that boots something, such as the inspection ramdisk's",
        )
    # iPXE can also chain to a program.
    if b'\0' not in start and not ipxe_script.has_magic(start):
        return finding.failure(
            f'The fallback script {url} is not an iPXE script',
            'make #!ipxe its very first characters, with no byte order mark',
        )
    return finding.note(f'{url} is there')
