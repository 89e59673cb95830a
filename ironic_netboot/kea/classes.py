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

# A build of iPXE can change its user class, but it still sends option 175.
_SAYS_IPXE = "option[175].exists or option[77].hex == 'iPXE'"
# The options inside 175, by which a build lists what it can do.
_HTTP, _HTTPS, _TFTP, _BZIMAGE, _EFI = 19, 20, 21, 24, 36
#: The global ``option-def`` with which kea-dhcp4 reads that list.
IPXE_FEATURES = {
    'name': 'ipxe-features',
    'code': 175,
    'type': 'empty',
    'encapsulate': 'ipxe',
}


def _is_ipxe4(protocol: int) -> str:
    """A card's ROM may be an iPXE too small for our scripts. It counts as firmware."""

    def has(feature: int) -> str:
        return f'option[175].option[{feature}].exists'

    lists_features = f'{has(_HTTP)} or {has(_TFTP)}'
    is_full = f'{has(protocol)} and ({has(_BZIMAGE)} or {has(_EFI)})'
    return f'({_SAYS_IPXE}) and (not ({lists_features}) or ({is_full}))'


IS_IPXE = {4: _is_ipxe4(_HTTP), 6: "substring(option[15].hex,2,4) == 'iPXE'"}
#: Many of these read DHCPv4 options 66 and 67 up to a zero, which Kea strips. They all
#: read the BOOTP fields for the same texts, so they are sent those alone.
IS_FIRMWARE = (
    "(option[93].exists or substring(option[60].hex,0,9) == 'PXEClient') "
    f'and not ({_SAYS_IPXE})'
)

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
    needs_tls = version == 4 and plan.script_url.startswith('https:')
    is_ipxe = _is_ipxe4(_HTTPS) if needs_tls else IS_IPXE[version]
    classes = [{'name': IPXE, 'test': is_ipxe} | _script(plan.script_url, version)]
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
        return head | _loader(plan.tftp_url(firmware), version)
    server = dict.fromkeys(('next-server', 'server-hostname'), str(plan.tftp_server))
    return head | server | _loader(plan.loaders[firmware], version)


def _http_class(plan: boot.Plan, firmware: Firmware, version: int) -> Json:
    vendor_class = (
        options.text('vendor-class-identifier', HTTP_CLIENT[4].decode())
        if version == 4
        else options.binary('vendor-class', HTTP_CLIENT[6])
    )
    return {
        'name': f'{HTTP_PREFIX}{firmware.value}',
        'test': _test(_HTTP_TYPES[firmware], version),
    } | _loader(plan.http_url(firmware), version, options.always(vendor_class))


def _test(types: tuple[int, ...], version: int, or_none: bool = False) -> str:
    option = f'option[{_ARCHITECTURE_OPTION[version]}]'
    # The option is a list, with the client's favourite first.
    terms = [f'substring({option}.hex,0,2) == 0x{each:04x}' for each in types]
    if or_none:
        terms.append(f'not {option}.exists')
    # iPXE names an architecture too, and would load itself for ever.
    return f"not member('{IPXE}') and ({' or '.join(terms)})"


def _script(url: str, version: int) -> Json:
    settings = _loader(url, version)
    # iPXE goes by an option's length, so it can have that beside the field.
    settings.setdefault('option-data', [options.text('boot-file-name', url)])
    return settings


def _loader(name: str, version: int, *more: Json) -> Json:
    if version == 6:
        return {'option-data': [options.text('bootfile-url', name), *more]}
    if len(name) > boot.MAX_FILE_FIELD:
        # Only a URL can be this long, and all that fetch URLs read the option.
        option = options.always(options.text('boot-file-name', name))
        return {'option-data': [option, *more]}
    # Not in option 67: see IS_FIRMWARE.
    return {'boot-file-name': name} | ({'option-data': list(more)} if more else {})


def boot_file_of(client_class: Json) -> str:
    """Return the name that a class of ``build`` sends."""
    return client_class.get('boot-file-name') or re.sub(
        r'\\(.)', r'\1', client_class['option-data'][0]['data']
    )
