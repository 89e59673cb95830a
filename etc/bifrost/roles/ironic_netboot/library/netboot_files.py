"""Write many small files in one call. One that exists keeps its owner and mode."""

from __future__ import annotations

import base64
import pathlib

from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(
        {'base64': {'type': 'dict', 'required': True}}, supports_check_mode=True
    )
    written = []
    for name, encoded in module.params['base64'].items():
        path, content = pathlib.Path(name), base64.b64decode(encoded)
        if path.is_file() and path.read_bytes() == content:
            continue
        written.append(name)
        if not module.check_mode:
            draft = path.with_name(f'.{path.name}.new')
            draft.touch(0o600)
            draft.write_bytes(content)
            module.atomic_move(str(draft), name)
    module.exit_json(changed=bool(written), written=written)


if __name__ == '__main__':
    main()
