"""From Ironic's options to the boot that a reservation describes."""

from collections.abc import Mapping
import ipaddress

from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import relocation
from ironic_netboot.dhcp import site
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq import values as dnsmasq_values
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.kea import option_table
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.kea.hostdb import wire_options

# A record keeps the codes as text.
_VENDOR_CLASS = str(option_table.VENDOR_CLASS[4])
_TFTP_NAME = str(option_table.TFTP_SERVER_NAME)
_TFTP_ADDRESS = str(option_table.TFTP_SERVER_ADDRESS)
_NEXT_SERVER = str(option_table.NEXT_SERVER)
_HTTP_CLIENT = 'HTTPClient'

Values = relocation.Values


def _is_reachable(values: Values, version: int) -> bool:
    """Can a client of this IP version reach the server of its loader?

    Ironic always makes options for both versions from the same addresses, so on most
    sites one version's options name a server of the other version.
    """
    loader = values.get(relocation.loader_code(version), '')
    server = loader if '://' in loader else values.get(_NEXT_SERVER, '')
    return boot_options.reaches(server, version)


def _address(values: Values, code: str) -> str | None:
    text = values.pop(code, None)
    try:
        return None if text is None else str(ipaddress.IPv4Address(text))
    except ValueError:
        raise boot_options.InvalidOption(
            f'DHCP option {code} must be an IPv4 address, not {text!r}: '
            'see [pxe]tftp_server'
        ) from None


def _option(version: int, code: int, text: str) -> reservations.Option:
    row = option_table.row(version, code)
    if row.type in wire_options.PLAIN_TYPES or not row.is_further_option:
        return reservations.Option.parse(version, code, text)
    try:
        value = dnsmasq_values.Value(version, code, fields.split(text)).encode(None)
    except dnsmasq_values.NotA as error:
        fault = f'expected {error.expected}'
    except (ValueError, NoEquivalent) as error:
        fault = str(error)
    else:
        return reservations.Option(code, value)
    raise boot_options.InvalidOption(f'DHCPv{version} option {code}: {fault}')


def _boot(values: Values, version: int) -> reservations.Boot:
    rest = dict(values)
    loader = rest.pop(relocation.loader_code(version), None)
    script_url = rest.pop(boot_options.SCRIPT, None)
    name = address = next_server = None
    if version == 6:
        # Ironic leaves DHCPv6's vendor class out, but firmware needs it there too.
        http = relocation.is_http(loader or '')
    else:
        name = rest.pop(_TFTP_NAME, None)
        address = _address(rest, _TFTP_ADDRESS)
        next_server = _address(rest, _NEXT_SERVER)
        if http := rest.get(_VENDOR_CLASS) == _HTTP_CLIENT:
            del rest[_VENDOR_CLASS]
    return reservations.Boot(
        loader=loader,
        script_url=script_url,
        next_server=next_server,
        tftp_server_name=name,
        tftp_server_address=address,
        http=http,
        options=tuple(
            _option(version, int(code), rest[code]) for code in sorted(rest, key=int)
        ),
    )


def translate(
    options: Mapping[str, str],
    port_options: Mapping[str, str],
    servers: Mapping[int, site.Servers] | None,
) -> dict[int, reservations.Boot]:
    """Return the boot of each IP version that can work.

    ``servers`` replace those in the node's options, but not in the port's own.
    """
    boots = {}
    for version in (4, 6):
        values = boot_options.of_version(options, version)
        if servers:
            moved, is_complete = relocation.relocate(values, version, servers[version])
            values = moved if is_complete else {}
        if not _is_reachable(values, version):
            values = {}
        if values := values | boot_options.of_version(port_options, version):
            boots[version] = _boot(values, version)
    if options and not boots:
        names = "[kea]tftp_server, tftp_server_v6 and loader_url, and the API's URL"
        raise boot_options.InvalidOption(
            'no IP version has all the servers that its boot needs: see '
            + (names if servers else '[pxe]tftp_server and [deploy]http_url')
        )
    return boots
