"""The boot plan that Ironic's options describe."""

from collections.abc import Iterator
import contextlib

import ironic.conf  # noqa: F401
from oslo_config import cfg

from ironic_netboot import exception
from ironic_netboot import urls
from ironic_netboot.conf import CONF
from ironic_netboot.kea import addresses
from ironic_netboot.kea import boot

# The keys of [pxe]ipxe_bootfile_name_by_arch in the order that Ironic tries
# them, then the option to fall back on. Those options name x86 loaders.
_LOADER_SOURCES = {
    boot.Firmware.BIOS: (('x86_64-bios', 'x86_64'), 'ipxe_bootfile_name'),
    boot.Firmware.X64: (('x86_64-uefi', 'x86_64'), 'uefi_ipxe_bootfile_name'),
    boot.Firmware.ARM64: (('aarch64-uefi', 'aarch64', 'arm64-uefi', 'arm64'), None),
}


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
        loaders={each: name for each in boot.Firmware if (name := _loader(each))},
        loader_url=_loader_url(version, loader_url),
    )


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
            url = urls.root_script_url(urls.api_root_url())
        source = "the API's URL (or set --root-script-url)"
    with _blaming(source):
        boot.check_url(url, version)
    return url


def _tftp_server(version: int, text: str | None) -> addresses.Address:
    source = '--tftp-server'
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
    source = '[deploy]http_url (or set --loader-url)' if url is None else '--loader-url'
    with _blaming(source):
        if url is None:
            url = CONF.deploy.http_url or None
        if url is not None:
            boot.check_url(url, version)
    return url


def _loader(firmware: boot.Firmware) -> str | None:
    keys, fallback = _LOADER_SOURCES[firmware]
    with _blaming('[pxe]ipxe_bootfile_name_by_arch'):
        by_arch = CONF.pxe.ipxe_bootfile_name_by_arch
        if name := next(filter(None, map(by_arch.get, keys)), None):
            boot.check_file_name(name)
            return name
    with _blaming(f'[pxe]{fallback}'):
        if fallback and (name := CONF.pxe[fallback]):
            boot.check_file_name(name)
            return name
    return None
