"""The agent's ``dnsmasq_config_file``, shared out between Kea and the DNS server."""

import bisect
from collections.abc import Iterator
from collections.abc import Sequence
import dataclasses
import functools
import logging
import os
import pathlib
import re
import tempfile
from typing import NamedTuple

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import fields
from ironic_netboot.dnsmasq import files
from ironic_netboot.dnsmasq import leftovers
from ironic_netboot.dnsmasq import values
from ironic_netboot.dnsmasq.report import Kind
from ironic_netboot.dnsmasq.report import Line
from ironic_netboot.dnsmasq.report import NoEquivalent
from ironic_netboot.kea import option_table
from ironic_netboot.kea import program as kea_program
from ironic_netboot.neutron import option_text

__all__: list[str] = []

LOG = logging.getLogger(__name__)

#: As a value, the DHCP port's address in the client's subnet.
OWN_ADDRESS = '0.0.0.0'

# dnsmasq gets none of these lines: they would make it a second DHCP server, or act
# only on the leases that it no longer has.
_OF_DHCP = re.compile(
    r'(no-)?dhcp.*|quiet-(dhcp6?|ra)|pxe-.*|bootp-.*|script-.*|leasefile-ro|log-dhcp'
    r'|tag-if|no-ping|read-ethers|enable-ra|ra-param|bridge-interface|shared-network'
)
# These would take the process from the agent's supervision, or add lines unseen.
_OF_THE_AGENT = ('conf-script', 'keep-in-foreground', 'no-daemon', 'pid-file')
_OPTION = re.compile(r'\s*(?:(option6?):\s*(.+)|([0-9]+))\s*', re.IGNORECASE)
_DRIVERS_TAGS = {'ipxe', 'ipxe6', 'known', 'dhcpv6'}
_AS_KEA_BEHAVES = {
    ('dhcp-authoritative',),
    ('dhcp-ignore', 'tag:!known'),
    ('dhcp-match', 'set:ipxe', '175'),
    ('dhcp-userclass', 'set:ipxe6', 'iPXE'),
}

# Each with the text of its value.
_Lines = Sequence[tuple[Line, str]]


class Option(NamedTuple):
    """One for every port. Its name and value are as in ``extra_dhcp_opts``."""

    version: int
    name: str
    value: str
    #: Sent even to a client that does not ask for it.
    forced: bool
    #: For the log.
    place: str


@dataclasses.dataclass(frozen=True)
class Site:
    #: Later ones win.
    options: tuple[Option, ...] = ()
    #: All that is not about DHCP.
    other_lines: _Lines = ()

    @property
    def dnsmasq_file(self) -> bytes:
        return ''.join(
            f'{line.name}={value}\n' if value else f'{line.name}\n'
            for line, value in self.other_lines
        ).encode(errors='surrogateescape')

    @property
    def serves_dns(self) -> bool:
        """False if the file takes DNS away from its usual port."""
        ports = [line.fields for line, _ in self.other_lines if line.name == 'port']
        return ports[-1:] in ([], [('53',)])


@functools.cache
def read(name: str, dnsmasq: str | None) -> Site:
    """Read the file once in the agent's life, and log each line that is ignored.

    ``dnsmasq`` is the program of the DNS servers, if any run.
    """
    try:
        lines = files.read_alone(pathlib.Path(name.strip() or os.devnull))
    except exception.InvalidConfiguration as error:
        LOG.error('Ignoring all of dnsmasq_config_file: %s', error)
        return Site()
    options: list[Option] = []
    others = []
    for line, value in lines:
        if (line.name, *line.fields) in _AS_KEA_BEHAVES:
            continue
        is_of_dhcp = _OF_DHCP.fullmatch(line.name) or line.name in _OF_THE_AGENT
        # The domain is for both.
        if is_of_dhcp or line.name == 'domain':
            try:
                options += list(_options(line, value))
            except (NoEquivalent, option_text.BadOption) as error:
                _ignore(line, str(error))
                continue
        if not is_of_dhcp and dnsmasq:
            others.append((line, value))
        elif not is_of_dhcp and line.name != 'domain':
            _ignore(line, 'no DNS server runs')
    # As in dnsmasq, an option with a tag beats one without.
    options.sort(key=lambda each: each.name.startswith('tag:'))
    return Site(tuple(options), _accepted(others, dnsmasq) if dnsmasq else ())


def _ignore(line: Line, cause: str) -> None:
    LOG.warning('Ignoring a line of dnsmasq_config_file, %s: %s', line, cause)


def _accepted(lines: _Lines, dnsmasq: str) -> _Lines:
    """Leave out those with which no network's DNS server would start."""

    def starts(some: _Lines) -> bool:
        with tempfile.NamedTemporaryFile() as file:
            file.write(Site(other_lines=some).dnsmasq_file)
            file.flush()
            done = kea_program.run(dnsmasq, '--test', f'--conf-file={file.name}')
        return not done.returncode

    kept = list(lines)
    while kept and not starts(kept):
        # With those before it, since a line may be wrong only as a repetition.
        first_bad = bisect.bisect(
            range(len(kept) - 1), False, key=lambda last: not starts(kept[: last + 1])
        )
        _ignore(kept.pop(first_bad)[0], 'dnsmasq refuses it')
    return kept


def _options(line: Line, value: str) -> Iterator[Option]:
    """Yield the line's options, or raise the reason why Kea cannot follow it."""
    if line.name == 'dhcp-boot':
        tags, found = _boot(line)
    elif line.name in ('dhcp-option', 'dhcp-option-force'):
        tags, found = _option(line, value)
    elif line.name == 'domain' and len(line.fields) == 1:
        tags, found = (), [(4, 'domain-name', value)]
    elif leftovers.verdict(line.name)[0] is Kind.UNNEEDED:
        raise NoEquivalent(leftovers.verdict(line.name)[1])
    else:
        raise NoEquivalent('the Kea driver has no equivalent')
    # Taken for unset, such a tag would send its opposite's option to every client.
    if unknown := {each.removeprefix('!') for each in tags} - _DRIVERS_TAGS:
        raise NoEquivalent(f'Kea does not set the tag {min(unknown)!r}')
    for version, name, text in found:
        name = ','.join([*(f'tag:{each}' for each in tags), name])
        own = values.address('::1' if version == 6 else '127.0.0.1', version)
        code = option_text.parse(version, name, text, own).code
        if (version, code) == (4, option_table.HOST_NAME):
            raise NoEquivalent('each port has its own host name')
        yield Option(version, name, text, line.name.endswith('force'), str(line))


# The tags of a line, and the IP version, name and value of each of its options.
_Found = tuple[Sequence[str], list[tuple[int, str, str]]]


def _option(line: Line, value: str) -> _Found:
    for count, field in enumerate(line.fields):
        if re.match('(vendor|encap|vi-encap):', field):
            raise NoEquivalent('Kea cannot send a nested option')
        if found := _OPTION.fullmatch(field):
            version = 6 if (found[1] or '').lower() == 'option6' else 4
            # From the text itself, since quotation marks change what a value means.
            text = value.split(',', count + 1)[count + 1 :]
            tags = [values.tag(each) for each in line.fields[:count]]
            return tags, [(version, found[2] or found[3], ''.join(text))]
    raise NoEquivalent('it names no option')


def _boot(line: Line) -> _Found:
    tags = [each for each in line.fields if each.startswith(('tag:', 'net:'))]
    file, server_name, server = (*line.fields[len(tags) :], '', '', '')[:3]
    texts = {'bootfile-name': file, 'tftp-server': server_name}
    found = [(4, name, fields.quote(text)) for name, text in texts.items() if text]
    found.append((4, 'server-ip-address', server or OWN_ADDRESS))
    return [values.tag(each) for each in tags], found
