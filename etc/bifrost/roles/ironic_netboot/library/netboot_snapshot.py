"""Save some files and the state of some services, and go back to them.

Going back has three stages, so that data can be moved in between: ``stopped`` ends the
services that did not run then, ``restored`` puts the files back, and ``started``
restarts the services that have been touched since.
"""

from __future__ import annotations

import glob
import json
import pathlib
import shutil
from typing import Any

from ansible.module_utils.basic import AnsibleModule


class Snapshot:
    def __init__(self, module: AnsibleModule) -> None:
        self._module = module
        self._folder = pathlib.Path(module.params['folder'])
        self._index = self._folder / 'index.json'
        self._archive = str(self._folder / 'files.tar')

    def read(self) -> dict[str, Any]:
        return json.loads(self._index.read_text())

    def _systemctl(self, *words: str) -> tuple[int, str, str]:
        return self._module.run_command(['systemctl', *words])

    def _state_of(self, unit: str) -> dict[str, Any]:
        names = 'ActiveState,UnitFileState,InvocationID'
        lines = self._systemctl('show', '--property', names, unit)[1].splitlines()
        shown = dict(line.partition('=')[::2] for line in lines)
        return {
            'unit': unit,
            'runs': shown.get('ActiveState') == 'active',
            'is_enabled': shown.get('UnitFileState') == 'enabled',
            'run': shown.get('InvocationID'),
        }

    def _write(self, kept: list[str], units: list[dict[str, Any]]) -> None:
        given = self._module.params
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        command = ['tar', '-cPf', self._archive, '--files-from=/dev/null', *kept]
        self._module.run_command(command, check_rc=True)
        index = {'paths': given['paths'], 'units': units, 'facts': given['facts']}
        self._index.write_text(json.dumps(index))

    def saved(self) -> None:
        """One that a broken run has left is older, and so the one to go back to."""
        given = self._module.params
        if not self._index.exists():
            kept = [each for pattern in given['paths'] for each in glob.glob(pattern)]
            self._write(kept, [self._state_of(unit) for unit in given['units']])

    def bare(self) -> None:
        """Make one up, of a host that has none of the paths."""
        given = self._module.params
        units = [
            {'unit': unit, 'runs': runs, 'is_enabled': runs, 'run': None}
            for unit in given['units']
            for runs in [unit in given['running']]
        ]
        self._write([], units)

    def noted(self) -> None:
        index = self.read()
        index['facts'] |= self._module.params['facts']
        self._index.write_text(json.dumps(index))

    def stopped(self) -> None:
        for then in reversed(self.read()['units']):
            if not then['runs']:
                self._systemctl('stop', then['unit'])
            if not then['is_enabled']:
                self._systemctl('disable', then['unit'])

    def restored(self) -> None:
        for pattern in self.read()['paths']:
            for path in map(pathlib.Path, glob.glob(pattern)):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()
        self._module.run_command(['tar', '-xpPf', self._archive], check_rc=True)

    def started(self) -> None:
        faults = []
        units = self.read()['units']
        if units:
            self._systemctl('daemon-reload')
        for then in units:
            unit, now = then['unit'], self._state_of(then['unit'])
            if then['is_enabled']:
                self._systemctl('enable', unit)
            may_stay = (
                now['run'] == then['run'] or unit in self._module.params['running']
            )
            if then['runs'] and not (now['runs'] and may_stay):
                self._systemctl('reset-failed', unit)
                status, _, error = self._systemctl('restart', unit)
                faults += [error] if status else []
        if faults:
            self._module.fail_json(msg=' '.join(faults))

    def absent(self) -> None:
        shutil.rmtree(self._folder)


def main() -> None:
    states = ['saved', 'bare', 'noted', 'stopped', 'restored', 'started', 'absent']
    names = {'type': 'list', 'elements': 'str', 'default': []}
    module = AnsibleModule(
        {
            'folder': {'type': 'path', 'required': True},
            'state': {'choices': states, 'required': True},
            # Patterns, and units in the order in which they start.
            'paths': names,
            'units': names,
            # For ``bare``, those that should run. For ``started``, those to spare.
            'running': names,
            # Kept for the caller.
            'facts': {'type': 'dict', 'default': {}},
        },
        supports_check_mode=True,
    )
    state, facts = module.params['state'], module.params['facts']
    if not module.check_mode:
        snapshot = Snapshot(module)
        getattr(snapshot, state)()
        facts = {} if state == 'absent' else snapshot.read()['facts']
    # It holds passwords, and only the next survey needs it.
    facts.pop('survey', None)
    module.exit_json(changed=state in ('stopped', 'restored', 'started'), facts=facts)


if __name__ == '__main__':
    main()
