"""The lines that name a boot file: ``dhcp-boot`` and ``pxe-service``."""

from collections.abc import Sequence
import dataclasses
import re

from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import addresses
from ironic_netboot.kea import option_table

__all__: list[str] = []

# dnsmasq's names for the types of option 93, from 0 up.
_ARCHITECTURES = (
    *('x86pc', 'pc98', 'ia64_efi', 'alpha', 'arc_x86', 'intel_lean_client', 'ia32_efi'),
    *('x86-64_efi', 'xscale_efi', 'bc_efi', 'arm32_efi', 'arm64_efi'),
)
_FIRST_UEFI = 6
IS_PXE = ex.holds('option[60].hex', 0, b'PXEClient')


@dataclasses.dataclass(frozen=True)
class Boot:
    line: Line
    tags: tuple[str, ...]
    #: By the code of the option that can stand for each field.
    texts: dict[int, bytes]
    server: addresses.Address | None
    #: Only ``pxe-service`` has one.
    architecture: int | None = None

    @property
    def clients(self) -> str:
        """The test for the clients that it is meant for, whatever their tags."""
        if self.architecture is None:
            return ex.TRUE
        return ex.all_of(
            [
                IS_PXE,
                ex.holds('option[93].hex', 0, self.architecture.to_bytes(2)),
            ]
        )

    def rivals(self, other: 'Boot') -> bool:
        """Can both be entries of one client's menu?"""
        if self is other or self.architecture != other.architecture:
            return self is other
        opposed = any(f'!{each}' in other.tags for each in self.tags) or any(
            f'!{each}' in self.tags for each in other.tags
        )
        return not opposed


def in_order(boots: Sequence[Boot], report: Report) -> list[tuple[Boot, bool]]:
    """Return the strongest first, each with whether it is an entry of a menu.

    A menu beats ``dhcp-boot``. Of those lines, one with tags wins, and then the last.
    """
    menus, unlisted = [], []
    services = [each for each in boots if each.architecture is not None]
    for each in services:
        rivals = [other for other in services if each.rivals(other)]
        is_uefi = (each.architecture or 0) >= _FIRST_UEFI
        if is_uefi and sum(bool(other.texts) for other in rivals) == 1:
            unlisted.append(each)
            reason = 'dnsmasq shows UEFI no menu with one file, and sends that only as'
            report.add(
                each.line,
                Kind.DIFFERS,
                f'{reason} a proxy: Kea sends it if no dhcp-boot fits',
                True,
            )
            continue
        menus.append(each)
        certain = [e for e in rivals if e.texts and set(e.tags) <= set(each.tags)]
        if is_uefi and certain == [each]:
            reason = 'where it is the only file that fits, dnsmasq sends UEFI none'
            report.add(each.line, Kind.DIFFERS, reason, serious=True)
        if rivals[0] is not each:
            reason = 'Kea has no PXE menu: a client boots the first entry that fits it'
            report.add(each.line, Kind.DIFFERS, reason)
    plain = [each for each in reversed(boots) if each.architecture is None]
    plain.sort(key=lambda each: not each.tags)
    others = [*plain, *(each for each in unlisted if each.texts)]
    return [(each, True) for each in menus] + [(each, False) for each in others]


def parse(line: Line) -> Boot:
    fields = list(line.fields)
    needs = []
    while fields and fields[0].startswith(('tag:', 'net:')):
        needs.append(values.tag(fields.pop(0)))
    read = _service if line.name == 'pxe-service' else _boot
    found = read(line, tuple(needs), fields)
    if any(len(each) > 255 for each in found.texts.values()):
        raise ValueError('a DHCPv4 option holds 255 octets')
    return found


def _boot(line: Line, needs: tuple[str, ...], fields: list[str]) -> Boot:
    if not 1 <= len(fields) <= 3:
        raise ValueError("it takes a file, then a server's name and its address")
    file, name, server = (*fields, '', '')[:3]
    texts = {
        option_table.LOADER[4]: values.raw(file),
        option_table.TFTP_SERVER_NAME: values.raw(name),
    }
    return Boot(line, needs, texts, _server(server))


def _service(line: Line, needs: tuple[str, ...], fields: list[str]) -> Boot:
    """The client would pick the entry from a menu, and then ask for its file."""
    if not 2 <= len(fields) <= 4:
        raise ValueError('it takes an architecture, a title, a file and a server')
    kind, _, file, server = (*fields, '', '')[:4]
    if kind.lower() in _ARCHITECTURES:
        architecture = _ARCHITECTURES.index(kind.lower())
    elif re.fullmatch('[0-9]{1,4}', kind):
        architecture = int(kind)
    else:
        raise values.NotA(kind, 'an architecture such as x86PC')
    if not file.strip('0'):
        # It boots from the disk.
        return Boot(line, needs, {}, None, architecture)
    if file.isdecimal():
        raise NoEquivalent('Kea cannot send a client to another PXE boot server')
    name = file if '.' in file else f'{file}.0'
    texts = {option_table.LOADER[4]: values.raw(name)}
    return Boot(line, needs, texts, _server(server), architecture)


def _server(text: str) -> addresses.Address | None:
    if re.search('[A-Za-z]', text):
        raise NoEquivalent("Kea needs the server's address, not its name")
    return values.address(text, 4) if text not in ('', '0.0.0.0') else None
