"""Say what a Bifrost host has. It changes nothing, and its result holds passwords."""

from __future__ import annotations

import base64
import configparser
import contextlib
import hashlib
import json
import os
import pathlib
import re
import socket
import subprocess
import time
from typing import Any

from ansible.module_utils import netboot_mysql as mysql
from ansible.module_utils.basic import AnsibleModule

# Those of Ironic's dnsmasq provider, and the role's own.
_OWN_FILE = re.compile(r'ironic-([0-9a-f:]{17}|[0-9a-f-]{36}|netboot)\.conf')
# Bifrost writes one for each node with inventory_dns.
_NAME_RECORD = 'host_record_'
_SYSTEM_DATABASES = {'information_schema', 'mysql', 'performance_schema', 'sys', 'test'}
_CHANGED_BY_A_RUN = (
    *('addresses', 'database', 'given_database', 'kea_serves', 'nodes', 'server'),
    *('site', 'virtual_ip_answers'),
)
# Each host makes its own.
_SCRIPTS = ('boot.ipxe', 'netboot-fallback.ipxe')


def text_of(path: pathlib.Path) -> str:
    return path.read_text('utf-8-sig', 'replace') if path.is_file() else ''


def options(*paths: pathlib.Path) -> dict[str, str]:
    parser = configparser.ConfigParser(
        interpolation=None, strict=False, default_section=''
    )
    for path in paths:
        parser.read_string(text_of(path))
    return {
        f'{group}.{name}': value.replace('$$', '$')
        for group in parser.sections()
        for name, value in parser[group].items()
    }


def files_in(folder: pathlib.Path) -> list[pathlib.Path]:
    return sorted(
        each
        for each in folder.glob('[!.]*')
        if each.is_file() and not _OWN_FILE.fullmatch(each.name)
    )


def contents(paths: list[pathlib.Path]) -> dict[str, dict[str, Any]]:
    return {
        str(each): {
            'base64': base64.b64encode(each.read_bytes()).decode(),
            'time': each.stat().st_mtime,
        }
        for each in paths
        if each.is_file()
    }


def dnsmasq(etc: pathlib.Path) -> dict[str, Any]:
    extra = files_in(etc / 'dnsmasq.d')
    records = [each for each in extra if each.name.startswith(_NAME_RECORD)]
    lines = [
        [part.strip() for part in line.partition(' #')[0].partition('=')[::2]]
        for path in (etc / 'dnsmasq.conf', *(e for e in extra if e not in records))
        for line in map(str.strip, text_of(path).splitlines())
        if line and not line.startswith('#')
    ]
    folders = [pathlib.Path(value) for name, value in lines if name == 'dhcp-hostsdir']
    hosts = [each for folder in folders for each in files_in(folder)]
    return {'lines': lines, 'machines': contents([*records, *hosts])}


def database(url: str) -> dict[str, Any]:
    columns = 'uuid, provision_state, boot_interface'
    try:
        nodes = mysql.query(url, f'SELECT {columns} FROM nodes')
    except mysql.DatabaseError as error:
        return {'database_error': str(error)}
    return {'nodes': nodes}


def local_server(url: str) -> dict[str, Any]:
    try:
        names = {name for [name] in mysql.query(None, 'SHOW DATABASES')}
        names -= {*_SYSTEM_DATABASES, mysql.name_of(url)}
        [[folder, clustered]] = mysql.query(None, 'SELECT @@datadir, @@wsrep_on')
    except mysql.DatabaseError as error:
        return {'error': str(error)}
    return {
        'folder': folder.rstrip('/'),
        'is_clustered': clustered in ('1', 'ON'),
        'other_databases': sorted(names),
    }


def given_database(url: str) -> dict[str, Any]:
    try:
        return {'is_empty': not mysql.tables(url)}
    except mysql.DatabaseError as error:
        return {'error': str(error)}


def digests(folder: str) -> dict[str, str]:
    found = {}
    for path in files_in(pathlib.Path(folder)) if folder else ():
        digest = hashlib.sha256()
        with path.open('rb') as file:
            while block := file.read(2**20):
                digest.update(block)
        found[path.name] = digest.hexdigest()
    return {name: each for name, each in found.items() if name not in _SCRIPTS}


def has_a_neighbour(address: str) -> bool:
    """A datagram makes the kernel ask who has the address, which no firewall hides."""
    # It may remember a host that has given the address up.
    subprocess.run(
        ['ip', 'neighbour', 'flush', 'to', address], capture_output=True, check=False
    )
    with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
        probe.sendto(b'', (address, 9))
    time.sleep(1)
    rows = map(str.split, text_of(pathlib.Path('/proc/net/arp')).splitlines())
    return any(row[0] == address and row[2] == '0x2' for row in rows)


def for_a_site(given: dict[str, Any], stock: dict[str, str]) -> dict[str, Any]:
    home = pathlib.Path(f'~{os.environ.get("SUDO_USER", "root")}').expanduser()
    logins = [home / f'.config/bifrost/{e}_password' for e in ('admin', 'default')]
    logins.append(pathlib.Path('/etc/ironic/htpasswd'))
    web = stock.get('deploy.http_root', '')
    url = given['database_url']
    return {
        'server': local_server(stock.get('database.connection', '')),
        'given_database': given_database(url) if url else {},
        'virtual_ip_answers': has_a_neighbour(given['virtual_ip']),
        'keepalived': text_of(pathlib.Path('/etc/keepalived/keepalived.conf')),
        'logins': contents(logins),
        'fallback': text_of(
            pathlib.Path(web, stock.get('pxe.ipxe_fallback_script', ''))
        ),
        'web_files': digests(web),
        'tftp_files': digests(stock.get('pxe.tftp_root', '')),
    }


def survey(module: AnsibleModule) -> dict[str, Any]:
    given = module.params
    etc = pathlib.Path(given['root'] + '/etc')
    state = pathlib.Path(given['root'] + '/var/lib/ironic-netboot')
    main = etc / 'ironic/ironic.conf'
    drop_ins = sorted(etc.glob('ironic/ironic.conf.d/*.conf'))
    ours = etc / 'ironic/ironic.conf.d/netboot.conf'
    stock = options(main, *(each for each in drop_ins if each != ours))
    url = options(main, *drop_ins).get('database.connection', '')
    found = {
        **given['facts'],
        'options': stock,
        'database': url,
        'dnsmasq': dnsmasq(etc),
        'site': json.loads(text_of(state / 'site.json') or '{}'),
        'authority': json.loads(text_of(state / 'authority.json') or '{}'),
        'kea_serves': False,
        'has_our_dhcp': 'dhcp.dhcp_provider' in options(ours),
        'is_switched': any(
            each.exists() for each in (ours, state / 'site.json', state / 'undo')
        ),
    }
    if given['root']:
        return found
    if '/v1/boot/' in text_of(etc / 'kea/kea-dhcp4.conf'):
        command = ['systemctl', 'is-enabled', given['kea_unit']]
        found['kea_serves'] = module.run_command(command)[0] == 0
    if url.startswith('mysql'):
        found |= database(url)
    if url and given['virtual_ip']:
        found |= for_a_site(given, stock)
    return found


def before_a_broken_run(root: str) -> dict[str, Any]:
    """Its half-done work must not count as the site's own: this run completes it."""
    index = pathlib.Path(f'{root}/var/lib/ironic-netboot/rollback/index.json')
    if not index.exists():
        return {}
    then = json.loads(index.read_text())['facts']['survey']
    kept = {name: then[name] for name in _CHANGED_BY_A_RUN if name in then}
    return kept | {'was_cut_short': True}


def main() -> None:
    module = AnsibleModule(
        {
            'root': {'default': ''},
            'kea_unit': {'default': ''},
            'virtual_ip': {'default': ''},
            # Not no_log, which would blank the URL in the result. The task is.
            'database_url': {'default': ''},
            'facts': {'type': 'dict', 'required': True},
        },
        supports_check_mode=True,
    )
    found, earlier = survey(module), before_a_broken_run(module.params['root'])
    if earlier:
        found.pop('database_error', None)
    module.exit_json(changed=False, host=found | earlier)


if __name__ == '__main__':
    main()
