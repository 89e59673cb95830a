"""Copy Ironic's database to another, or empty one."""

from __future__ import annotations

import os

from ansible.module_utils import netboot_mysql as mysql
from ansible.module_utils.basic import AnsibleModule


def copy(source: str, target: str, dump: str) -> None:
    """The dump stays, in case the target is lost."""
    with open(
        os.open(dump, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600), 'r+b', 0
    ) as file:
        mysql.dump(source, file)
        file.seek(0)
        mysql.load(target, file)


def empty(url: str) -> None:
    names = ', '.join(f'`{each}`' for each in mysql.tables(url))
    if names:
        mysql.query(url, f'SET foreign_key_checks = 0; DROP TABLE {names}')


def main() -> None:
    module = AnsibleModule(
        {
            'source': {'no_log': True},
            'target': {'required': True, 'no_log': True},
            'dump': {'type': 'path'},
        },
        required_together=[('source', 'dump')],
    )
    given = module.params
    try:
        if given['source']:
            copy(given['source'], given['target'], given['dump'])
        else:
            empty(given['target'])
    except mysql.DatabaseError as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=True)


if __name__ == '__main__':
    main()
