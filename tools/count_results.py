"""Print ``N passed, N failed`` for the stestr repositories in the given folders.

Whatever did not pass counts as failed, a skipped test too. The exit status is
0 only if nothing failed and every folder holds a run with tests in it.
"""

import pathlib
import sys

from stestr.repository import abstract
from stestr.repository import util
import subunit
import testtools


def outcomes(folder: str) -> list[tuple[str, str]]:
    """Return the name and the status of each test in the folder's last run."""
    try:
        run = util.get_repo_open(repo_url=folder).get_latest_run()
    except (abstract.RepositoryNotFound, KeyError):
        return []
    found = []
    result = testtools.StreamToDict(
        lambda test: found.append((test['id'], test['status']))
    )
    result.startTestRun()
    stream = run.get_subunit_stream()
    subunit.ByteStreamToStreamResult(stream, non_subunit_name='stdout').run(result)
    result.stopTestRun()
    return found


def main(folders: list[str]) -> int:
    passed = failed = 0
    complete = bool(folders)
    for folder in folders:
        run = pathlib.Path(folder).name
        tests = outcomes(folder)
        if not tests:
            print(f'{run}: no test ran')
            complete = False
        for name, status in tests:
            if status == 'success':
                passed += 1
            else:
                print(f'{run}: {status}: {name}')
                failed += 1
    print(f'{passed} passed, {failed} failed')
    return 0 if complete and not failed else 1


if __name__ == '__main__':
    sys.exit(main(sys.argv[1:]))
