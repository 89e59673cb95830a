"""The boot plan that Ironic's options describe."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import dataclasses
from urllib import parse

import ironic.conf  # noqa: F401
from oslo_config import cfg

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.dhcp import boot_options
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot

# The keys of [pxe]ipxe_bootfile_name_by_arch in the order that Ironic tries
# them, then the option to fall back on. Those options name x86 loaders.
_LOADER_SOURCES = {
    boot.Firmware.BIOS: (('x86_64-bios', 'x86_64'), 'ipxe_bootfile_name'),
    boot.Firmware.X64: (('x86_64-uefi', 'x86_64'), 'uefi_ipxe_bootfile_name'),
    boot.Firmware.ARM64: (('aarch64-uefi', 'aarch64', 'arm64-uefi', 'arm64'), None),
}
# The same for [pxe]pxe_bootfile_name_by_arch. Ironic has no name of its own for arm64.
_SHIM_SOURCES = {
    boot.Firmware.X64: (
        _LOADER_SOURCES[boot.Firmware.X64][0],
        'uefi_pxe_bootfile_name',
    ),
    boot.Firmware.ARM64: _LOADER_SOURCES[boot.Firmware.ARM64],
}
ARCHITECTURES = {boot.Firmware.X64: 'x86_64', boot.Firmware.ARM64: 'aarch64'}
DEFAULT_SHIMS = {boot.Firmware.X64: 'bootx64.efi', boot.Firmware.ARM64: 'bootaa64.efi'}
_TFTP_OPTIONS = {4: 'tftp_server', 6: 'tftp_server_v6'}
_SHARED_OPTIONS = (*_TFTP_OPTIONS.values(), 'loader_url')
#: The groups that have those options, in the order in which Kea goes by them.
KEA_GROUPS = ('kea', 'netboot')


def boot_plan(
    version: int,
    tftp_server: str | None = None,
    loader_url: str | None = None,
    script_url: str | None = None,
) -> boot.Plan:
    """Return the plan for one IP version. An argument overrides its option."""
    return boot.Plan(
        script_url=_script_url(version, script_url),
        tftp_server=_tftp_server(version, tftp_server),
        loaders={each: name for each in boot.Firmware if (name := loader_name(each))},
        loader_url=_loader_url(version, loader_url),
    )


@dataclasses.dataclass(frozen=True)
class Servers:
    """Where the nodes of one IP version boot from. None: no such server."""

    script_url: str | None
    tftp_server: str | None
    loader_url: str | None
    #: The path in [deploy]http_url, which Ironic puts before a loader's name.
    http_folder: str = ''


def _usable(
    find: Callable[[int, str | None], object], version: int, given: str | None = None
) -> str | None:
    with contextlib.suppress(exception.InvalidConfiguration):
        return str(find(version, given) or '') or None
    return None


def servers(version: int) -> Servers:
    """Return what ``boot_plan`` would use, without what it would refuse."""
    return Servers(
        _usable(_script_url, version),
        _usable(_tftp_server, version),
        _usable(_loader_url, version),
        parse.urlsplit(CONF.deploy.http_url or '').path.rstrip('/'),
    )


def shared_servers(version: int) -> Servers:
    """Return the API and the servers in ``[netboot]``, and none of this host's own."""
    tftp, url = CONF.netboot[_TFTP_OPTIONS[version]], CONF.netboot.loader_url
    return dataclasses.replace(
        servers(version),
        tftp_server=_usable(_tftp_server, version, tftp) if tftp else None,
        loader_url=_usable(_loader_url, version, url) if url else None,
    )


def shares_loaders(groups: Sequence[str] = ('netboot',)) -> bool:
    return any(CONF[group][name] for group in groups for name in _SHARED_OPTIONS)


def _shared(name: str, groups: Sequence[str] = KEA_GROUPS) -> tuple[str, str | None]:
    """Return the first option of this name that is set, and its value."""
    for group in groups:
        with _blaming(source := f'[{group}]{name}'):
            if value := CONF[group][name]:
                return source, value
    return name, None


def check(groups: Sequence[str] = KEA_GROUPS) -> None:
    """Refuse site-wide addresses that no machine could boot from."""
    for version, name in _TFTP_OPTIONS.items():
        source, text = _shared(name, groups)
        if text:
            with _blaming(source):
                addresses.check_reachable(addresses.parse_address(text), version)
    source, url = _shared('loader_url', groups)
    if url:
        with _blaming(source):
            boot.check_url(url, 6 if '[' in url else 4)


@contextlib.contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except exception.InvalidConfiguration as error:
        raise exception.InvalidConfiguration(f'{source}: {error}') from None
    except (cfg.Error, ValueError, RecursionError):
        # oslo.config's own text repeats the value, secret or not.
        raise exception.InvalidConfiguration(
            f'{source}: the value is malformed, or has a $name that cannot be expanded'
        ) from None


def _script_url(version: int, url: str | None) -> str:
    source = '--root-script-url'
    if url is None:
        with _blaming("the API's URL"):
            roots = [urls.api_root_url(), *CONF.netboot.extra_root_urls]
        # A dual-stack site that has no DNS lists its other address as an extra.
        fitting = (each for each in roots if boot_options.reaches(each, version))
        url = urls.root_script_url(next(fitting, roots[0]))
        source = "the API's URL (or set --root-script-url)"
    with _blaming(source):
        boot.check_url(url, version)
    return url


def _tftp_server(version: int, text: str | None) -> addresses.Address:
    source = '--tftp-server'
    if text is None:
        source, text = _shared(_TFTP_OPTIONS[version])
    if text is None:
        source = '[pxe]tftp_server (or set --tftp-server)'
        with _blaming(source):
            text = CONF.pxe.tftp_server or ''
            if version == 6 and ':' not in text and CONF.my_ipv6:
                source = '[DEFAULT]my_ipv6 (or set --tftp-server)'
                text = CONF.my_ipv6
    with _blaming(source):
        address = addresses.parse_address(text)
        addresses.check_reachable(address, version)
    return address


def _loader_url(version: int, url: str | None) -> str | None:
    source = '--loader-url'
    if url is None:
        source, url = _shared('loader_url')
        source += ' (or set --loader-url)'
    if url is None:
        source = '[deploy]http_url (or set --loader-url)'
    with _blaming(source):
        if url is None:
            url = CONF.deploy.http_url or None
        if url is not None:
            boot.check_url(url, version)
    return url


def loader_name(firmware: boot.Firmware) -> str | None:
    """Return the loader of a machine that has no reservation."""
    if gets_shim(firmware):
        return shim_name(firmware) or DEFAULT_SHIMS[firmware]
    return ipxe_name(firmware)


def gets_shim(firmware: boot.Firmware) -> bool:
    return ARCHITECTURES.get(firmware) in CONF.netboot.shim_architectures


def ipxe_name(firmware: boot.Firmware) -> str | None:
    return _name('ipxe_bootfile_name_by_arch', *_LOADER_SOURCES[firmware])


def shim_name(firmware: boot.Firmware) -> str | None:
    return _name('pxe_bootfile_name_by_arch', *_SHIM_SOURCES[firmware])


def _name(option: str, keys: tuple[str, ...], fallback: str | None) -> str | None:
    with _blaming(f'[pxe]{option}'):
        if name := next(filter(None, map(CONF.pxe[option].get, keys)), None):
            boot.check_file_name(name)
            return name
    with _blaming(f'[pxe]{fallback}'):
        if fallback and (name := CONF.pxe[fallback]):
            boot.check_file_name(name)
            return name
    return None
