"""Released functions whose successors take other arguments."""

from collections.abc import Callable
import os
import re
from typing import Any

from ironic_netboot import holder
from ironic_netboot.common import redact
from ironic_netboot.compat import seams
from ironic_netboot.drivers.modules import formats

STOCK_INTERFACES = tuple(formats.IPXE.interfaces)
Token = re.Match[str]


def attach_get_boot_config(base: Callable[..., str], ipxe: Callable[..., str]) -> None:
    seams.give_get_boot_config(base)
    for interface in formats.IPXE.interfaces.values():
        seams.give_get_boot_config(ipxe, interface)


def watch_ipxe_interfaces(
    around_prepare: Callable[[Any, holder.Kind, Callable[[], None]], None],
    around_clean_up: Callable[[Any, Callable[[], None]], None],
) -> None:
    for interface in formats.IPXE.interfaces.values():
        seams.watch_boot_interface(
            interface,
            lambda task, kind, call: around_prepare(task, holder.Kind(kind), call),
            around_clean_up,
        )


def _ipxe_script(node_uuid: str) -> Any:
    # It reads Ironic's options as it is imported, which the other names here do not.
    from ironic_netboot.conductor import boot_files

    return boot_files.Script(node_uuid, formats.IPXE)


def folder_of(node_uuid: str) -> str:
    return _ipxe_script(node_uuid).folder


def script_stamp(node_uuid: str) -> int | None:
    return _ipxe_script(node_uuid).stamp()


def mask(url: str) -> str:
    return redact.url(url)


def rebuild(task: Any, record: holder.Record) -> bool:
    from ironic.common import pxe_utils

    handler = formats.IPXE.handler
    if images := handler.images(task, record):
        by_label = {os.path.basename(path): (href, path) for href, path in images}
        pxe_utils.cache_ramdisk_kernel(task, by_label, ipxe_enabled=True)
    return handler.write_script(task, record)
