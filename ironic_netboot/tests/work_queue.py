"""Lets stestr's workers take the next class of tests whenever they are free.

Left alone, stestr deals the classes out before the run. A class takes anything from
a millisecond to minutes, so one worker would end long after the others. Instead
``tools/run-tests`` gives every worker all the tests, and names a folder in which
they claim classes.
"""

import collections
import os
import pathlib
import re
import unittest

import testtools

# These go first: one that began late would keep the run waiting.
_LONGEST = re.compile(r'neutron\.test_driver\.|\.test_deploy\.|test_check\.SiteTest$')


def _claim(path):
    try:
        path.mkdir()
    except FileExistsError:
        return False
    return True


class _SharedSuite(unittest.TestSuite):
    def __init__(self, tests, folder):
        super().__init__(tests)
        self._folder = folder

    def run(self, result):
        classes = collections.defaultdict(unittest.TestSuite)
        for test in testtools.iterate_tests(self):
            classes[f'{type(test).__module__}.{type(test).__name__}'].addTest(test)
        for name in sorted(classes, key=lambda name: not _LONGEST.search(name)):
            if _claim(self._folder / name):
                classes[name].run(result)
        return result


def share(suite):
    """Return a suite that runs only the classes which no other worker has taken."""
    folder = os.environ.get('NETBOOT_TEST_CLAIMS')
    return _SharedSuite(suite, pathlib.Path(folder)) if folder else suite
