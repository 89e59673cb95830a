"""Prints the constraints under which pip may add the plug-in to Metal3's image.

Usage: pins.py [URL of upper-constraints.txt]

Metal3 built its image under the upper constraints of that day, and kept no copy of
them. So what is installed stays as it is, and the file limits only what pip adds.
"""

from importlib import metadata
import re
import sys
from urllib import request

DEFAULT_URL = 'https://releases.openstack.org/constraints/upper/master'


def project(line: str) -> str:
    """Return the name that begins a line, in the one spelling that pip compares."""
    return re.sub(r'[-_.]+', '-', re.split(r'[^\w.-]', line)[0]).lower()


def upper_constraints(url: str) -> list[str]:
    try:
        with request.urlopen(url or DEFAULT_URL, timeout=60) as response:
            return response.read().decode().splitlines()
    except (OSError, ValueError) as error:
        # The URL, which some errors repeat, may have a password.
        problem = f'cannot read UPPER_CONSTRAINTS ({type(error).__name__})'
    if url:
        sys.exit(problem)
    # A site that reaches only its own package mirror can still build.
    print(f'WARNING: {problem}: packages that pip adds have no limit', file=sys.stderr)
    return []


def main(url: str = '') -> None:
    # Of two copies of a package, Python imports the first.
    found = reversed(list(metadata.distributions()))
    installed = {project(each.name): each.version for each in found}
    # The base may have an earlier build of the plug-in.
    installed.pop('ironic-netboot', None)
    for line in upper_constraints(url):
        if project(line) not in installed:
            print(line)
    for name, version in sorted(installed.items()):
        print(f'{name}==={version}')


if __name__ == '__main__':
    main(*sys.argv[1:])
