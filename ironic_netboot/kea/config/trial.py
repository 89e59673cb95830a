"""Fit a configuration to the Kea on this host, and have that Kea test it."""

from collections.abc import Iterator
import copy
import json
import os
import pathlib
import re

import psutil

from ironic_netboot.common import exception
from ironic_netboot.kea import hooks
from ironic_netboot.kea import interfaces
from ironic_netboot.kea import options
from ironic_netboot.kea import program
from ironic_netboot.kea.config import packaged
from ironic_netboot.kea.options import Json

__all__: list[str] = []

NOT_TESTED = 'not tested'
_FILE_KEYS = ('trust-anchor', 'cert-file', 'key-file', 'password-file')


def run(built: Json, program_dir: pathlib.Path | None) -> list[str]:
    """Raise if Kea refuses the configuration. Return the notes for the operator.

    The control socket's name is changed to the form that this Kea takes.
    """
    [(title, daemon)] = built.items()
    name = f'kea-{title.lower()}'
    kea = program.find(name, program_dir)
    if program_dir and not kea:
        raise exception.InvalidConfiguration(f'there is no {name} in {program_dir}')
    if not kea:
        return [f'{NOT_TESTED}: {name} is not installed here']
    if not (program_dir or _has_installed_hooks(daemon)):
        return [f'{NOT_TESTED}: the hooks are not those of {kea}; set --program-dir']
    release = program.release(kea)
    version = int(title[-1])
    notes = list(_fit_paths(daemon, version, release))
    for file in _files(daemon):
        if not os.access(file, os.R_OK):
            return [*notes, f'{NOT_TESTED}: {file} cannot be read here']
    notes += _obstacles(daemon, version)
    # Through a pipe: AppArmor lets Kea read no temporary file.
    text = json.dumps({title: _portable(daemon)})
    done = program.run(kea, '-t', '/dev/stdin', text=text)
    if done.returncode:
        cause = _cause(done.stdout, daemon)
        fix = 'set --no-test if it is for another Kea'
        if 'clear text' in cause or 'Unsecured HTTP' in cause:
            fix = 'set --http-login-file'
        number = '.'.join(map(str, release))
        raise exception.InvalidConfiguration(
            f'Kea {number} refuses the configuration: {cause}; {fix}'
        )
    return notes


def unix_socket(daemon: Json) -> Json:
    """Return the entry of the unix control socket, which is empty if there is none."""
    sockets = daemon.get('control-sockets') or [daemon.get('control-socket', {})]
    return next((each for each in sockets if 'socket-name' in each), {})


def _has_installed_hooks(daemon: Json) -> bool:
    installed = hooks.installed()
    return all(
        installed and installed.samefile(os.path.dirname(each['library']))
        for each in daemon.get('hooks-libraries', ())
    )


def _fit_paths(daemon: Json, version: int, release: program.Release) -> Iterator[str]:
    socket = unix_socket(daemon)
    if not (socket and packaged.confines_paths(release)):
        return
    path = pathlib.PurePath(socket['socket-name'])
    if path == packaged.control_socket(version):
        # Builds spell the folder /run/kea or /var/run/kea, and refuse the other.
        socket['socket-name'] = path.name
    else:
        yield (
            f'this Kea starts only if {path.parent} has mode 0750, and its environment '
            'names that as KEA_DHCP_DATA_DIR and KEA_CONTROL_SOCKET_DIR'
        )


def _obstacles(daemon: Json, version: int) -> Iterator[str]:
    """Name what Kea's own test overlooks, and what may be different on Kea's host."""
    here = interfaces.of_this_host()
    for entry in daemon['interfaces-config']['interfaces']:
        interface, _, address = entry.partition('/')
        if interface not in here:
            yield f'Kea will not start here: there is no interface {interface}'
        elif address and all(str(each.ip) != address for each in here[interface]):
            yield f'Kea will not start here: {interface} lacks {address}'
    bound = (each.laddr for each in psutil.net_connections('udp4') if version == 4)
    if ('0.0.0.0', 67) in bound:
        yield (
            'another DHCP server has port 67, be it the one that Kea replaces or '
            "libvirt's: Kea answers nobody until that stops"
        )


def _files(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (value[key] for key in _FILE_KEYS if key in value)
        value = [each for key, each in value.items() if key != 'reservations']
    if isinstance(value, list):
        for each in value:
            yield from _files(each)


def _portable(daemon: Json) -> Json:
    """Leave out what may exist only once Kea's service starts, or on its own host."""
    trial = copy.deepcopy(daemon)
    trial['interfaces-config']['interfaces'] = []
    trial['lease-database'].pop('name', None)
    trial.pop('control-socket', None)
    if sockets := trial.get('control-sockets'):
        sockets[:] = [each for each in sockets if 'socket-name' not in each]
    for holder in (trial, *trial.get('shared-networks', ())):
        for each in (holder, *holder.get('subnet4', ()), *holder.get('subnet6', ())):
            each.pop('interface', None)
    return trial


def _cause(printed: str, daemon: Json) -> str:
    lines = printed.strip().splitlines() or ['it gave no reason']
    cause = next((each for each in reversed(lines) if 'rror' in each), lines[-1])
    for password in options.passwords(daemon):
        cause = cause.replace(password, '***')
    # The places are in our copy, and would mislead.
    cause = re.sub(r' ?\(?/dev/stdin:[0-9.:-]+\)?', '', cause)
    return cause.removeprefix('Error encountered: ')[:500]
