"""Kea's client classes: tell the kind of client, and name its boot file.

No client is in two of these classes, so their order does not matter.
"""

import re

from ironic_netboot.kea import boot
from ironic_netboot.kea import options
from ironic_netboot.kea.boot import Firmware
from ironic_netboot.kea.options import Json

IPXE = 'ipxe'
HTTP_PREFIX = 'http-'

IS_IPXE = {
    # A build of iPXE can change its user class, but it still sends option 175.
    4: "option[175].exists or option[77].hex == 'iPXE'",
    6: "substring(option[15].hex,2,4) == 'iPXE'",
}

_ARCHITECTURE_OPTION = {4: 93, 6: 61}
# IANA's processor architecture types. RFC 4578 swapped 7 and 9, so x64 sends either.
_PXE_TYPES = {Firmware.BIOS: (0,), Firmware.X64: (7, 9), Firmware.ARM64: (11,)}
_HTTP_TYPES = {Firmware.X64: (16,), Firmware.ARM64: (19,)}
# Only old BIOS ROMs name no architecture, and no BIOS speaks DHCPv6.
_UNNAMED = {4: Firmware.BIOS, 6: Firmware.X64}

# UEFI HTTP boot ignores an offer without this vendor class.
# On DHCPv6, enterprise number 343 and the text's length come first.
HTTP_CLIENT = {4: b'HTTPClient', 6: bytes.fromhex('00000157000a') + b'HTTPClient'}


def build(plan: boot.Plan, version: int) -> list[Json]:
    classes = [
        {'name': IPXE, 'test': IS_IPXE[version]} | _boot_file(plan.script_url, version)
    ]
    for firmware in plan.loaders:
        if version == 4 or firmware is not Firmware.BIOS:
            classes.append(_pxe_class(plan, firmware, version))
        if plan.loader_url and firmware in _HTTP_TYPES:
            classes.append(_http_class(plan, firmware, version))
    return classes


def _pxe_class(plan: boot.Plan, firmware: Firmware, version: int) -> Json:
    test = _test(_PXE_TYPES[firmware], version, or_none=firmware is _UNNAMED[version])
    head = {'name': f'pxe-{firmware.value}', 'test': test}
    if version == 6:
        return head | _boot_file(plan.tftp_url(firmware), version)
    server = str(plan.tftp_server)
    return (
        head
        | {'next-server': server}
        | _boot_file(
            plan.loaders[firmware], version, options.text('tftp-server-name', server)
        )
    )


def _http_class(plan: boot.Plan, firmware: Firmware, version: int) -> Json:
    vendor_class = (
        options.text('vendor-class-identifier', HTTP_CLIENT[4].decode())
        if version == 4
        else options.binary('vendor-class', HTTP_CLIENT[6])
    )
    return {
        'name': f'{HTTP_PREFIX}{firmware.value}',
        'test': _test(_HTTP_TYPES[firmware], version),
    } | _boot_file(plan.http_url(firmware), version, options.always(vendor_class))


def _test(types: tuple[int, ...], version: int, or_none: bool = False) -> str:
    option = f'option[{_ARCHITECTURE_OPTION[version]}]'
    # The option is a list, with the client's favourite first.
    terms = [f'substring({option}.hex,0,2) == 0x{each:04x}' for each in types]
    if or_none:
        terms.append(f'not {option}.exists')
    # iPXE names an architecture too, and would load itself for ever.
    return f"not member('{IPXE}') and ({' or '.join(terms)})"


def _boot_file(name: str, version: int, *more: Json) -> Json:
    if version == 6:
        return {'option-data': [options.text('bootfile-url', name), *more]}
    option = options.text('boot-file-name', name)
    if len(name) > boot.MAX_FILE_FIELD:
        # Only a URL can be this long, and all that fetch URLs read the option.
        return {'option-data': [options.always(option), *more]}
    # Old ROMs read only the BOOTP field, which the option does not fill.
    return {'boot-file-name': name, 'option-data': [option, *more]}


def boot_file_of(client_class: Json) -> str:
    """Return the name that a class of ``build`` sends, without its CSV escapes."""
    return re.sub(r'\\(.)', r'\1', client_class['option-data'][0]['data'])
