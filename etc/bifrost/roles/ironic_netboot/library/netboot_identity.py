"""Give a host the site's secrets, and a certificate from the site's authority."""

from __future__ import annotations

import json
import pathlib
import secrets
import shutil
import tempfile
from typing import Any

from ansible.module_utils.basic import AnsibleModule

_RENEW_WITHIN = 90 * 86400
_AUTHORITY = ('basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign')
_HOST = (
    'basicConstraints=CA:FALSE',
    'keyUsage=critical,digitalSignature,keyEncipherment',
    'extendedKeyUsage=serverAuth,clientAuth',
    'authorityKeyIdentifier=keyid',
)


class Identity:
    def __init__(self, module: AnsibleModule, work: pathlib.Path) -> None:
        self._module = module
        self._work = work
        self._state = pathlib.Path(module.params['state_dir'])
        self.changed = False

    def _openssl(self, words: str, *more: str, check: bool = True) -> int:
        command = ['openssl', *words.split(), *more]
        return self._module.run_command(command, check_rc=check, cwd=self._work)[0]

    def _issue(
        self, name: str, extensions: tuple[str, ...], signer: str
    ) -> dict[str, str]:
        lines = ('subjectKeyIdentifier=hash', *extensions)
        (self._work / 'extensions').write_text('\n'.join(lines))
        request = 'req -new -newkey rsa:3072 -nodes -keyout key -out request -subj'
        self._openssl(request, f'/CN={name}')
        self._openssl(f'x509 -req -in request -extfile extensions -out cert {signer}')
        return {each: (self._work / each).read_text() for each in ('key', 'cert')}

    def authority(self) -> dict[str, str]:
        return self._module.params['authority'] or {
            **self._issue('ironic-netboot', _AUTHORITY, '-signkey key -days 10950'),
            'database_password': secrets.token_hex(24),
            'rpc_password': secrets.token_hex(24),
        }

    def certificate(self, authority: dict[str, str]) -> dict[str, Any]:
        addresses = self._module.params['addresses']
        path = self._state / 'certificate.json'
        wanted = {'addresses': addresses, 'issuer': authority['cert']}
        if path.exists():
            found = json.loads(path.read_text())
            (self._work / 'old').write_text(found['cert'])
            lasts = f'x509 -in old -noout -checkend {_RENEW_WITHIN}'
            if wanted.items() <= found.items() and not self._openssl(
                lasts, check=False
            ):
                return found
        for each in ('key', 'cert'):
            (self._work / f'ca-{each}').write_text(authority[each])
        names = 'subjectAltName=' + ','.join(f'IP:{each}' for each in addresses)
        signer = f'-CA ca-cert -CAkey ca-key -set_serial {secrets.randbits(127)}'
        found = wanted | self._issue(
            addresses[0], (*_HOST, names), f'{signer} -days 3650'
        )
        self.write(path, json.dumps(found), 0o600)
        return found

    def keep(self, authority: dict[str, str]) -> None:
        text = json.dumps(authority, sort_keys=True)
        self.write(self._state / 'authority.json', text, 0o600)

    def write(
        self, path: pathlib.Path, text: str, mode: int, owner: str = 'root'
    ) -> None:
        if path.exists() and path.read_text() == text:
            return
        self.changed = True
        if not self._module.check_mode:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(mode)
            shutil.chown(path, owner)
            path.write_text(text)


def main() -> None:
    module = AnsibleModule(
        {
            'authority': {'type': 'dict', 'default': {}},
            'keeps_authority': {'type': 'bool', 'default': True},
            'addresses': {'type': 'list', 'elements': 'str', 'required': True},
            'state_dir': {'type': 'path', 'required': True},
            # Each service reads a copy of its own: the user, by the folder.
            'readers': {'type': 'dict', 'required': True},
        },
        supports_check_mode=True,
    )
    with tempfile.TemporaryDirectory() as work:
        identity = Identity(module, pathlib.Path(work))
        authority = identity.authority()
        if module.params['keeps_authority']:
            identity.keep(authority)
        own = identity.certificate(authority)
    for folder, user in module.params['readers'].items():
        identity.write(pathlib.Path(folder, 'ca.crt'), authority['cert'], 0o644)
        identity.write(pathlib.Path(folder, 'host.crt'), own['cert'], 0o644)
        identity.write(pathlib.Path(folder, 'host.key'), own['key'], 0o600, user)
    module.exit_json(changed=identity.changed, authority=authority)


if __name__ == '__main__':
    main()
