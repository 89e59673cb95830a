"""Have a service run with its files as they are now, and wait until it serves.

It compares the files with those of the last start that went well. A handler would
forget the restart if the run were cut short.
"""

from __future__ import annotations

import glob
import hashlib
import pathlib
import time

from ansible.module_utils.basic import AnsibleModule


def digest(patterns: list[str]) -> str:
    """In the form that sha256sum prints, so that a script can amend it."""
    names = sorted(each for pattern in patterns for each in glob.glob(pattern))
    return ''.join(
        f'{hashlib.sha256(path.read_bytes()).hexdigest()}  {path}\n'
        for path in map(pathlib.Path, names)
        if path.is_file()
    )


def restart(module: AnsibleModule) -> str | None:
    """Return what went wrong."""
    given = module.params
    unit = given['unit']
    module.run_command(['systemctl', 'daemon-reload'], check_rc=True)
    module.run_command(['systemctl', 'reset-failed', unit])
    start = given['start'] or f'systemctl restart {unit}'
    status, _, error = module.run_command(['sh', '-ec', start])
    if status:
        return f'did not start: {error}'
    deadline = time.monotonic() + given['timeout']
    while module.run_command(['sh', '-ec', given['ready']])[0]:
        if module.run_command(['systemctl', 'is-active', unit])[0]:
            return 'ended as it started'
        if time.monotonic() > deadline:
            return f'did not serve within {given["timeout"]} s'
        time.sleep(1)
    return None


def main() -> None:
    module = AnsibleModule(
        {
            'unit': {'required': True},
            'files': {'type': 'list', 'elements': 'str', 'required': True},
            'stamps': {'type': 'path', 'required': True},
            'start': {'default': ''},
            'ready': {'default': 'true'},
            'timeout': {'type': 'int', 'default': 180},
        },
        supports_check_mode=True,
    )
    unit = module.params['unit']
    stamp = pathlib.Path(module.params['stamps'], unit)
    wanted = digest(module.params['files'])
    is_enabled, is_active = (
        module.run_command(['systemctl', verb, unit])[0] == 0
        for verb in ('is-enabled', 'is-active')
    )
    is_current = is_active and stamp.exists() and stamp.read_text() == wanted
    if not (is_current or module.check_mode):
        if fault := restart(module):
            log = module.run_command(['journalctl', '-qn15', '-ocat', '-u', unit])[1]
            # systemd would start it again, and MariaDB hangs if stopped as it starts.
            module.run_command(['systemctl', 'stop', '--no-block', unit])
            module.fail_json(msg=f'{unit} {fault}', log=log.splitlines())
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(wanted)
    if not (is_enabled or module.check_mode):
        module.run_command(['systemctl', 'enable', unit], check_rc=True)
    module.exit_json(changed=not (is_current and is_enabled))


if __name__ == '__main__':
    main()
