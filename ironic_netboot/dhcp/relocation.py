"""Putting the site's servers in place of the conductor that prepared a node.

The node can then boot while that conductor is down. Kea's reservations and Neutron's
ports both get their servers here.
"""

from urllib import parse

from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import site
from ironic_netboot.kea import option_table

__all__: list[str] = []

#: The options of one IP version, by their code as text.
Values = dict[str, str]

#: The DHCPv4 options in which Ironic names its TFTP server.
TFTP_CODES = (
    str(option_table.TFTP_SERVER_NAME),
    str(option_table.TFTP_SERVER_ADDRESS),
    str(option_table.NEXT_SERVER),
)


def loader_code(version: int) -> str:
    return str(option_table.LOADER[version])


def is_http(url: str) -> bool:
    return url.startswith(('http://', 'https://'))


def _moved_loader(values: Values, version: int, servers: site.Servers) -> Values:
    code = loader_code(version)
    path = parse.urlsplit(values[code]).path
    if is_http(values[code]):
        if not servers.loader_url:
            return {}
        # Ironic puts loader and script in its http_url, and the name may have folders.
        folder = servers.http_folder
        if script := values.get(boot_options.SCRIPT):
            folder = parse.urlsplit(script).path.rpartition('/')[0]
        name = path.removeprefix(f'{folder}/').lstrip('/')
        return {code: f'{servers.loader_url.rstrip("/")}/{name}'}
    if not servers.tftp_server:
        return {}
    if version == 6:
        return {code: f'tftp://[{servers.tftp_server}]{path}'}
    return dict.fromkeys(TFTP_CODES, servers.tftp_server)


def relocate(
    values: Values, version: int, servers: site.Servers
) -> tuple[Values, bool]:
    """Return the new values, and whether the site has every server that they need.

    A value for which it has none stays as it is.
    """
    loader, script = values.get(loader_code(version)), values.get(boot_options.SCRIPT)
    # pxelinux, which is no EFI program, reads its files from the server it came from.
    if not loader or not (script or loader.lower().endswith('.efi')):
        return values, True
    moved = _moved_loader(values, version, servers)
    is_complete = bool(moved and (servers.script_url or not script))
    if script and servers.script_url:
        moved[boot_options.SCRIPT] = servers.script_url
    return values | moved, is_complete
